package eval

import (
	"cmp"
	"math"

	"github.com/bailey-runtime/bailey/internal/lex/syntax"
	"github.com/bailey-runtime/bailey/internal/lex/value"
)

func (k *compiler) unary(u *syntax.Unary) node {
	m, operand := k.m, k.expr(u.Operand, false)
	if u.Op == syntax.Not {
		return func(frame int) value.Value {
			v := operand(frame)
			m.at = &u.Pos
			return !value.As[value.Bool](v)
		}
	}
	return func(frame int) value.Value {
		v := operand(frame)
		if f, ok := v.(value.Float); ok {
			return -f
		}
		m.at = &u.Pos
		return -value.As[value.Int](v)
	}
}

func (k *compiler) binary(b *syntax.Binary) node {
	m, left, right, onInts := k.m, k.expr(b.Left, false), k.expr(b.Right, false), intOperator(b.Op)
	return func(frame int) value.Value {
		l := left(frame)
		r := right(frame)
		if x, ok := l.(value.Int); ok {
			if y, ok := r.(value.Int); ok {
				if v := onInts(x, y); v != nil {
					return v
				}
			}
		}
		m.at = &b.Pos
		return m.operate(b.Op, l, r)
	}
}

// intOperator gives nil where there is no result.
func intOperator(op syntax.Op) func(x, y value.Int) value.Value {
	switch op {
	case syntax.Plus:
		return func(x, y value.Int) value.Value { return x + y }
	case syntax.Minus:
		return func(x, y value.Int) value.Value { return x - y }
	case syntax.Times:
		return func(x, y value.Int) value.Value { return x * y }
	case syntax.Divide:
		return func(x, y value.Int) value.Value {
			if y == 0 {
				return nil
			}
			return x / y
		}
	case syntax.Remainder:
		return func(x, y value.Int) value.Value {
			if y == 0 {
				return nil
			}
			return x % y
		}
	case syntax.Equal:
		return func(x, y value.Int) value.Value { return value.Bool(x == y) }
	case syntax.NotEqual:
		return func(x, y value.Int) value.Value { return value.Bool(x != y) }
	case syntax.Less:
		return func(x, y value.Int) value.Value { return value.Bool(x < y) }
	case syntax.AtMost:
		return func(x, y value.Int) value.Value { return value.Bool(x <= y) }
	case syntax.Greater:
		return func(x, y value.Int) value.Value { return value.Bool(x > y) }
	case syntax.AtLeast:
		return func(x, y value.Int) value.Value { return value.Bool(x >= y) }
	default:
		return func(_, _ value.Int) value.Value { return nil }
	}
}

// operate does all that intOperator does not.
func (m *Machine) operate(op syntax.Op, l, r value.Value) value.Value {
	switch op {
	case syntax.Equal, syntax.NotEqual:
		return value.Bool(value.Equal(m, l, r) == (op == syntax.Equal))
	case syntax.And:
		x, y := value.As[value.Bool](l), value.As[value.Bool](r)
		return x && y
	case syntax.Or:
		x, y := value.As[value.Bool](l), value.As[value.Bool](r)
		return x || y
	default:
	}
	var result value.Value
	switch x := l.(type) {
	case value.Int:
		if _, ok := r.(value.Int); ok {
			m.Fail("division by zero")
		}
	case value.Float:
		if y, ok := r.(value.Float); ok {
			result = m.onFloats(op, x, y)
		}
	case value.Str:
		if y, ok := r.(value.Str); ok {
			result = m.onStrs(op, x, y)
		}
	}
	if result == nil {
		m.Fail("`%s` cannot take %s and %s", op, value.Show(l, 60), value.Show(r, 60))
	}
	return result
}

func (m *Machine) onFloats(op syntax.Op, x, y value.Float) value.Value {
	switch op {
	case syntax.Plus:
		return x + y
	case syntax.Minus:
		return x - y
	case syntax.Times:
		return x * y
	case syntax.Divide:
		return x / y
	case syntax.Remainder:
		// math.Mod takes a turn for each power of two between them.
		_, high := math.Frexp(float64(x))
		_, low := math.Frexp(float64(y))
		m.Spend(max(high-low, 0), 0)
		return value.Float(math.Mod(float64(x), float64(y)))
	default:
		return order(op, x, y)
	}
}

func (m *Machine) onStrs(op syntax.Op, x, y value.Str) value.Value {
	if op == syntax.Plus {
		m.Spend(2+(len(x)+len(y))/value.BytesPerStep, value.Size+len(x)+len(y))
		return x + y
	}
	m.Spend(min(len(x), len(y))/value.BytesPerStep, 0)
	return order(op, x, y)
}

// order is false of a NaN, whatever op is.
func order[T cmp.Ordered](op syntax.Op, x, y T) value.Value {
	switch op {
	case syntax.Less:
		return value.Bool(x < y)
	case syntax.AtMost:
		return value.Bool(x <= y)
	case syntax.Greater:
		return value.Bool(x > y)
	case syntax.AtLeast:
		return value.Bool(x >= y)
	default:
		return nil
	}
}
