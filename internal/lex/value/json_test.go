package value

import (
	"encoding/json"
	"math"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/internal/lex/check"
)

func TestToJSON(t *testing.T) {
	for want, v := range map[string]Value{
		`[null,true,-1,6.0,-0.0,null,null]`:                 Tuple{Unit{}, Bool(true), Int(-1), Float(6), Float(math.Copysign(0, -1)), Float(math.NaN()), Float(math.Inf(1))},
		`[1000000000000000.0,1e+16,0.00001,1e-6,1.25e-107]`: NewList(Float(1e15), Float(1e16), Float(1e-5), Float(1e-6), Float(1.25e-107)),
		`"a\u0000\n\b<é\"\\/` + "\u2028\uFFFD\"":            Str("a\x00\n\b<é\"\\/\u2028\xff"),
		`{"a":{"$bytes":"00ff"},"b":{}}`:                    NewRecord(Fields{"b": Map{}, "a": Bytes("\x00\xff")}),
		`{"$variant":"Busy","args":["a",3]}`:                &Variant{"Busy", []Value{Str("a"), Int(3)}},
		`{"a":[1,2],"b":{"$variant":"None","args":[]}}`:     Map{}.Set(free, Str("b"), None).Set(free, Str("a"), Set{}.Add(free, Int(2)).Add(free, Int(1))),
		`[[-1,"b"],[2,"a"]]`:                                Map{}.Set(free, Int(2), Str("a")).Set(free, Int(-1), Str("b")),
		`["<Db>","a+"]`:                                     NewList(&Opaque{Type: "Db"}, &Opaque{Type: "Regex", View: Str("a+")}),
	} {
		if got := ToJSON(free, v); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

// read shows a decoded value, or else its error.
func read(text string, shape *check.Shape) string {
	v, err := FromJSON(free, text)
	if err == nil {
		v, err = Conform(free, v, shape)
	}
	if err != nil {
		return err.Error()
	}
	return Show(v, 200)
}

var documents = map[string]string{
	` [1, 1.0, 1e2, -0, 9223372036854775808, null] `:       "[1, 1.0, 100.0, -0.0, 9.223372036854776e+18, ()]",
	`{"b":1,"a":1,"a":2}`:                                  "{ a: 2, b: 1 }",
	`[{"$variant":"A","args":[1],"x":2},{"$variant":"A"}]`: `[A(1), { $variant: "A" }]`,
	`[{"$bytes":"FF"},{"$bytes":"f"},{"$bytes":"","a":1}]`: `[b"\xff", { $bytes: "f" }, { $bytes: "", a: 1 }]`,
	`[1e400]`:  "the number 1e400 is out of range",
	`[1`:       "the JSON ends too soon",
	`1 ]`:      "there is more after the JSON ends at byte 1",
	"\"\xff\"": "the text is not UTF-8",
}

func TestFromJSON(t *testing.T) {
	for text, want := range documents {
		if got := read(text, nil); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
	for depth, fits := range map[int]bool{MaxNesting: true, MaxNesting + 1: false} {
		if _, err := FromJSON(free, strings.Repeat("[", depth)+strings.Repeat("]", depth)); (err == nil) != fits {
			t.Errorf("at a depth of %d: %v", depth, err)
		}
	}
}

func TestConform(t *testing.T) {
	of := func(kind check.ShapeKind, parts ...*check.Shape) *check.Shape {
		return &check.Shape{Kind: kind, Parts: parts}
	}
	record := func(names string, parts ...*check.Shape) *check.Shape {
		return &check.Shape{Kind: check.RecordShape, Names: strings.Fields(names), Parts: parts}
	}
	whole, float := of(check.IntShape), of(check.FloatShape)
	flat := record("a f o", whole, float, of(check.OptionShape, of(check.ListShape, whole)))
	for _, c := range []struct {
		shape      *check.Shape
		text, want string
	}{
		{flat, `{"a":1,"f":2,"x":3}`, "{ a: 1, f: 2.0, o: None, x: 3 }"},
		{flat, `{"a":1,"f":2,"o":[3]}`, "{ a: 1, f: 2.0, o: Some([3]) }"},
		{flat, `{"a":1,"f":2,"o":{"$variant":"Some","args":[[3]]}}`, "{ a: 1, f: 2.0, o: Some([3]) }"},
		{flat, `{}`, "missing required field(s): a, f"},
		{flat, `[]`, "expected an object, got Array"},
		{flat, `{"a":1.0,"f":2}`, "field `a`: expected Int, got Number"},
		{flat, `{"a":1,"f":2,"o":[1,null]}`, "field `o`: [1]: expected Int, got null"},
		{record("n", flat), `{"n":{"a":"unchecked","f":1}}`, `{ n: { a: "unchecked", f: 1.0, o: None } }`},
		{of(check.ListShape, whole), `[1,"a"]`, `[1, "a"]`},
		{of(check.TupleShape, whole, float), `[1,2]`, "(1, 2.0)"},
		{of(check.MapShape, of(check.StrShape), float), `{"a":1}`, `Map[("a", 1.0)]`},
		{of(check.MapShape, whole, float), `[[1,1]]`, `Map[(1, 1.0)]`},
	} {
		if got := read(c.text, c.shape); got != c.want {
			t.Errorf("%s: got %s, want %s", c.text, got, c.want)
		}
	}
}

func FuzzJSON(f *testing.F) {
	for text := range documents {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		v, err := FromJSON(free, text)
		if err != nil {
			return
		}
		written := ToJSON(free, v)
		again, err := FromJSON(free, written)
		if !json.Valid([]byte(written)) || err != nil || !Equal(free, v, again) {
			t.Errorf("%q came back as %q: %v", text, written, err)
		}
		if shown := Show(v, 40); len(shown) > 40 {
			t.Errorf("%q is too long", shown)
		}
	})
}
