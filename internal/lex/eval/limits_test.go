package eval_test

import (
	"fmt"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/internal/lex/eval"
	"github.com/bailey-runtime/bailey/internal/lex/std"
	"github.com/bailey-runtime/bailey/internal/lex/syntax"
)

// Each of these has a function loop(n) that gives 0 after n tail calls.
var loops = map[string]string{
	"named": `fn loop(n :: Int) -> Int { if n == 0 { 0 } else { loop(n - 1) } }`,
	"mutual": `fn loop(n :: Int) -> Int { if n == 0 { 0 } else { other(1, n, "") } }
		fn other(by :: Int, n :: Int, _ :: Str) -> Int { loop(n - by) }`,
	"closure": `type Self = Self((Self, Int) -> Int)
		fn loop(start :: Int) -> Int { let by := 1
			let f := fn (self :: Self, n :: Int) -> Int { match (self, n) { (_, 0) => 0, (Self(g), _) => g(self, n - by) } }
			f(Self(f), start) }`,
	"blocks and arms": `fn loop(n :: Int) -> Int { let next := n - 1
		match n { 0 => 0, _ => { let again := Some(next)
			match again { None => 1, Some(m) => m |> loop() } } } }`,
	"with ? and a refinement": `fn down(n :: Int{v | v >= 0}) -> Result[Int, Str] { if Ok(n)? == 0 { Ok(0) } else { down(n - 1) } }
		fn loop(n :: Int) -> Int { match down(n) { Ok(v) => v, Err(_) => 1 } }`,
}

func TestTailCallsUseNoStack(t *testing.T) {
	defer debug.SetMaxStack(debug.SetMaxStack(1 << 20))
	for name, source := range loops {
		if got, err := run(t, source+"\nfn main() -> Int { loop(1_000_000) }", eval.Limits{Depth: 100}); got != "0" {
			t.Errorf("%s: got %s, %v", name, got, err)
		}
	}
}

func BenchmarkLoop(b *testing.B) {
	for name, source := range loops {
		b.Run(name, func(b *testing.B) {
			if _, err := run(b, fmt.Sprintf("%s\nfn main() -> Int { loop(%d) }", source, b.N), eval.Limits{}); err != nil {
				b.Fatal(err)
			}
		})
	}
}

func TestDeepRecursionWorks(t *testing.T) {
	const source = `fn sum(l :: List[Int]) -> Int { match list.head(l) { None => 0, Some(n) => n + sum(list.tail(l)) } }
		fn main() -> Int { sum(list.range(0, 100_000)) }`
	if got, err := run(t, source, eval.Limits{}); got != "4999950000" {
		t.Errorf("got %s, %v", got, err)
	}
}

// Go's stack is held to an eighth of what it may be, and an overflow would end the test binary.
func TestEndlessRecursionIsAnError(t *testing.T) {
	defer debug.SetMaxStack(debug.SetMaxStack(128 << 20))
	for name, source := range map[string]string{
		"plain":             `fn main() -> Int { 1 + main() }`,
		"in a long chain":   `fn main() -> Int { main()` + strings.Repeat(" + 1", 900) + ` }`,
		"in deep arguments": `fn main() -> Int { ` + strings.Repeat("int.abs(", 40) + "main()" + strings.Repeat(")", 40) + ` }`,
		"with ?":            `fn main() -> Result[Int, Str] { Ok(main()?) }`,
		"in a callback":     `fn main() -> Int { list.len(list.sort_by([1, 2], fn (_ :: Int) -> Int { main() })) }`,
		"in a refinement":   "fn f(n :: Int{v | f(v)}) -> Bool { true }\nfn main() -> Bool { f(0 + 0) }",
	} {
		t.Run(name, func(t *testing.T) {
			_, err := run(t, source, eval.Limits{})
			wantError(t, err, syntax.RuleLimit, "nested over 450000 levels deep")
		})
	}
}

func TestDeepExpressionsCountAsDepth(t *testing.T) {
	source := `fn main() -> Int { 0` + strings.Repeat(" + 1", 500) + ` }`
	if got, err := run(t, source, eval.Limits{}); got != "500" {
		t.Errorf("got %s, %v", got, err)
	}
	_, err := run(t, source, eval.Limits{Depth: 500})
	wantError(t, err, syntax.RuleLimit, "nested over 500 levels deep")
}

func TestDeepValues(t *testing.T) {
	defer debug.SetMaxStack(debug.SetMaxStack(16 << 20))
	const chain = `type Chain = End | Link(Chain, Int)
		fn chain(n :: Int, c :: Chain) -> Chain { if n == 0 { c } else { chain(n - 1, Link(c, n)) } }
		`
	if got, err := run(t, chain+`fn main() -> (Bool, Bool) { let c := chain(200_000, End)
		(c == chain(200_000, End), c == chain(200_000, Link(End, 0))) }`, eval.Limits{}); got != "(true, false)" {
		t.Errorf("got %s, %v", got, err)
	}
	p := checked(t, chain+`fn main() -> Chain { chain(200_000, End) }`)
	m := eval.New(p, std.Pure, eval.Limits{})
	result, _ := m.Call(mainOf(p), nil)
	_, err := m.JSON(mainOf(p), result)
	wantError(t, err, syntax.RuleLimit, "nested over 10000 deep")
}

func TestStepsAndBytes(t *testing.T) {
	const source = `fn grow(n :: Int, s :: Str) -> Int { if n == 0 { str.len(s) } else { grow(n - 1, s + s) } }
		fn main() -> Int { grow(20, "x") }`
	if got, err := run(t, source, eval.Limits{Steps: 100_000, Bytes: 3 << 20}); got != "1048576" {
		t.Errorf("got %s, %v", got, err)
	}
	_, err := run(t, source, eval.Limits{Steps: 10_000})
	wantError(t, err, syntax.RuleLimit, "takes over 10000 steps")
	_, err = run(t, source, eval.Limits{Bytes: 1 << 20})
	wantError(t, err, syntax.RuleLimit, "allocates over 1048576 bytes")
}

// Steps stand for time here: a copy of the list at each turn would take hundreds of millions.
func TestListsAreBuiltAndReadInLinearTime(t *testing.T) {
	for name, turn := range map[string]string{
		"cons":         "list.cons(n, acc)",
		"append":       "list.concat(acc, [n])",
		"prepend":      "list.concat([n], acc)",
		"both ends":    "if n % 2 == 0 { list.cons(n, acc) } else { list.concat(acc, [n]) }",
		"a stack":      "list.cons(n, list.tail(list.cons(0, list.cons(n, list.tail(list.cons(0, acc))))) |> list.tail())",
		"a long queue": "list.concat(list.tail(list.concat(acc, [n])), [n])",
	} {
		got, err := run(t, `fn count(l :: List[Int], n :: Int) -> Int { if list.is_empty(l) { n } else { count(list.tail(l), n + 1) } }
			fn main() -> Int { count(list.fold(list.range(0, 40_000), [], fn (acc :: List[Int], n :: Int) -> List[Int] { `+turn+` }), 0) }`,
			eval.Limits{Steps: 8_000_000})
		if got != "40000" {
			t.Errorf("%s: got %s, %v", name, got, err)
		}
	}
}
