// Package eval runs a checked Lex program. Each function is compiled to Go
// closures when it is first called, and keeps its variables in slots of one stack.
//
// The package has no effect of its own: all of them are in the Library that it is given.
package eval

import (
	"fmt"
	"math"

	"github.com/bailey-runtime/bailey/internal/lex/check"
	"github.com/bailey-runtime/bailey/internal/lex/syntax"
	"github.com/bailey-runtime/bailey/internal/lex/value"
)

// The rules of this package, besides syntax.RuleLimit.
const (
	RuleRuntime    syntax.Rule = "runtime-error"
	RuleMissing    syntax.Rule = "missing-function"
	RuleRefinement syntax.Rule = "refinement-violation"
	RuleExample    syntax.Rule = "example-mismatch"
	RuleArgument   syntax.Rule = "argument-mismatch"
	// RuleInternal is a bug in Bailey, and not in the program.
	RuleInternal syntax.Rule = "internal-error"
)

// Builtin is a function of the library. args has its arity, and is part of the
// machine's stack: the slice must be neither changed nor kept.
type Builtin func(m *Machine, args []value.Value) value.Value

// Library finds a Builtin by a name such as "list.map". It returns nil for one that it lacks.
type Library = func(std string) Builtin

// MaxDepth is how many levels of unfinished work there may be. A call that is
// not a tail call takes two, and one for each expression that it is inside.
// A level is at most about 140 bytes, so Go's stack stops doubling at 64 MiB.
const MaxDepth = 450_000

// Limits bound all that one Machine does.
type Limits struct {
	// Steps counts about one for each expression. Zero is no limit.
	Steps int
	// Bytes counts all that is allocated, whether or not it is still in use. Zero is no limit.
	Bytes int
	// Depth is MaxDepth if it is zero or more than that.
	Depth int
}

// Machine runs one program, on one goroutine.
type Machine struct {
	program *check.Program
	library Library
	limits  Limits
	// steps, bytes and depth are what is left.
	steps, bytes, depth int

	funcs    map[*syntax.Func]*value.Func
	builtins map[string]builtin
	codes    int

	// stack holds each unfinished call's arguments, its function and its variables, below top.
	stack []value.Value
	top   int
	calls []call
	// at is the place to blame for a Fault.
	at *syntax.Pos
	// next is the function of the tail call that is being made.
	next *value.Func
	// returning is the Err of the ? that is leaving its function.
	returning value.Value
}

// New compiles nothing yet. The program must have no errors.
func New(p *check.Program, library Library, limits Limits) *Machine {
	m := &Machine{program: p, library: library, funcs: map[*syntax.Func]*value.Func{}, builtins: map[string]builtin{}}
	m.allow(limits)
	return m
}

func (m *Machine) allow(limits Limits) {
	if limits.Depth <= 0 || limits.Depth > MaxDepth {
		limits.Depth = MaxDepth
	}
	m.limits, m.steps, m.bytes = limits, limits.Steps, limits.Bytes
	if limits.Steps == 0 {
		m.steps = math.MaxInt
	}
	if limits.Bytes == 0 {
		m.bytes = math.MaxInt
	}
}

// Call runs fn to its end. An error's Hint has the calls that led to it. A Builtin must use Apply instead.
func (m *Machine) Call(fn *syntax.Func, args []value.Value) (result value.Value, err *syntax.Error) {
	err = m.guard(&fn.Pos, func() { result = m.Apply(m.function(fn), args...) })
	if err != nil {
		if err.Hint != "" {
			err.Hint += "; "
		}
		err.Hint += m.trace()
	}
	return result, err
}

// JSON writes what fn returned, which can be too deep or too large.
func (m *Machine) JSON(fn *syntax.Func, v value.Value) (text string, err *syntax.Error) {
	err = m.guard(&fn.Pos, func() { text = value.ToJSON(m, v) })
	return text, err
}

// guard runs work from an empty stack. After an error, m.calls is as it was then.
func (m *Machine) guard(at *syntax.Pos, work func()) (err *syntax.Error) {
	m.at, m.top, m.calls, m.depth, m.returning = at, 0, m.calls[:0], m.limits.Depth, nil
	defer func() {
		switch thrown := recover().(type) {
		case nil:
		case *syntax.Error:
			err = thrown
		case *value.Fault:
			if err = m.at.Errorf(RuleRuntime, "%s", thrown.Message); thrown.Limit {
				err.Rule = syntax.RuleLimit
			}
		default:
			err = m.at.Errorf(RuleInternal, "the interpreter failed: %.200s", fmt.Sprint(thrown)).Fix("report this as a bug in Bailey")
		}
		// The stack would keep this work's values alive through the next.
		m.stack = nil
	}()
	work()
	return nil
}

// Fail ends the program with a runtime error at the running Builtin's call. It does not return.
func (m *Machine) Fail(format string, args ...any) { value.Fail(format, args...) }

// Spend implements value.Meter. A negative amount is taken for an overflow, and refused.
func (m *Machine) Spend(steps, bytes int) {
	if uint(steps) > uint(m.steps) || uint(bytes) > uint(m.bytes) {
		m.exhausted(steps)
	}
	m.steps -= steps
	m.bytes -= bytes
}

// SpendEach is Spend for each of count things, where count may be any number that a program chose.
func (m *Machine) SpendEach(count int64, steps, bytes int) {
	times := func(each int) int {
		if count < 0 || each > 0 && count > int64(math.MaxInt/each) {
			return -1
		}
		return int(count) * each
	}
	m.Spend(times(steps), times(bytes))
}

func (m *Machine) exhausted(steps int) {
	message := "this needs more memory or time than there can be"
	switch tooLong := uint(steps) > uint(m.steps); {
	case tooLong && m.limits.Steps != 0:
		message = fmt.Sprintf("this takes over %d steps", m.limits.Steps)
	case !tooLong && m.limits.Bytes != 0:
		message = fmt.Sprintf("this allocates over %d bytes", m.limits.Bytes)
	}
	panic(&value.Fault{Message: message, Limit: true})
}

// Bounded says whether steps are limited.
func (m *Machine) Bounded() bool { return m.limits.Steps != 0 }

// Shape is what the running Builtin must yield if it is a decoder, and otherwise nil.
func (m *Machine) Shape() *check.Shape { return m.calls[len(m.calls)-1].code.shape }

// Native makes a function value. It equals another of the same name that captured equal values.
func Native(name string, arity int, run Builtin, captured ...value.Value) value.Value {
	return &value.Func{Code: libraryCode(name, builtin{run, arity}, nil), Captured: captured}
}
