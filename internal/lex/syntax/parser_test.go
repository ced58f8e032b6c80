package syntax_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/internal/lex/syntax"
)

func parse(text string) (*syntax.File, *syntax.Error) {
	return syntax.Parse(&syntax.Source{Name: "t.lex", Text: text})
}

func each[T any](items []T, write func(T) string) string {
	parts := make([]string, len(items))
	for i, item := range items {
		parts[i] = write(item)
	}
	return strings.Join(parts, " ")
}

func all[T syntax.Node](nodes []T) string { return each(nodes, func(n T) string { return show(n) }) }

func fields[T syntax.Node](fields []syntax.Labelled[T]) string {
	return "{" + each(fields, func(f syntax.Labelled[T]) string { return f.Name + ":" + show(f.Value) }) + "}"
}

// show writes a tree with every grouping spelled out.
func show(n syntax.Node) string {
	switch n := n.(type) {
	case *syntax.Literal:
		return []string{"()", fmt.Sprint(n.Int), fmt.Sprint(n.Float, "f"), fmt.Sprint(n.Bool), fmt.Sprintf("%q", n.Text), fmt.Sprintf("b%q", n.Text)}[n.Kind]
	case *syntax.Name:
		return n.Name
	case *syntax.Binding:
		return n.Name
	case *syntax.Field:
		return show(n.Of) + "." + n.Name
	case *syntax.Call:
		return show(n.Callee) + "(" + all(n.Args) + ")"
	case *syntax.Construct:
		return n.Name + "<" + all(n.Args) + ">"
	case *syntax.VariantPattern:
		return n.Name + "<" + all(n.Args) + ">"
	case *syntax.Unary:
		return fmt.Sprintf("(%s %s)", n.Op, show(n.Operand))
	case *syntax.Binary:
		return fmt.Sprintf("(%s %s %s)", show(n.Left), n.Op, show(n.Right))
	case *syntax.Try:
		return show(n.Operand) + "?"
	case *syntax.Tuple:
		return "tuple(" + all(n.Items) + ")"
	case *syntax.TuplePattern:
		return "tuple(" + all(n.Items) + ")"
	case *syntax.List:
		return "[" + all(n.Items) + "]"
	case *syntax.Record:
		return fields(n.Fields)
	case *syntax.RecordPattern:
		return fields(n.Fields)
	case *syntax.Match:
		return "match " + show(n.Subject) + " " + each(n.Arms, func(a syntax.Arm) string { return "|" + show(a.Pattern) + " " + show(a.Body) })
	case *syntax.Block:
		return each(n.Steps, func(s syntax.Step) string {
			if s.Binding != nil {
				return s.Binding.Name + "=" + show(s.Value) + ";"
			}
			return show(s.Value) + ";"
		}) + show(n.Result)
	default:
		return "fn " + show(n.(*syntax.Lambda).Body)
	}
}

var bodies = map[string]string{
	"":                                             "()",
	"let a := 1":                                   "a=1;()",
	"1_000 1.5e3 2e-1 1e":                          "1000; 1500f; 0.2f; 1;e",
	`"a\n\"\0" b"x"`:                               `"a\n\"\x00";b"x"`,
	"a or b and not c == d + e * -f":               "(a or (b and ((not c) == (d + (e * (- f))))))",
	"a - b - c < d < e":                            "((((a - b) - c) < d) < e)",
	"let b := a; -1":                               "b=(a - 1);()",
	"f\n(1)":                                       "f;1",
	"f(1,)(2).x? # note\n":                         "f(1)(2).x?",
	"a |> f(b)\n |> g |> Pair(c) |> m.h":           "m.h(Pair<g(f(a b)) c>)",
	"m.Some(1) m.None r.Field":                     "Some<1>; None<>;r.Field",
	"(1, 2) ; (1,) ; (1) ; () ; [1, 2,]":           "tuple(1 2); tuple(1); 1; ();[1 2]",
	"{ b: 1, a } ; {} ; { x } ; { x\n}":            "{a:a b:1}; {}; {x:x};x",
	"if a { x } else { y }":                        "match a |true x |false y",
	"(1 :: Int)":                                   "(annotated)=1;(annotated)",
	`f"a{x}b{g({k: 1})}" ; f"{x}" ; f""`:           `str.concat(str.concat(str.concat("a" x) "b") g({k:1})); x;""`,
	"fn (_ :: Int{v | v > 0}) -> Int { x }":        "fn x",
	"fn () -> [io, net(\"h\") | E] Int { x |> f }": "fn f(x)",
	"match a { -1 => 0, (x, _) => 1, m.B(()) => 2, { z: (p), y } => 3, }": "match a |-1 0 |tuple(x _) 1 |B<()> 2 |{y:y z:p} 3",
}

