package check

import (
	"slices"

	"github.com/bailey-runtime/bailey/internal/lex/syntax"
)

// body checks the expressions of one top-level function.
type body struct {
	typeScope
	uses   *Uses
	locals map[string]*local
	// trail lists the locals in the order that they were bound, to be undone.
	trail []*local
	frame *frame
	// later holds what can be judged only when all of the function's types are known.
	later []func()
}

type local struct {
	binding *syntax.Binding
	typ     *typ
	hidden  *local
	// place is its index in the trail.
	place int
}

// frame is the innermost function, lambda, example or refinement.
type frame struct {
	// what names it in a message.
	what string
	// pure says that it may have no effect, and cannot declare any.
	pure   bool
	row    row
	result *typ
}

func (c *checker) function(m *module, fn *syntax.Func) {
	s := c.schemes[fn]
	b := &body{typeScope: typeScope{checker: c, module: m, params: s.params, tails: s.tails}, uses: &Uses{}, locals: map[string]*local{}}
	c.program.Uses[fn] = b.uses
	for i, p := range fn.Params {
		if refined, ok := p.Type.(*syntax.Refined); ok {
			b.frame = &frame{what: "a refinement", pure: true}
			b.bindLocal(refined.Value, s.typ.args[i])
			b.fit(refined.Predicate, b.expr(&refined.Predicate), boolType, "a refinement")
			b.unbindTo(0)
		}
	}
	b.lambda(&fn.Lambda, s.typ, "`"+clip(fn.Name)+"`")
	// Examples are run only by the checker, and are pure, so what they name is no use.
	b.uses = &Uses{}
	b.examples(fn, s)
	for _, judge := range b.later {
		judge()
	}
}

func (b *body) lambda(l *syntax.Lambda, t *typ, what string) {
	outer, mark := b.frame, len(b.trail)
	b.frame = &frame{what: what, row: t.row, result: t.result()}
	if len(l.Row.Effects) > 0 {
		b.uses.Rows = append(b.uses.Rows, l.Row)
	}
	for i, p := range l.Params {
		b.bindOnce(p.Binding, t.args[i], mark)
	}
	got := b.expr(&l.Body)
	b.fit(last(l.Body), got, t.result(), "the result of "+what)
	b.unbindTo(mark)
	b.frame = outer
}

// last is the expression that gives a block its value.
func last(e syntax.Expr) syntax.Expr {
	if block, ok := e.(*syntax.Block); ok {
		return last(block.Result)
	}
	return e
}

func (b *body) examples(fn *syntax.Func, s *scheme) {
	if len(fn.Examples) > 0 && len(s.typ.row.effects) > 0 {
		b.report(fn.Examples[0].Errorf(RuleEffectfulExamples, "`%s` has examples, but also the effects %s", clip(fn.Name), s.typ.row).
			Fix("move the examples to a pure function"))
		return
	}
	b.frame = &frame{what: "an example", pure: true}
	for i := range fn.Examples {
		example := &fn.Examples[i]
		t, _ := b.instantiate(s)
		if len(example.Args) != len(t.params()) {
			b.report(example.Errorf(RuleExampleArity, "this example has %s, and `%s` takes %d", arguments(len(example.Args)), clip(fn.Name), len(t.params())))
			continue
		}
		b.pass(example.Args, t.params(), "an argument of an example")
		b.perform(example.Pos, t.row)
		b.fit(example.Want, b.expr(&example.Want), t.result(), "the result of an example")
	}
}

func (b *body) bindLocal(binding *syntax.Binding, t *typ) {
	l := &local{binding, t, b.locals[binding.Name], len(b.trail)}
	b.locals[binding.Name], b.trail = l, append(b.trail, l)
}

// bindOnce is bindLocal for a name that must differ from all those since mark.
func (b *body) bindOnce(binding *syntax.Binding, t *typ, mark int) {
	if earlier := b.locals[binding.Name]; earlier != nil && earlier.place >= mark && binding.Name != "_" {
		b.duplicate(binding.Pos, "name", binding.Name)
	}
	b.bindLocal(binding, t)
}

func (b *body) unbindTo(mark int) {
	for _, l := range slices.Backward(b.trail[mark:]) {
		b.locals[l.binding.Name] = l.hidden
	}
	b.trail = b.trail[:mark]
}

// perform notes a call. Its row may still grow, so it is held against the frame's at the end.
func (b *body) perform(at syntax.Pos, called row) {
	if len(called.effects) == 0 && called.tail == nil {
		return
	}
	f := b.frame
	b.later = append(b.later, func() {
		b.at, called = at, called.actual()
		for _, e := range called.effects {
			if b.spend(0); !f.row.has(e) && !f.row.has(effect{name: e.name}) {
				b.undeclared(at, f, "the effect `"+clip(e.String())+"`", row{normal(append(slices.Clone(f.row.effects), e)), f.row.tail})
			}
		}
		// A tail that nothing has bound stands for no effect.
		if t := called.tail; t != nil && t.name != "" && t != f.row.tail {
			b.undeclared(at, f, "the effects of the tail `"+clip(t.name)+"`", row{f.row.effects, t})
		}
	})
}

func (b *body) undeclared(at syntax.Pos, f *frame, what string, needed row) {
	if f.pure {
		b.report(at.Errorf(RuleEffectNotDeclared, "this call has %s, and %s must be pure", what, f.what))
		return
	}
	b.report(at.Errorf(RuleEffectNotDeclared, "this call has %s, which %s does not declare", what, f.what).Fix("declare it: -> %s %s", needed, f.result))
}
