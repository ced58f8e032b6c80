package eval_test

import (
	"testing"

	"github.com/bailey-runtime/bailey/internal/lex/eval"
	"github.com/bailey-runtime/bailey/internal/lex/syntax"
	"github.com/bailey-runtime/bailey/internal/lex/value"
)

const say = `fn say[T](s :: Str, v :: T) -> [io] T { io.print(s)
 v }
`

// cast gives any JSON any type.
const cast = `
fn cast[T](text :: Str, otherwise :: T) -> T { match json.parse(text) { Ok(v) => v, Err(_) => otherwise } }
`

var programs = []struct{ name, source, want string }{
	{"integers", `fn main() -> List[Int] { [1 + 2 * 3, 1 - 2 - 3, -7 / 2, -7 % 2, 7 % -2] }`, "[7, -4, -3, -1, 1]"},
	{"wrapping", `fn main() -> List[Int] { let low := 9223372036854775807 + 1
		[low, -low, low / -1, low % -1, low * 2] }`, "[-9223372036854775808, -9223372036854775808, -9223372036854775808, 0, 0]"},
	{"floats", `fn main() -> List[Float] { [0.1 + 0.2, 5.5 % -2.0, -5.5 % 2.0, 1.0 / 0.0, 1.0 % 0.0, -0.0, 3.0 * 2.0 - 1.0] }`,
		"[0.30000000000000004, 1.5, -1.5, +Inf, NaN, -0.0, 5.0]"},
	{"NaN", `fn main() -> List[Bool] { let n := 0.0 / 0.0
		let l := [n]
		[n < 1.0, n >= 1.0, n == n, n != n, l == l, 0.0 == -0.0] }`, "[false, false, false, true, false, true]"},
	{"order", `fn main() -> List[Bool] { [1 < 2, 2 <= 2, 2 > 2, 1 >= 2, 1 != 2, "Z" < "a", "é" > "z", "a" <= "", 1.5 > 1.0] }`,
		"[true, true, false, false, true, true, true, false, true]"},
	{"logic", `fn main() -> List[Bool] { [true and false, true and true, false or true, false or false, not true] }`, "[false, true, true, false, false]"},
	{"text", `fn main() -> (Str, Bytes) { let x := "b"
		(f"a{x}" + "c", b"hi") }`, `("abc", b"hi")`},
	{"no short circuit", say + `fn main() -> [io] Bool { say("a", false) and say("b", true) or say("c", true) or say("d", false) }`, "abcdtrue"},
	{"fields in name order", say + `fn main() -> [io] { a :: Int, z :: Int } { { z: say("z", 1), a: say("a", 2) } }`, "az{ a: 2, z: 1 }"},
	{"callee first", say + `fn main() -> [io] Int { say("f", int.min)(say("1", 1), say("2", 2)) }`, "f121"},
	{"a let ends with its block", `fn main() -> (Int, Int) { let x := 1
		let y := { let x := x + 10
			x * 2 }
		(x, y) }`, "(1, 22)"},
	{"blocks among arguments", `fn pair(a :: Int, b :: Int) -> (Int, Int) { (a, b) }
		fn main() -> (Int, Int) { pair({ let a := 1
			a + 1 }, { let b := 5
			int.max(b, 2) }) }`, "(2, 5)"},
	{"captures through lambdas", `fn add(a :: Int) -> (Int) -> (Int) -> Int { fn (b :: Int) -> (Int) -> Int { fn (c :: Int) -> Int { a * 100 + b * 10 + c } } }
		fn main() -> List[Int] { let one := add(1)
			[one(2)(3), one(4)(5), add(6)(7)(8)] }`, "[123, 145, 678]"},
	{"a capture outlives its slot", `fn make(n :: Int, acc :: List[() -> Int]) -> List[() -> Int] {
			if n == 0 { acc } else { make(n - 1, list.cons(fn () -> Int { n + 0 }, acc)) } }
		fn main() -> List[Int] { list.map(make(3, []), fn (f :: () -> Int) -> Int { f() }) }`, "[1, 2, 3]"},
	{"a tail call swaps its arguments", `fn swap(n :: Int, a :: Str, b :: Str) -> Str { if n == 0 { a + b } else { swap(n - 1, b, a) } }
		fn main() -> Str { swap(3, "a", "b") }`, `"ba"`},
	{"a local hides a function", `fn f() -> Int { 1 }
		fn main() -> Int { let f := fn () -> Int { 2 }
			f() }`, "2"},
	{"the library as values", `fn apply(f :: (Int) -> Str) -> Str { f(7) }
		fn main() -> (List[Str], Str, Int) { let s := str
			(list.map([1, 2], int.to_str), apply(int.to_str), s.len("abc")) }`, `(["1", "2"], "7", 3)`},
	{"equal functions", `fn add(n :: Int) -> (Int) -> Int { fn (x :: Int) -> Int { x + n } }
		fn main() -> List[Bool] { [add(1) == add(1), add(1) == add(2), add == add, int.abs == int.abs, int.abs == add(0), int.min == int.max] }`,
		"[true, false, true, true, false, false]"},
	{"patterns", `type Job = Idle | Busy(Str, Int) | Both({ a :: Int, b :: (Bool, Float) })
		fn f(j :: Job) -> Str { match j {
			Busy("x", -1) => "literal", Busy(s, 0) => s, Busy(whole) => json.stringify(whole),
			Both({ b: (true, 0.0) }) => "zero", Both({ a }) => int.to_str(a), _ => "idle" } }
		fn main() -> List[Str] { list.map([Busy("x", -1), Busy("y", 0), Busy("z", 1), Both({ a: 1, b: (true, -0.0) }), Both({ a: 2, b: (true, 1.0) }), Idle], f) }`,
		`["literal", "y", "[\"z\",1]", "zero", "2", "idle"]`},
	{"? leaves its function", say + `fn sum(a :: Result[Int, Str], b :: Result[Int, Str]) -> [io] Result[Int, Str] { Ok(int.max(say("a", a)?, 0) + say("b", b)?) }
		fn main() -> [io] List[Result[Int, Str]] { [sum(Ok(1), Ok(2)), sum(Err("x"), Ok(2)), sum(Ok(1), Err("y"))] }`, `abaab[Ok(3), Err("x"), Err("y")]`},
	{"? leaves only its lambda", `fn main() -> Result[List[Result[Int, Str]], Str] { let start :: Result[Int, Str] := Ok(1)
			let n := start?
			Ok(list.map([Err("x"), Ok(1)], fn (r :: Result[Int, Str]) -> Result[Int, Str] { Ok(r? + n) })) }`, `Ok([Err("x"), Ok(2)])`},
	{"a refinement that holds", `fn even(n :: Int) -> Bool { n % 2 == 0 }
		fn half(s :: Str, n :: Int{v | even(v) and v > 0}) -> Int { n / 2 }
		fn main() -> Int { half("", 4 + 4) }`, "4"},
	{"a decoder has its shape as a value too", `type A = { a :: Int, o :: Option[Int] }
		type B = { b :: Int }
		fn main() -> (List[Result[A, Str]], List[Result[B, Str]]) {
			let a :: List[Result[A, Str]] := list.map(["{\"a\":1}"], json.parse)
			let b :: List[Result[B, Str]] := list.map(["{\"a\":1}"], json.parse)
			(a, b) }`, `([Ok({ a: 1, o: None })], [Err("missing required field(s): b")])`},
	{"one place reads records with more fields", cast + `fn main() -> List[Int] {
			list.map([{ m: 1 }, cast("{\"a\":0,\"m\":2}", { m: 0 }), { m: 3 }], fn (r :: { m :: Int }) -> Int { r.m }) }`, "[1, 2, 3]"},
}