func TestBodies(t *testing.T) {
	for body, want := range bodies {
		file, err := parse("\ufeffimport \"./m\" as m\r\nfn f() -> Int {" + body + "}")
		if err != nil {
			t.Errorf("%s: %v", body, err)
		} else if got := show(file.Funcs[0].Body); got != want {
			t.Errorf("%s is %s, not %s", body, got, want)
		}
	}
}

func TestWhichDeclarationsAreUnions(t *testing.T) {
	for text, variants := range map[string]int{"B": 0, "B(Int)": 1, "B()": 1, "B | C(Int, Str)\n| D": 3, "List[Int]": 0, "{ ...B, n :: Int }": 0, "(Int) -> Int": 0} {
		if file, err := parse("type A = " + text); err != nil || len(file.Types[0].Variants) != variants || (file.Types[0].Alias == nil) != (variants > 0) {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestErrorsHaveAPlaceAndAFix(t *testing.T) {
	const f = "fn f() -> Int { "
	deep := func(opener string) string { return strings.Repeat(opener, 100_000) }
	for text, want := range map[string]string{
		"\n" + f + `"é" + @ }`:             "t.lex:2:23: the character '@'",
		f + "let x = 1 }":                  "binds with :=",
		f + "if a { 1 } else if b { 2 } }": "no `else if`",
		f + "return 1 }":                   "leave out `return`",
		f + `"\x" }`:                       "1:18: this is no escape",
		f + `"a\`:                          "no end",
		f + `f"{a" }`:                      "never closed",
		f + `f"ab{}" }`:                    "1:22: expected a value",
		f + "9223372036854775808 }":        "does not fit",
		f + "a.type }":                     "expected a name",
		f + "1":                            "found the end",
		"import\n\"a\" as a":               "a module's path",
		"type A = B | (Int, Int)":          "must be a name",
		"fn f() -> Int examples { 1 => 1 } { 1 }": "must begin with a call",
		f + deep("a"): "name is over",
		`fn f() -> [net("` + deep("a") + `")] Int { 1 }`:                                     "label is over",
		f + strings.Repeat("(", 20) + "a" + strings.Repeat(strings.Repeat("?", 900)+")", 20): "stacks over",
		"fn \xff":                     "UTF-8",
		"f\x00n\x00":                  "UTF-8",
		f + deep("("):                 "nested over",
		f + deep("-"):                 "nested over",
		f + "match a { " + deep("A("): "nested over",
		"type A = " + deep("List["):   "nested over",
		f + deep("1 + "):              "chains over",
		f + "a" + deep(".a"):          "chains over",
		f + deep("a |> "):             "chains over",
		f + `f"` + deep("{a}") + `"`:  "chains over",
		strings.Repeat(" ", syntax.MaxSourceSize+1): "8 MiB",
	} {
		if _, err := parse(text); err == nil || !strings.Contains(err.Error()+err.Hint, want) {
			t.Errorf("%.60q: %v, want %q", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for body := range bodies {
		f.Add("type A[T] = B(T) | C\nfn f[E](a :: { x :: Int }) -> [| E] Int examples { f(1) => 1 } {" + body + "}")
	}
	f.Fuzz(func(t *testing.T, text string) {
		file, err := parse(text)
		if (file == nil) == (err == nil) {
			t.Fatalf("got %v and %v", file, err)
		}
		if err != nil {
			if line, column, _ := err.Place(); line < 1 || column < 1 {
				t.Fatal(err)
			}
		}
	})
}
