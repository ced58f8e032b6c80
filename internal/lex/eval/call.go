package eval

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/bailey-runtime/bailey/internal/lex/check"
	"github.com/bailey-runtime/bailey/internal/lex/syntax"
	"github.com/bailey-runtime/bailey/internal/lex/value"
)

// node evaluates one expression in the frame that begins at a place in the
// stack. In tail position it may instead set up a tail call, and return nil.
type node func(frame int) value.Value

// cost is what a function, or an arm, spends whichever way it goes.
type cost struct{ steps, bytes int }

// The levels of depth that Go's own frames take, besides those of expressions.
const (
	callLevels     = 2
	callbackLevels = 6
	compileLevels  = 4
)

type builtin struct {
	run   Builtin
	arity int
}

// code is a function of the library, if it has no lambda.
type code struct {
	name, identity string
	builtin
	shape *check.Shape

	lambda *syntax.Lambda
	// body is nil until it is compiled.
	body  node
	slots int
	cost  cost
	// refinements are those of a top-level function's parameters.
	refinements []refinement
}

type refinement struct {
	param int
	holds *value.Func
}

type call struct {
	code *code
	at   *syntax.Pos
}

// Identity implements value.Code.
func (c *code) Identity() string { return c.identity }

func (m *Machine) newCode(name string, l *syntax.Lambda) *code {
	m.codes++
	return &code{name: name, identity: strconv.Itoa(m.codes), lambda: l, builtin: builtin{arity: len(l.Params)}}
}

func libraryCode(name string, b builtin, shape *check.Shape) *code {
	return &code{name: name, identity: name, builtin: b, shape: shape}
}

func (m *Machine) function(fn *syntax.Func) *value.Func {
	f := m.funcs[fn]
	if f == nil {
		c := m.newCode(fn.Name, &fn.Lambda)
		for i, p := range fn.Params {
			if refined, ok := p.Type.(*syntax.Refined); ok {
				test := &syntax.Lambda{Pos: refined.Pos, Params: []syntax.Param{{Binding: refined.Value}}, Body: refined.Predicate}
				c.refinements = append(c.refinements, refinement{i, &value.Func{Code: m.newCode("", test)}})
			}
		}
		f = &value.Func{Code: c}
		m.funcs[fn] = f
	}
	return f
}

// Apply calls a function value from a Builtin.
func (m *Machine) Apply(f value.Value, args ...value.Value) value.Value {
	frame, at := m.top, m.at
	m.reserve(frame + len(args))
	m.top += copy(m.stack[frame:], args)
	result := m.invoke(value.As[*value.Func](f), frame, callbackLevels)
	m.at = at
	return result
}

func (m *Machine) reserve(size int) {
	if size > len(m.stack) {
		m.grow(size)
	}
}

func (m *Machine) grow(size int) {
	size = max(2*size, 32)
	m.Spend(0, size*value.Size)
	grown := make([]value.Value, size)
	copy(grown, m.stack)
	m.stack = grown
}

// invoke calls f on the arguments from frame to m.top, and takes them off the stack. m.at is the call.
func (m *Machine) invoke(f *value.Func, frame, levels int) value.Value {
	if m.depth -= levels; m.depth < 0 {
		m.tooDeep()
	}
	place := len(m.calls)
	m.calls = append(m.calls, call{})
	var result value.Value
	for ; result == nil; f = m.next {
		c := f.Code.(*code)
		m.calls[place] = call{c, m.at}
		if c.body == nil && c.run == nil || m.top-frame != c.arity {
			m.prepare(c, m.top-frame)
		}
		if c.run != nil {
			m.Spend(4, value.Overhead)
			if result = c.run(m, m.stack[frame:m.top:m.top]); result == nil {
				panic(c.name + " returned no value")
			}
			break
		}
		m.Spend(c.cost.steps, c.cost.bytes)
		m.top = frame + c.slots
		m.reserve(m.top)
		m.stack[frame+c.arity] = f
		for _, r := range c.refinements {
			m.require(c, r, m.stack[frame+r.param])
		}
		result = c.body(frame)
	}
	m.top, m.calls, m.depth = frame, m.calls[:place], m.depth+levels
	return result
}

func (m *Machine) tooDeep() {
	panic(m.at.Errorf(syntax.RuleLimit, "calls and expressions are nested over %d levels deep, after %d calls", m.limits.Depth, len(m.calls)).
		Fix("make the call the last thing that its function does, or use list.fold"))
}

// prepare compiles a function, or finds it in the library, and checks how many arguments it is given.
func (m *Machine) prepare(c *code, given int) {
	switch {
	case c.lambda == nil && c.run == nil:
		c.builtin = m.find(c.name)
	case c.lambda != nil && c.body == nil:
		m.compile(c, nil)
	}
	if given != c.arity {
		m.Fail("%s takes %d argument(s), and was given %d", c.title(), c.arity, given)
	}
}

func (m *Machine) find(std string) builtin {
	b, known := m.builtins[std]
	if !known {
		signature, _ := check.Describe(std)
		b = builtin{m.library(std), signature.Arity}
		m.builtins[std] = b
	}
	if b.run == nil {
		panic(m.at.Errorf(RuleMissing, "this interpreter has no `%s`", std))
	}
	return b
}

func (m *Machine) require(c *code, r refinement, v value.Value) {
	if !value.As[value.Bool](m.Apply(r.holds, v)) {
		panic(m.at.Errorf(RuleRefinement, "%s does not meet the refinement of the parameter `%.60s` of %s",
			value.Show(v, 60), c.lambda.Params[r.param].Name, c.title()))
	}
}

func (c *code) title() string {
	if c.name == "" {
		return "a lambda"
	}
	return fmt.Sprintf("`%.60s`", c.name)
}

// trace names the innermost calls. A function that made a tail call is no longer among them.
func (m *Machine) trace() string {
	const most = 6
	var parts []string
	end := len(m.calls)
	for end > 0 && len(parts) < most {
		last, start := m.calls[end-1], end-1
		for start > 0 && m.calls[start-1] == last {
			start--
		}
		part := "in " + last.code.title()
		// The first call is from outside, unless a tail call has taken its place.
		if l := last.code.lambda; l == nil || last.at != &l.Pos {
			part += " called at " + last.at.String()
		}
		if end-start > 1 {
			part += fmt.Sprintf(" (%d times)", end-start)
		}
		parts, end = append(parts, part), start
	}
	if end > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", end))
	}
	return strings.Join(parts, ", ")
}