func TestPrograms(t *testing.T) {
	for _, p := range programs {
		t.Run(p.name, func(t *testing.T) {
			if got, err := run(t, p.source, eval.Limits{}); err != nil || got != p.want {
				t.Errorf("got %s, %v\nwant %s", got, err, p.want)
			}
		})
	}
}

var failures = []struct {
	name, source string
	rule         syntax.Rule
	want         string
}{
	{"division", "fn div(n :: Int) -> Int { 1 / n }\nfn main() -> Int { 1 + div(0) }", eval.RuleRuntime,
		"t.lex:1:29: division by zero; in `div` called at t.lex:2:24, in `main`"},
	{"remainder", "fn main() -> Int { 1 % 0 }", eval.RuleRuntime, "division by zero"},
	{"through the library", "fn main() -> List[Int] { list.map([0], fn (n :: Int) -> Int { 1 / n }) }", eval.RuleRuntime,
		"in a lambda called at t.lex:1:26, in `list.map` called at t.lex:1:26, in `main`"},
	{"a recursion is told once", "fn f(n :: Int) -> Int { if n == 0 { 1 / n } else { 1 + f(n - 1) } }\nfn main() -> Int { 1 + f(99) }", eval.RuleRuntime,
		"in `f` called at t.lex:1:56 (99 times), in `f` called at t.lex:2:24, in `main`"},
	{"a long trace is cut", "fn f(n :: Int) -> Int { 1 / n + g(n - 1) }\nfn g(n :: Int) -> Int { 1 + f(n) }\nfn main() -> Int { f(50) }", eval.RuleRuntime, "and 95 more"},
	{"? does not catch a failure", "fn main() -> Result[Int, Str] { let r :: Result[Int, Str] := Ok(0)\n Ok(1 / r?) }", eval.RuleRuntime, "division by zero"},
	{"a refinement on a call", "fn f(n :: Int{v | v > 0}) -> Int { n }\nfn main() -> Int { 1 + f(1 - 1) }", eval.RuleRefinement,
		"t.lex:2:24: 0 does not meet the refinement of the parameter `n` of `f`"},
	{"a refinement on a tail call", "fn f(n :: Int{v | v > 0}) -> Int { f(n - 1) }\nfn main() -> Int { f(9) }", eval.RuleRefinement, "t.lex:1:36: 0 does not"},
	{"a refinement through a value", "fn f(n :: Int{v | v > 0}) -> Int { n }\nfn main() -> List[Int] { list.map([1, -1], f) }", eval.RuleRefinement, "-1 does not"},
	{"a missing function", `fn main() -> [io] Option[Str] { io.readline() }`, eval.RuleMissing, "t.lex:1:33: this interpreter has no `io.readline`"},

	{"a Str for an Int", cast + `fn main() -> Int { cast("\"a\"", 0) + 1 }`, eval.RuleRuntime, "`+` cannot take \"a\" and 1"},
	{"Strs for Ints", cast + `fn main() -> Int { cast("\"a\"", 0) * cast("\"b\"", 0) }`, eval.RuleRuntime, "`*` cannot take"},
	{"a List to negate", cast + `fn main() -> Int { -cast("[]", 0) }`, eval.RuleRuntime, "expected Int, got []"},
	{"Ints for Bools", cast + `fn main() -> Bool { cast("1", true) and cast("0", true) }`, eval.RuleRuntime, "expected Bool, got 1"},
	{"an Int for a condition", cast + `fn main() -> Int { if cast("1", true) { 1 } else { 2 } }`, eval.RuleRuntime, "no branch here takes 1"},
	{"an Int for a function", cast + `fn main() -> Int { cast("1", int.abs)(1) }`, eval.RuleRuntime, "expected a function, got 1"},
	{"an Int for a callback", cast + `fn main() -> List[Int] { list.map([1], cast("1", int.abs)) }`, eval.RuleRuntime, "expected a function, got 1"},
	{"an Int for a record", cast + `fn main() -> Int { cast("1", { a: 1 }).a }`, eval.RuleRuntime, "expected a record, got 1"},
	{"a missing field", cast + `fn main() -> Int { match cast("{\"b\":1}", { a: 1 }) { { a } => a } }`, eval.RuleRuntime, "no field `a` in { b: 1 }"},
	{"a short variant", cast + `fn main() -> Int { match cast("{\"$variant\":\"Some\",\"args\":[]}", Some(1)) { Some(n) => n, None => 0 } }`, eval.RuleRuntime, "no branch here takes Some"},
	{"null for a Result", cast + `fn main() -> Result[Int, Str] { Ok(cast("null", Ok(1))?) }`, eval.RuleRuntime, "expected a Result, got ()"},
}

