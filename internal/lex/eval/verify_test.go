package eval_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/internal/lex/check"
	"github.com/bailey-runtime/bailey/internal/lex/eval"
	"github.com/bailey-runtime/bailey/internal/lex/std"
	"github.com/bailey-runtime/bailey/internal/lex/syntax"
	"github.com/bailey-runtime/bailey/internal/lex/value"
)

func TestVerifyTellsEveryFault(t *testing.T) {
	errs, skipped := eval.Verify(checked(t, `fn div(a :: Int, b :: Int{v | v != 0}) -> Int
examples { div(6, 2) => 3,
div(6, 2) => 4,
div(6, 1 - 1) => 0,
div(1 / 0, 1) => 0 } { a / b }
fn neg(x :: Float{v | v < 0.0}) -> Float { x }
fn main() -> Float { let _ := div(1, 1) + div(0, 0)
neg(-1.0) + neg(1.0) }`), std.Pure)
	if len(errs) != 5 || skipped != 0 {
		t.Fatalf("got %v, and %d skipped", errs, skipped)
	}
	wantError(t, errs[0], eval.RuleRefinement, "t.lex:7:50: 0 does not meet the refinement of the parameter `b` of `div`")
	wantError(t, errs[1], eval.RuleRefinement, "t.lex:8:17: 1.0 does not meet")
	wantError(t, errs[2], eval.RuleExample, "t.lex:3:1: `div` gives 3, and this example expects 4")
	wantError(t, errs[3], eval.RuleRefinement, "t.lex:4:1: 0 does not meet")
	wantError(t, errs[4], eval.RuleExample, "t.lex:5:1: this example fails: division by zero")
}

func TestVerifySkipsWhatTheLibraryLacks(t *testing.T) {
	p := checked(t, `fn f(n :: Int) -> Int examples { f(0) => 0, f(-1) => 1, f(-2) => 99, f(1) => 2 } { if n < 0 { int.abs(n) } else { n } }`)
	errs, skipped := eval.Verify(p, func(string) eval.Builtin { return nil })
	if len(errs) != 1 || skipped != 2 {
		t.Errorf("got %v, and %d skipped", errs, skipped)
	}
}

// The checker refuses such an example, so the tree is changed after it.
func TestVerifyHasNoEffect(t *testing.T) {
	p := checked(t, `fn f() -> Int examples { f() => 1 } { str.len("a") }`)
	p.Uses[p.Main().Funcs[0]].Std[0].Std = "io.print"
	var printed strings.Builder
	if errs, skipped := eval.Verify(p, library(&printed)); printed.Len() > 0 || len(errs) > 0 || skipped != 1 {
		t.Errorf("printed %q, with %v and %d skipped", &printed, errs, skipped)
	}
}

const doubling = `type Tree = Leaf(Str) | Fork(Tree, Tree)
fn tree(n :: Int, t :: Tree) -> Tree { if n == 0 { t } else { tree(n - 1, Fork(t, t)) } }
fn twice(n :: Int, s :: Str) -> Str { if n == 0 { s } else { twice(n - 1, s + s) } }
fn forever(step :: () -> Bool) -> Int { let _ := step()
 forever(step) }
`

// Each is the body of a function of no arguments that returns an Int.
var bombs = map[string]string{
	"a loop":           `f()`,
	"recursion":        `1 + f()`,
	"string doubling":  `str.len(twice(60, "x"))`,
	"a huge range":     `list.len(list.range(0, 9_000_000_000_000_000_000))`,
	"shared equality":  `if tree(60, Leaf("")) == tree(60, Leaf("")) { 0 } else { 1 }`,
	"shared printing":  `str.len(json.stringify(tree(60, Leaf(""))))`,
	"long comparisons": "let a := twice(22, \"x\")\n let b := twice(22, \"x\")\n forever(fn () -> Bool { a <= b and a == b })",
	"long keys":        "let m := map.set(map.new(), twice(22, \"x\"), 0)\n let key := twice(22, \"x\")\n forever(fn () -> Bool { map.has(m, key) })",
	"flattening":       "let l := list.range(0, 100_000)\n forever(fn () -> Bool { list.cons(1, l) == list.cons(2, l) })",
	"a slow remainder": `forever(fn () -> Bool { 1e308 % 3e-308 > 0.0 })`,
	"closures":         `forever(fn () -> Bool { fn () -> Int { f() }() == 0 })`,
}

func TestVerifyStopsBombs(t *testing.T) {
	for name, body := range bombs {
		t.Run(name, func(t *testing.T) {
			p := checked(t, "fn f() -> Int examples { f() => 0 } { "+body+" }\n"+doubling)
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			errs, _ := eval.Verify(p, std.Pure)
			runtime.ReadMemStats(&after)
			if len(errs) != 1 {
				t.Fatalf("got %v", errs)
			}
			wantError(t, errs[0], syntax.RuleLimit, "t.lex:1:26: this example was stopped")
			if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 80<<20 {
				t.Errorf("it allocated %d bytes", allocated)
			}
		})
	}
}

func BenchmarkBomb(b *testing.B) {
	for name, body := range bombs {
		p := checked(b, "fn f() -> Int examples { f() => 0 } { "+body+" }\n"+doubling)
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				eval.Verify(p, std.Pure)
			}
		})
	}
}

func TestAMismatchIsClipped(t *testing.T) {
	errs, _ := eval.Verify(checked(t, `fn f() -> Tree examples { f() => Leaf("\n") } { tree(9, Leaf(twice(20, "é"))) }`+"\n"+doubling), std.Pure)
	if len(errs) != 1 || len(errs[0].Message) > 300 {
		t.Fatalf("got %.1000v", errs)
	}
	wantError(t, errs[0], eval.RuleExample, `expects Leaf("\n")`)
}

func TestExamplesShareOneBudget(t *testing.T) {
	p := checked(t, "fn f(n :: Int) -> Int examples { "+strings.Repeat("f(1) => 1, ", 1000)+"} { int.abs(n) }")
	for _, each := range []struct{ steps, bytes int }{{9_000_000, 0}, {0, 60 << 20}} {
		calls := 0
		errs, _ := eval.Verify(p, func(string) eval.Builtin {
			return func(m *eval.Machine, args []value.Value) value.Value {
				m.Spend(each.steps, each.bytes)
				calls++
				return args[0]
			}
		})
		if len(errs) != 1 || calls < 3 || calls > 4 {
			t.Fatalf("got %v after %d calls", errs, calls)
		}
		wantError(t, errs[0], syntax.RuleLimit, "together take too much")
	}
}

func TestManyExamples(t *testing.T) {
	var source strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&source, "fn f%d(n :: Int) -> Int examples { f%[1]d(1) => %[1]d, f%[1]d(2) => 0 } { n * %[1]d }\n", i)
	}
	errs, _ := eval.Verify(checked(t, source.String()), std.Pure)
	if len(errs) != check.MaxErrors+1 {
		t.Fatalf("got %d errors", len(errs))
	}
	wantError(t, errs[check.MaxErrors], syntax.RuleLimit, "more than 200 errors")
}
