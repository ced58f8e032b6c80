package eval

import (
	"github.com/bailey-runtime/bailey/internal/lex/syntax"
	"github.com/bailey-runtime/bailey/internal/lex/value"
)

// pattern tests a value, and binds its parts.
type pattern func(v value.Value, frame int) bool

type arm struct {
	fits pattern
	body node
	// cost includes that of the patterns before it.
	cost cost
}

func (k *compiler) match(x *syntax.Match, tail bool) node {
	m, subject, arms := k.m, k.expr(x.Subject, false), make([]arm, len(x.Arms))
	outer, free, tested := k.cost, k.free, cost{}
	for i, written := range x.Arms {
		k.cost = tested
		fits := k.pattern(written.Pattern)
		tested = k.cost
		body := k.expr(written.Body, tail)
		arms[i], k.free = arm{fits, body, k.cost}, free
	}
	k.cost = outer
	return func(frame int) value.Value {
		v := subject(frame)
		for i := range arms {
			if a := &arms[i]; a.fits(v, frame) {
				m.Spend(a.cost.steps, a.cost.bytes)
				return a.body(frame)
			}
		}
		m.noArm(x, v, tested)
		return nil
	}
}

func (m *Machine) noArm(x *syntax.Match, v value.Value, tested cost) {
	m.at = &x.Pos
	m.Spend(tested.steps, tested.bytes)
	m.Fail("no branch here takes %s", value.Show(v, 60))
}

func (k *compiler) pattern(p syntax.Pattern) pattern {
	m := k.m
	m.Spend(4, 2*value.Overhead)
	k.cost.steps++
	switch p := p.(type) {
	case *syntax.Binding:
		if p.Name == "_" {
			return func(value.Value, int) bool { return true }
		}
		slot := k.bind(p)
		return func(v value.Value, frame int) bool {
			m.stack[frame+slot] = v
			return true
		}
	case *syntax.Literal:
		return k.literalPattern(p)
	case *syntax.VariantPattern:
		return k.variantPattern(p)
	case *syntax.TuplePattern:
		items := k.patterns(p.Items)
		return func(v value.Value, frame int) bool {
			t, ok := v.(value.Tuple)
			return ok && allFit(items, t, frame)
		}
	default:
		return k.recordPattern(p.(*syntax.RecordPattern))
	}
}

func (k *compiler) literalPattern(p *syntax.Literal) pattern {
	k.cost.steps += len(p.Text) / value.BytesPerStep
	switch want := literal(p).(type) {
	case value.Bool:
		return is(want)
	case value.Int:
		return is(want)
	case value.Str:
		return is(want)
	default:
		return func(v value.Value, _ int) bool { return v == want }
	}
}

// is compares faster than two interfaces do.
func is[T comparable](want T) pattern {
	return func(v value.Value, _ int) bool {
		got, ok := v.(T)
		return ok && got == want
	}
}

func (k *compiler) variantPattern(p *syntax.VariantPattern) pattern {
	k.cost.steps += len(p.Name) / value.BytesPerStep
	name, args := p.Name, k.patterns(p.Args)
	if p.Whole {
		k.allocates(0)
		return func(v value.Value, frame int) bool {
			x, ok := v.(*value.Variant)
			return ok && x.Name == name && args[0](value.Tuple(x.Args), frame)
		}
	}
	return func(v value.Value, frame int) bool {
		x, ok := v.(*value.Variant)
		return ok && x.Name == name && allFit(args, x.Args, frame)
	}
}

func (k *compiler) recordPattern(p *syntax.RecordPattern) pattern {
	fields := make([]pattern, len(p.Fields))
	for i := range p.Fields {
		field := &p.Fields[i]
		read, fits := k.field(&field.Pos, field.Name), k.pattern(field.Value)
		fields[i] = func(v value.Value, frame int) bool { return fits(read(v), frame) }
	}
	return func(v value.Value, frame int) bool {
		for _, fits := range fields {
			if !fits(v, frame) {
				return false
			}
		}
		return true
	}
}

func (k *compiler) patterns(written []syntax.Pattern) []pattern {
	patterns := make([]pattern, len(written))
	for i, p := range written {
		patterns[i] = k.pattern(p)
	}
	return patterns
}

func allFit(patterns []pattern, values []value.Value, frame int) bool {
	if len(patterns) != len(values) {
		return false
	}
	for i, fits := range patterns {
		if !fits(values[i], frame) {
			return false
		}
	}
	return true
}
