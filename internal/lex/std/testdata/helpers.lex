# What the cases in this directory and in the Go tests share. The tests add the imports.
type Person = { name :: Str, age :: Int, nick :: Option[Str] }

fn double(n :: Int) -> Int { n * 2 }
fn b(s :: Str) -> Bytes { bytes.from_str(s) }
fn unhex(s :: Str) -> Bytes { result.unwrap_or(crypto.hex_decode(s), b("")) }
fn key(n :: Int) -> Bytes { bytes.slice(b("0123456789abcdefghijklmnopqrstuvwxyz"), 0, n) }
fn doubled(s :: Str, times :: Int) -> Str { if times == 0 { s } else { doubled(str.concat(s, s), times - 1) } }
fn halve(n :: Int) -> Result[Int, Str] { if n % 2 == 0 { Ok(n / 2) } else { Err("odd") } }
fn letters() -> Map[Str, Int] { map.from_list([("b", 2), ("a", 1), ("c", 3), ("a", 4)]) }
fn below(n :: Int) -> Iter[Int] {
  iter.unfold(0, fn (i :: Int) -> Option[(Int, Int)] { if i < n { Some((i, i + 1)) } else { None } })
}
fn grid() -> Matrix { math.from_lists([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]) }
fn person(text :: Str) -> Result[Person, Str] { json.parse(text) }
fn person_in(r :: HttpResponse) -> Result[Person, HttpError] { http.json_body(r) }
fn reply(body :: Bytes) -> HttpResponse { { status: 200, headers: map.new(), body: body } }
fn request(method :: Str, url :: Str) -> HttpRequest {
  { method: method, url: url, headers: map.from_list([("X-Old", "1")]), body: Some(b("sent")), timeout_ms: None }
}
fn re(pattern :: Str) -> Regex { match regex.compile(pattern) { Ok(r) => r, Err(_) => re("invalid") } }
fn found(pattern :: Str, text :: Str) -> List[Str] {
  list.map(regex.find_all(re(pattern), text), fn (m :: { text :: Str, start :: Int, end :: Int, groups :: List[Str] }) -> Str { m.text })
}
fn rounded(mode :: Str) -> List[Str] {
  list.map([25, 35, -25, 21, -29, 30, -4], fn (n :: Int) -> Str { decimal.to_str(decimal.round_to(decimal.decimal(n, -1), 0, mode)) })
}
fn at(text :: Str) -> Instant { match datetime.parse_iso(text) { Ok(t) => t, Err(_) => at("1970-01-01T00:00:00Z") } }
fn february(day :: Int) -> Result[Instant, Str] {
  datetime.from_components({ year: 2024, month: 2, day: day, hour: 1, minute: 2, second: 3, nano: 4000, tz_offset_minutes: 90 })
}
