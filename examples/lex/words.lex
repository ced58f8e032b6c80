import "std.io" as io
import "std.list" as list
import "std.str" as str

fn count(text :: Str) -> Int
  examples { count("") => 0, count("two  words\n") => 2 }
{
  str.replace(text, "\n", " ")
    |> str.split(" ")
    |> list.filter(fn (word :: Str) -> Bool { word != "" })
    |> list.len()
}

fn main(path :: Str) -> [io] Result[Int, Str] {
  Ok(count(io.read(path)?))
}
