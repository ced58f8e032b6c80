import "std.net" as net
import "./words" as words

fn page(name :: Str) -> [net] Result[Str, Str] {
  net.get("https://example.com/" + name)
}

fn main() -> [net] Result[Int, Str] {
  Ok(words.count(page("index.html")?))
}
