package manifest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/bailey-runtime/bailey/schemas/problem"
)

// value is a node and the field that it is for.
type value struct {
	node
	field field
	// places is shared by a document's values. It records where each field
	// was, for the rules that are checked after decoding.
	places map[field]position
}

// reader stores a value in the manifest that is being built.
type reader func(value) error

// fields holds a reader for each name that an object may have.
type fields map[string]reader

func (v value) child(n node, f field) value {
	v.places[f] = n.at
	return value{n, f, v.places}
}

func (v value) fail(fix, format string, args ...any) error {
	return v.at.mark(blame(v.field, fix, format, args...).problem)
}

func (v value) wrongKind(want kind, fix string) error {
	return v.fail(fix, "must be %s, but is %s", want, v.kind)
}

var separators = strings.NewReplacer("-", "", "_", "", " ", "")

// fold drops the differences in spelling that a name may have.
func fold(name string) string { return strings.ToLower(separators.Replace(name)) }

func isComment(key string) bool { return strings.HasPrefix(key, "_") || strings.HasPrefix(key, "$") }

// object reads an object's fields. A null one counts as omitted.
func object(known fields, required ...string) reader {
	return func(v value) error {
		names := slices.Sorted(maps.Keys(known))
		if v.kind != kindObject {
			return v.wrongKind(kindObject, "give it fields from: "+strings.Join(names, ", "))
		}
		seen := map[string]pair{}
		for _, p := range v.pairs {
			if isComment(p.key.text) {
				continue
			}
			i := slices.IndexFunc(names, func(name string) bool { return fold(name) == fold(p.key.text) })
			if i < 0 {
				return v.unknown(p.key, names)
			}
			f := v.field.dot(names[i])
			if first, twice := seen[names[i]]; twice {
				return p.key.at.mark(invalid("duplicate field %s, first given at line %d, column %d", f, first.key.at.line, first.key.at.column).
					Fix("keep one of the two"))
			}
			seen[names[i]] = p
			if p.value.kind == kindNull {
				continue
			}
			if err := known[names[i]](v.child(p.value, f)); err != nil {
				return err
			}
		}
		return v.require(required)
	}
}

func (v value) require(names []string) error {
	for _, name := range names {
		if _, given := v.places[v.field.dot(name)]; !given {
			return v.fail(fmt.Sprintf("add %s, or %s", v.field.dot(name), startFromSample), "has no %s, which is required", name)
		}
	}
	return nil
}

func (v value) unknown(key node, names []string) error {
	written := fmt.Sprintf("%.60s", key.text)
	distance := func(name string) int {
		// A name that was only cut short, such as "floor", is nearer than any typo.
		if short := fold(written); len(short) > 2 && strings.Contains(fold(name), short) {
			return 0
		}
		return levenshtein.ComputeDistance(fold(written), fold(name))
	}
	nearest := slices.MinFunc(names, func(a, b string) int { return cmp.Compare(distance(a), distance(b)) })
	return key.at.mark(invalid("unknown field %q in %s; the nearest known name is %q", written, v.field, nearest).
		Fix("use one of %s, or start the name with _ to make it a comment", strings.Join(names, ", ")))
}

// list appends each item to out, which stays nil for an empty list.
func list[T any](out *[]T, item func(*T) reader) reader {
	return func(v value) error {
		if v.kind != kindList {
			return v.wrongKind(kindList, "put the items in brackets, as in [a, b]")
		}
		for i, n := range v.items {
			var element T
			if err := item(&element)(v.child(n, v.field.index(i))); err != nil {
				return err
			}
			*out = append(*out, element)
		}
		return nil
	}
}

func optional[T any](out **T, read func(*T) reader) reader {
	return func(v value) error {
		*out = new(T)
		return read(*out)(v)
	}
}

func text[T ~string](out *T) reader {
	return func(v value) error {
		if v.kind != kindText {
			return v.wrongKind(kindText, "write it as text in quotes")
		}
		*out = T(v.text)
		return nil
	}
}

// parsed reads a scalar with a function whose errors are problems.
func parsed[T any](out *T, parse func(string) (T, error)) reader {
	return func(v value) (err error) {
		if v.kind == kindList || v.kind == kindObject || v.kind == kindNull {
			return v.wrongKind("a single value", "write one word or number, in quotes if it holds brackets or a colon")
		}
		if *out, err = parse(v.text); err != nil {
			return v.fail(problem.From(err).Hint, "is invalid: %v", err)
		}
		return nil
	}
}

func count(out *uint64) reader { return parsed(out, parseCount) }

func parseCount(text string) (uint64, error) {
	n, ok := parseDecimal(text)
	if !ok || !n.IsInt() || !n.Num().IsUint64() {
		return 0, invalid("%.40q is not a whole number from 0 to %d", text, Unlimited).
			Fix("write plain digits, with no sign, unit, separator or leading zero")
	}
	return n.Num().Uint64(), nil
}

func parseFloat(text string) (float64, error) {
	f, err := strconv.ParseFloat(text, 64)
	if _, decimal := parseDecimal(text); !decimal || err != nil {
		return 0, invalid("%.40q is not a finite decimal number", text).Fix("write a number such as 0.5")
	}
	return f, nil
}

func parseBool(text string) (bool, error) {
	if !strings.EqualFold(text, "true") && !strings.EqualFold(text, "false") {
		return false, invalid("%.40q is neither true nor false", text).Fix("write true or false")
	}
	return strings.EqualFold(text, "true"), nil
}
