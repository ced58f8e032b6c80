import "std.io" as io
import "std.str" as str

fn main(path :: Str) -> [io] Result[Int, Str] {
  Ok(str.len(io.read(path)?))
}
