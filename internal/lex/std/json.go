package std

import (
	"fmt"
	"strings"

	"github.com/bailey-runtime/bailey/internal/lex/value"
)

func jsonModule() table {
	return table{
		"parse":        f1(func(m machine, s value.Str) value.Value { return parseJSON(m, s, &value.List{}) }),
		"parse_strict": f2(parseJSON),
		"stringify":    f1(func(m machine, v value.Value) value.Str { return value.Str(value.ToJSON(m, v)) }),
	}
}

func parseJSON(m machine, s value.Str, required *value.List) value.Value {
	v, err := value.FromJSON(m, string(s))
	if err == nil {
		err = requireFields(m, v, required)
	}
	if err == nil {
		v, err = value.Conform(m, v, m.Shape())
	}
	if err != nil {
		return failure("%v", err)
	}
	return value.Ok(v)
}

func requireFields(m machine, v value.Value, paths *value.List) error {
	var missing []string
	for _, item := range paths.Items(m) {
		path := string(value.As[value.Str](item))
		if m.Spend(8+2*len(path), value.Overhead+16*len(path)); !hasPath(v, path) {
			missing = append(missing, path)
		}
	}
	if missing != nil {
		return fmt.Errorf("missing required field(s): %s", strings.Join(missing, ", "))
	}
	return nil
}

// hasPath follows names that are joined by dots. A dot after a backslash is part of a name.
func hasPath(v value.Value, path string) bool {
	// No Str holds this byte.
	const dot = "\xff"
	for name := range strings.SplitSeq(strings.ReplaceAll(path, `\.`, dot), ".") {
		r, found := v.(*value.Record)
		if found {
			v, found = r.Lookup(strings.ReplaceAll(name, dot, "."))
		}
		if !found {
			return false
		}
	}
	return true
}

func testModule() table {
	verdict := func(want value.Bool, complaint value.Str) function {
		return f1(func(_ machine, got value.Bool) value.Value { return pick(got == want, done(), value.Err(complaint)) })
	}
	return table{
		"assert_eq":    f2(assertEqual),
		"assert_false": verdict(false, "assert_false: was true"),
		"assert_ne":    f2(assertUnequal),
		"assert_true":  verdict(true, "assert_true: was false"),
	}
}

func assertEqual(m machine, a, b value.Value) value.Value {
	if value.Equal(m, a, b) {
		return done()
	}
	left, right := value.ToJSON(m, a), value.ToJSON(m, b)
	payCopy(m, len(left)+len(right))
	return value.Err(value.Str("assert_eq: lhs " + left + " != rhs " + right))
}

func assertUnequal(m machine, a, b value.Value) value.Value {
	if !value.Equal(m, a, b) {
		return done()
	}
	return value.Err(concat(m, "assert_ne: both sides are ", value.Str(value.ToJSON(m, a))))
}
