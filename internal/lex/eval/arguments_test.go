package eval_test

import (
	"testing"

	"github.com/bailey-runtime/bailey/internal/lex/eval"
	"github.com/bailey-runtime/bailey/internal/lex/syntax"
	"github.com/bailey-runtime/bailey/internal/lex/value"
)

func decoded(t *testing.T, written string, args ...string) ([]value.Value, *syntax.Error) {
	t.Helper()
	other := parsed(t, "other.lex", "type Size = Float\ntype Box = { size :: Size }")
	main := parsed(t, "t.lex", `fn main[T](x :: `+written+`) -> Int { 0 }
		import "./other" as other
		type Size = Int
		type Base = { id :: Int, note :: Option[Str], at :: Str }
		type Point = { ...Base, at :: (Float, Float) }
		type Pair[A] = (A, A)
		type Job[A] = Idle | Busy(Str, A) | Held((Int, A))
		type Endless = Option[Endless]`)
	main.Imports[0].File = other
	p := checkedFiles(t, other, main)
	return eval.Arguments(p, mainOf(p), raw(args...))
}

func TestArgumentsThatFit(t *testing.T) {
	for _, c := range []struct{ written, arg, want string }{
		{"Float", "1", "1.0"},
		{"Int{v | v > 0}", "-1", "-1"},
		{"(Str, Bool, Unit, Bytes)", `["a", true, null, {"$bytes":"41"}]`, `("a", true, (), b"A")`},
		{"List[Option[Float]]", `[null, 1, {"$variant":"Some","args":[2]}, {"$variant":"None","args":[]}]`, "[None, Some(1.0), Some(2.0), None]"},
		{"Point", `{"id":1,"at":[2,3]}`, "{ at: (2.0, 3.0), id: 1, note: None }"},
		{"Pair[Pair[Float]]", "[[1,2],[3,4]]", "((1.0, 2.0), (3.0, 4.0))"},
		{"Job[Float]", `{"$variant":"Busy","args":["a",1]}`, `Busy("a", 1.0)`},
		{"Job[Float]", `{"$variant":"Held","args":[1,1]}`, `Held(1, 1.0)`},
		{"Result[Int, Float]", `{"$variant":"Err","args":[1]}`, `Err(1.0)`},
		{"Map[Str, Float]", `{"b":1,"a":2}`, `Map[("a", 2.0), ("b", 1.0)]`},
		{"Map[Int, Str]", `[[2,"a"]]`, `Map[(2, "a")]`},
		{"Set[Int]", `[2,1,2]`, `Set[1, 2]`},
		{"(other.Box, Size)", `[{"size":1},1]`, `({ size: 1.0 }, 1)`},
		{"T", `[1,"a"]`, `[1, "a"]`},
	} {
		if got, err := decoded(t, c.written, c.arg); err != nil {
			t.Errorf("%s: %v", c.written, err)
		} else if shown := value.Show(got[0], 200); shown != c.want {
			t.Errorf("%s: got %s, want %s", c.written, shown, c.want)
		}
	}
}

func TestArgumentsThatDoNotFit(t *testing.T) {
	for _, c := range []struct{ written, arg, want string }{
		{"Str", "hello", "t.lex:1:12: argument 1 (`x`) is not JSON"},
		{"Str", "1", "argument 1 (`x`) must be Str, and is 1"},
		{"Int", "1.0", "must be Int, and is 1.0"},
		{"Int", "9223372036854775808", "fits 64 bits"},
		{"(Int, Int)", "[1]", "an array of 2"},
		{"List[Point]", `[{"id":1,"at":[2,"\u001b"]}]`, "(`x`)[0].at[1] must be Float, and is \"\\x1b\""},
		{"Point", `{"id":1}`, "lacks the field `at`"},
		{"Point", `{"id":1,"at":[2,3],"notes":""}`, `has the field "notes"`},
		{"Point", `[]`, "must be a record"},
		{"Job[Int]", `"Idle"`, `write {"$variant":"Idle","args":[...]} with 0 in args`},
		{"Job[Int]", `{"$variant":"Busy","args":["a"]}`, "with 2 in args"},
		{"Result[Int, Int]", `1`, "must be a Result"},
		{"Map[Int, Int]", `{"a":1}`, `has a key that must be Int, and is "a"`},
		{"Map[Int, Int]", `[1]`, "must be a Map"},
		{"Set[T]", `[1.5]`, "must be a Set"},
		{"() -> Int", "1", "JSON cannot hold"},
		{"Never", "1", "has no value"},
		{"Endless", "1", "nested too deeply"},
	} {
		t.Run(c.written, func(t *testing.T) {
			_, err := decoded(t, c.written, c.arg)
			wantError(t, err, eval.RuleArgument, c.want)
		})
	}
	_, err := decoded(t, "Int", "1", "2")
	wantError(t, err, eval.RuleArgument, "takes 1 argument(s), and was given 2")
}
