package value

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/internal/lex/check"
)

// Conform gives a decoded value the type that a decoder's use asks for.
//
// It refuses only what upstream Lex does: when the shape is a record, a missing
// field that is no Option, and a field that is not the Int, Float, Bool or Str
// (or List or Option of those) that it should be. Everywhere, it converts what
// JSON cannot spell: Options, tuples, Maps and whole Floats. What fits no such
// rule is left as it is, so the result can still have any kind. A nil shape asks for nothing.
func Conform(m Meter, v Value, shape *check.Shape) (Value, error) {
	if shape == nil {
		return v, nil
	}
	c := conformer{meter: m}
	if shape.Kind != check.RecordShape {
		return c.value(v, shape, false)
	}
	var missing []string
	r, isRecord := v.(*Record)
	for i, name := range shape.Names {
		if m.Spend(1+len(name)/8, len(name)); shape.Parts[i].Kind == check.OptionShape {
			continue
		}
		if !isRecord {
			return nil, fmt.Errorf("expected an object, got %s", jsonKind(v))
		}
		if _, found := r.Lookup(name); !found {
			missing = append(missing, name)
		}
	}
	if missing != nil {
		return nil, fmt.Errorf("missing required field(s): %s", strings.Join(missing, ", "))
	}
	if !isRecord {
		return v, nil
	}
	return c.record(r, shape, true)
}

type conformer struct {
	meter Meter
	depth int
}

var scalars = [...]Value{check.IntShape: Int(0), check.FloatShape: Float(0), check.BoolShape: Bool(false), check.StrShape: Str("")}

// value fails only if strict.
func (c conformer) value(v Value, shape *check.Shape, strict bool) (Value, error) {
	// An alias can be an Option of itself.
	if c.depth++; c.depth > MaxNesting {
		panic(&Fault{Message: fmt.Sprintf("a value that is nested over %d deep cannot be decoded", MaxNesting), Limit: true})
	}
	c.meter.Spend(2, Size)
	list, isList := v.(*List)
	record, isRecord := v.(*Record)
	switch kind := shape.Kind; {
	case int(kind) < len(scalars) && scalars[kind] != nil:
		if n, whole := v.(Int); whole && kind == check.FloatShape {
			return Float(n), nil
		}
		if want := scalars[kind].Kind(); strict && v.Kind() != want {
			return nil, fmt.Errorf("expected %s, got %s", want, jsonKind(v))
		}
	case kind == check.OptionShape:
		return c.option(v, shape.Parts[0], strict)
	case kind == check.ListShape && isList && len(shape.Parts) == 1:
		return c.list(list, shape.Parts[0], strict)
	case kind == check.TupleShape && isList && list.Len() == len(shape.Parts):
		items := slices.Clone(list.Items(c.meter))
		for i := range items {
			items[i] = c.loosely(items[i], shape.Parts[i])
		}
		return Tuple(items), nil
	case kind == check.RecordShape && isRecord:
		return c.record(record, shape, false)
	case kind == check.MapShape:
		if t, ok := ToMap(c.meter, v, func(item Value) Value { return c.loosely(item, shape.Parts[1]) }); ok {
			return t, nil
		}
	}
	return v, nil
}

func (c conformer) loosely(v Value, shape *check.Shape) Value {
	v, _ = c.value(v, shape, false)
	return v
}

func (c conformer) option(v Value, item *check.Shape, strict bool) (Value, error) {
	v, some := ToOption(v)
	if !some {
		return None, nil
	}
	c.meter.Spend(0, Overhead)
	v, err := c.value(v, item, strict)
	return Some(v), err
}

func (c conformer) list(l *List, item *check.Shape, strict bool) (_ Value, err error) {
	items := slices.Clone(l.Items(c.meter))
	for i := range items {
		if items[i], err = c.value(items[i], item, strict); err != nil {
			return nil, within(fmt.Sprintf("[%d]", i), err)
		}
	}
	return NewList(items...), nil
}

// record keeps the fields that the shape does not name.
func (c conformer) record(r *Record, shape *check.Shape, strict bool) (_ Value, err error) {
	fields := Fields{}
	for i, name := range r.Names {
		c.meter.Spend(8+len(name)/8, 2*Overhead)
		fields[name] = r.Values[i]
	}
	for i, name := range shape.Names {
		c.meter.Spend(8+len(name)/8, 2*Overhead)
		if v, found := fields[name]; found {
			if fields[name], err = c.value(v, shape.Parts[i], strict); err != nil {
				return nil, within("field `"+name+"`", err)
			}
		} else if shape.Parts[i].Kind == check.OptionShape {
			fields[name] = None
		}
	}
	return NewRecord(fields), nil
}

// within says where err is, until the path is too long to help.
func within(place string, err error) error {
	if len(err.Error()) > 200 {
		return err
	}
	return fmt.Errorf("%s: %w", place, err)
}

// ToOption reads a decoded value as an Option: null and None are empty, and anything else is full.
func ToOption(v Value) (payload Value, some bool) {
	switch x, _ := v.(*Variant); {
	case v == Value(Unit{}), x != nil && x.Name == "None" && len(x.Args) == 0:
		return nil, false
	case x != nil && x.Name == "Some" && len(x.Args) == 1:
		return x.Args[0], true
	}
	return v, true
}

// ToMap reads a decoded object, or array of [key, value], as a Map whose values have been through convert.
func ToMap(m Meter, v Value, convert func(Value) Value) (t Map, ok bool) {
	switch v := v.(type) {
	case *Record:
		for i, name := range v.Names {
			t = t.Set(m, Str(name), convert(v.Values[i]))
		}
		return t, true
	case *List:
		for _, item := range v.Items(m) {
			pair, _ := item.(*List)
			if pair == nil || pair.Len() != 2 || !IsKey(pair.At(m, 0)) {
				return t, false
			}
			t = t.Set(m, pair.At(m, 0), convert(pair.At(m, 1)))
		}
		return t, true
	}
	return t, false
}

// IsKey says whether v can be a Map's key or a Set's member.
func IsKey(v Value) bool {
	switch v.(type) {
	case Int, Str:
		return true
	}
	return false
}

func jsonKind(v Value) string {
	switch v.(type) {
	case Unit:
		return "null"
	case Bool, Str:
		return string(v.Kind())
	case Int, Float:
		return "Number"
	case *List:
		return "Array"
	}
	return "Object"
}
