package eval

import (
	"github.com/bailey-runtime/bailey/internal/lex/syntax"
	"github.com/bailey-runtime/bailey/internal/lex/value"
)

func (k *compiler) call(c *syntax.Call, tail bool) node {
	m, at, levels := k.m, &c.Pos, k.nesting-1+callLevels
	callee, args := k.expr(c.Callee, false), k.exprs(c.Args)
	// A call of the library ends by itself, so its caller may as well stay in the trace.
	if name, named := c.Callee.(*syntax.Name); named && name.Std != "" {
		tail = false
	}
	return func(frame int) value.Value {
		callee, start := callee(frame), m.top
		m.reserve(start + len(args))
		for _, arg := range args {
			// The stack can move while arg runs.
			v := arg(frame)
			m.stack[m.top] = v
			m.top++
		}
		m.at = at
		f, ok := callee.(*value.Func)
		if !ok {
			value.Unexpected("a function", callee)
		}
		if !tail {
			return m.invoke(f, start, levels)
		}
		m.next, m.top = f, frame+copy(m.stack[frame:], m.stack[start:m.top])
		return nil
	}
}

func (k *compiler) block(b *syntax.Block, tail bool) node {
	if len(b.Steps) == 0 {
		k.nesting--
		defer func() { k.nesting++ }()
		return k.expr(b.Result, tail)
	}
	type step struct {
		value node
		slot  int
	}
	m, free, steps := k.m, k.free, make([]step, len(b.Steps))
	for i, s := range b.Steps {
		if steps[i] = (step{k.expr(s.Value, false), -1}); s.Binding != nil {
			steps[i].slot = k.bind(s.Binding)
		}
	}
	result := k.expr(b.Result, tail)
	k.free = free
	return func(frame int) value.Value {
		for _, s := range steps {
			if v := s.value(frame); s.slot >= 0 {
				m.stack[frame+s.slot] = v
			}
		}
		return result(frame)
	}
}

// leaving is the panic of a ? that met an Err, which spares every other node a test for it.
type leaving struct{}

func (k *compiler) try(t *syntax.Try) node {
	m, operand, unwinding := k.m, k.expr(t.Operand, false), 40+8*k.nesting
	k.tries = true
	return func(frame int) value.Value {
		v := operand(frame)
		m.at = &t.Pos
		payload, ok := value.AsResult(v)
		if !ok {
			m.Spend(unwinding, 0)
			m.returning = v
			panic(leaving{})
		}
		return payload
	}
}

// catching is the body of a function that has a ?. No call is unfinished between the two.
func (m *Machine) catching(body node) node {
	return func(frame int) (result value.Value) {
		defer func() {
			if m.returning != nil {
				_ = recover()
				result, m.returning = m.returning, nil
			}
		}()
		return body(frame)
	}
}
