// Package std is Lex's library at run time. docs/lex-library.md says what it has and lacks.
//
// Pure functions also run on the host, for the examples of untrusted source, so
// each pays the machine for its time and memory before it uses them. Functions
// with effects belong to a World, and run only inside a box.
package std

import (
	"fmt"
	"iter"
	"strings"

	"github.com/bailey-runtime/bailey/internal/lex/eval"
	"github.com/bailey-runtime/bailey/internal/lex/value"
)

// Pure returns a function that has no effect of its own, by a name such as "list.map", or else nil.
func Pure(std string) eval.Builtin {
	module, name, _ := strings.Cut(std, ".")
	return pureModule(module)[name].run
}

// Has says whether a World's Library has a function.
func Has(std string) bool { return new(World).find(std).run != nil }

// pureModule builds a table when it is asked for, so that starting a box builds none.
func pureModule(module string) table {
	switch module {
	case "bytes":
		return bytesModule()
	case "crypto":
		return cryptoModule()
	case "datetime":
		return datetimeModule()
	case "decimal":
		return decimalModule()
	case "deque":
		return dequeModule()
	case "duration":
		return durationModule()
	case "float":
		return floatModule()
	case "flow":
		return flowModule()
	case "http":
		return httpModule()
	case "int":
		return intModule()
	case "iter":
		return iterModule()
	case "json":
		return jsonModule()
	case "list":
		return listModule()
	case "map":
		return mapModule()
	case "math":
		return mathModule()
	case "option":
		return optionModule()
	case "random":
		return randomModule()
	case "regex":
		return regexModule()
	case "result":
		return resultModule()
	case "set":
		return setModule()
	case "str":
		return strModule()
	case "test":
		return testModule()
	case "tuple":
		return tupleModule()
	}
	return nil
}

type (
	machine = *eval.Machine
	table   map[string]function
)

type function struct {
	run   eval.Builtin
	arity int
	// target names what a governed function would touch. If it is nil, the first argument does.
	target func(args []value.Value) string
	// refused makes a governed function's Err. If it is nil, a refusal is a runtime error.
	refused func(why error) value.Value
}

// f0 to f4 make a function that checks the kinds of its arguments.
func f0[R value.Value](f func(machine) R) function {
	return function{run: func(m machine, _ []value.Value) value.Value { return f(m) }}
}

func f1[A, R value.Value](f func(machine, A) R) function {
	return function{arity: 1, run: func(m machine, args []value.Value) value.Value { return f(m, value.As[A](args[0])) }}
}

func f2[A, B, R value.Value](f func(machine, A, B) R) function {
	return function{arity: 2, run: func(m machine, args []value.Value) value.Value {
		return f(m, value.As[A](args[0]), value.As[B](args[1]))
	}}
}

func f3[A, B, C, R value.Value](f func(machine, A, B, C) R) function {
	return function{arity: 3, run: func(m machine, args []value.Value) value.Value {
		return f(m, value.As[A](args[0]), value.As[B](args[1]), value.As[C](args[2]))
	}}
}

func f4[A, B, C, D, R value.Value](f func(machine, A, B, C, D) R) function {
	return function{arity: 4, run: func(m machine, args []value.Value) value.Value {
		return f(m, value.As[A](args[0]), value.As[B](args[1]), value.As[C](args[2]), value.As[D](args[3]))
	}}
}

// mustFit is the most that one call may allocate. Without it a slip such as
// list.range(0, 1e15) would end in a crash of Go's, and not in an error at its place.
const mustFit = 4 << 30

// payEach pays for count things of a size that the program chose.
func payEach(m machine, count int64, steps, bytes int) {
	if m.SpendEach(count, steps, bytes); count*int64(bytes) > mustFit {
		panic(&value.Fault{Message: fmt.Sprintf("this would allocate over %d GiB at once", mustFit>>30), Limit: true})
	}
}

// payCopy pays for making n bytes of text by copying.
func payCopy(m machine, n int) {
	m.Spend(n/value.BytesPerStep, 0)
	payEach(m, int64(n), 0, 1)
}

// payScan pays for looking at each of n bytes.
func payScan(m machine, n int) { m.Spend(n/2, 0) }

// room pays for a list of n items, each of which brings extra bytes, and returns an empty slice for them.
func room(m machine, n, extra int) []value.Value {
	payEach(m, int64(n), 1+extra/value.Size, value.Size+extra)
	return make([]value.Value, 0, n)
}

// collect pays for a list as it grows.
func collect(m machine, all iter.Seq[value.Value]) *value.List {
	var items []value.Value
	for v := range all {
		if len(items) == cap(items) {
			items = append(room(m, 2*len(items)+4, 0), items...)
		}
		items = append(items, v)
	}
	return value.NewList(items...)
}

func option(v value.Value, some bool) value.Value {
	if !some {
		return value.None
	}
	return value.Some(v)
}

func failure(format string, args ...any) value.Value {
	return value.Err(lossy(fmt.Sprintf(format, args...)))
}

func done() value.Value { return value.Ok(value.Unit{}) }

// lossy keeps the promise that a Str is UTF-8.
func lossy(text string) value.Str { return value.Str(strings.ToValidUTF8(text, "\uFFFD")) }

func strField(r *value.Record, name string) string { return string(value.As[value.Str](r.Field(name))) }

func intField(r *value.Record, name string) value.Int { return value.As[value.Int](r.Field(name)) }
