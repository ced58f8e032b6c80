// Package value holds the values of a running Lex program. To Lex they never
// change, but lists and maps share storage, so one goroutine must own them all.
//
// What cannot go on panics with a *Fault, which eval turns into a runtime error.
package value

import (
	"fmt"
	"slices"
)

// Value is one of the types of this package that have a Kind.
type Value interface{ Kind() Kind }

// Kind names a kind of value as a message would.
type Kind string

type (
	// Unit is ().
	Unit struct{}
	// Bool is true or false.
	Bool bool
	// Int wraps around.
	Int int64
	// Float is IEEE 754.
	Float float64
	// Str is UTF-8.
	Str string
	// Bytes is a string so that it cannot change.
	Bytes string
	// Tuple has a fixed number of items.
	Tuple []Value
	// Record has a value for each of its names, which are sorted and may be shared.
	Record struct {
		Names  []string
		Values []Value
	}
	// Variant is what a constructor makes.
	Variant struct {
		Name string
		Args []Value
	}
	// Func is a function, a closure or a function of the library. Package eval makes and calls it.
	Func struct {
		Code     Code
		Captured []Value
	}
	// Opaque is a handle of the library's.
	Opaque struct {
		// Type is as in "Regex".
		Type string
		Data any
		// View stands for it in equality and JSON. With none, it equals only itself.
		View Value
	}
)

// Code is the body of a Func.
type Code interface {
	// Identity is the same for the same code, and differs within a program for any other.
	Identity() string
}

// Kind implements Value.
func (Unit) Kind() Kind { return "Unit" }

// Kind implements Value.
func (Bool) Kind() Kind { return "Bool" }

// Kind implements Value.
func (Int) Kind() Kind { return "Int" }

// Kind implements Value.
func (Float) Kind() Kind { return "Float" }

// Kind implements Value.
func (Str) Kind() Kind { return "Str" }

// Kind implements Value.
func (Bytes) Kind() Kind { return "Bytes" }

// Kind implements Value.
func (Tuple) Kind() Kind { return "a tuple" }

// Kind implements Value.
func (*Record) Kind() Kind { return "a record" }

// Kind implements Value.
func (*Variant) Kind() Kind { return "a variant" }

// Kind implements Value.
func (*Func) Kind() Kind { return "a function" }

// Kind implements Value.
func (*Opaque) Kind() Kind { return "a handle" }

// Meter bounds work. An *eval.Machine is one.
type Meter interface {
	// Spend is told of steps and bytes before they are used. It does not return if they are too many.
	Spend(steps, bytes int)
}

// Unmetered is the Meter that allows anything.
type Unmetered struct{}

// Spend implements Meter.
func (Unmetered) Spend(_, _ int) {}

// The rates of a Meter.
const (
	// Size is the bytes of one Value in a list, a tuple or a record.
	Size = 16
	// Overhead is about the bytes of a list, a tuple, a record or a variant with nothing in it.
	Overhead = 64
	// BytesPerStep is how much text can be copied or compared in one step.
	BytesPerStep = 64
)

// Fault is a runtime error that has no position yet.
type Fault struct {
	Message string
	// Limit says that the program was stopped, and need not be wrong.
	Limit bool
}

// Fail raises a Fault.
func Fail(format string, args ...any) { panic(&Fault{Message: fmt.Sprintf(format, args...)}) }

// As checks a value's kind, as in As[Int](v) or As[*List](v). Types do not
// promise it, since a decoder's result can have any kind.
func As[T Value](v Value) T {
	t, ok := v.(T)
	if !ok {
		Unexpected(string(t.Kind()), v)
	}
	return t
}

// Unexpected raises the Fault for a value of the wrong kind.
func Unexpected(want string, got Value) { Fail("expected %s, got %s", want, Show(got, 60)) }

// AsTuple checks that v is a tuple of at least n items.
func AsTuple(v Value, n int) Tuple {
	t := As[Tuple](v)
	if len(t) < n {
		Unexpected(fmt.Sprintf("a tuple of %d", n), v)
	}
	return t
}

// AsHandle checks that v is an Opaque of the named type, and returns its Data.
func AsHandle[T any](v Value, name string) T {
	if o, ok := v.(*Opaque); ok && o.Type == name {
		if data, ok := o.Data.(T); ok {
			return data
		}
	}
	Unexpected(name, v)
	panic("unreachable")
}

// Fields are a record's, in any order.
type Fields map[string]Value

// NewRecord makes a record.
func NewRecord(fields Fields) *Record {
	r := &Record{make([]string, 0, len(fields)), make([]Value, len(fields))}
	for name := range fields {
		r.Names = append(r.Names, name)
	}
	slices.Sort(r.Names)
	for i, name := range r.Names {
		r.Values[i] = fields[name]
	}
	return r
}

// Lookup returns a field that may be missing.
func (r *Record) Lookup(name string) (Value, bool) {
	if i, found := slices.BinarySearch(r.Names, name); found {
		return r.Values[i], true
	}
	return nil, false
}

// Field returns a field that must be there.
func (r *Record) Field(name string) Value {
	v, found := r.Lookup(name)
	if !found {
		Fail("there is no field `%.60s` in %s", name, Show(r, 60))
	}
	return v
}

// With returns a copy in which a field, that must be there, is v.
func (r *Record) With(name string, v Value) *Record {
	r.Field(name)
	i, _ := slices.BinarySearch(r.Names, name)
	values := slices.Clone(r.Values)
	values[i] = v
	return &Record{r.Names, values}
}

// None is the empty Option.
var None Value = &Variant{Name: "None"}

// Wrap makes a variant of one argument, in one allocation.
func Wrap(name string, v Value) Value {
	both := &struct {
		Variant
		args [1]Value
	}{args: [1]Value{v}}
	both.Variant = Variant{name, both.args[:]}
	return &both.Variant
}

// Some makes a full Option.
func Some(v Value) Value { return Wrap("Some", v) }

// Ok makes a good Result.
func Ok(v Value) Value { return Wrap("Ok", v) }

// Err makes a bad Result.
func Err(v Value) Value { return Wrap("Err", v) }

// AsOption checks that v is an Option, and returns what it holds, if anything.
func AsOption(v Value) (payload Value, some bool) {
	switch x, _ := v.(*Variant); {
	case x != nil && x.Name == "Some" && len(x.Args) == 1:
		return x.Args[0], true
	case x == nil || x.Name != "None":
		Unexpected("an Option", v)
	}
	return nil, false
}

// AsResult checks that v is a Result, and returns the payload of its Ok or its Err.
func AsResult(v Value) (payload Value, ok bool) {
	x, _ := v.(*Variant)
	if x == nil || len(x.Args) != 1 || x.Name != "Ok" && x.Name != "Err" {
		Unexpected("a Result", v)
	}
	return x.Args[0], x.Name == "Ok"
}