func TestFailures(t *testing.T) {
	for _, f := range failures {
		t.Run(f.name, func(t *testing.T) {
			_, err := run(t, f.source, eval.Limits{})
			wantError(t, err, f.rule, f.want)
		})
	}
}

func TestAMachineGoesOnAfterAnError(t *testing.T) {
	p := checked(t, `fn main(n :: Int{v | v >= 0}) -> Int { 6 / n }`)
	m := eval.New(p, nil, eval.Limits{})
	_, err := m.Call(mainOf(p), []value.Value{value.Int(-1)})
	wantError(t, err, eval.RuleRefinement, "-1 does not meet")
	_, err = m.Call(mainOf(p), nil)
	wantError(t, err, eval.RuleRuntime, "`main` takes 1 argument(s), and was given 0")
	if got, err := m.Call(mainOf(p), []value.Value{value.Int(2)}); err != nil || got != value.Int(3) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestABrokenBuiltinIsAnInternalError(t *testing.T) {
	p := checked(t, `fn main() -> Int { int.abs(1) }`)
	for _, broken := range []eval.Builtin{
		func(_ *eval.Machine, args []value.Value) value.Value { return args[1] },
		func(*eval.Machine, []value.Value) value.Value { return nil },
	} {
		_, err := eval.New(p, func(string) eval.Builtin { return broken }, eval.Limits{}).Call(mainOf(p), nil)
		wantError(t, err, eval.RuleInternal, "in `int.abs`")
	}
}
