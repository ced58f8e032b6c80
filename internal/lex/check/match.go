package check

import "github.com/bailey-runtime/bailey/internal/lex/syntax"

func (b *body) match(x *syntax.Match) *typ {
	subject, result, sound := b.expr(&x.Subject), fresh(), true
	for i := range x.Arms {
		arm, mark, before := &x.Arms[i], len(b.trail), len(b.errors)
		if sound {
			b.pattern(arm.Pattern, subject, mark)
		} else {
			// One mistake about the subject need not be told for each arm.
			b.pattern(arm.Pattern, brokenType, mark)
		}
		sound = sound && len(b.errors) == before
		got := b.expr(&arm.Body)
		b.fit(last(arm.Body), got, result, "this branch")
		b.unbindTo(mark)
	}
	if b.at = x.Pos; sound {
		if missing := b.uncovered(x.Arms); missing != "" {
			b.report(x.Errorf(RuleNotExhaustive, "this match has no arm for `%s`", clip(missing)).Fix("add that arm, or one for _"))
		}
	}
	return result
}

func (b *body) pattern(p syntax.Pattern, subject *typ, mark int) {
	switch p := p.(type) {
	case *syntax.Binding:
		b.bindOnce(p, subject, mark)
	case *syntax.Literal:
		b.fit(p, subject, literalTypes[p.Kind], "the value that is tested")
	case *syntax.VariantPattern:
		b.variantPattern(p, subject, mark)
	case *syntax.TuplePattern:
		items := build(typ{kind: tuple, args: b.unknowns(len(p.Items))})
		b.at = p.Pos
		if why := b.unify(subject, items, false, 0); why != "" || subject.actual().kind == broken {
			b.explain(why, subject, items, "the value that is tested")
			items.args = nil
		}
		b.patterns(p.Items, items.args, mark)
	case *syntax.RecordPattern:
		if under := b.underlying(subject); len(p.Fields) == 0 && under.kind != record && under.kind != broken {
			b.report(p.Errorf(RuleTypeMismatch, "`%s` is not a record", subject))
		}
		for i, field := range p.Fields {
			if i > 0 && p.Fields[i-1].Name == field.Name {
				b.report(field.Errorf(RuleDuplicateField, "the field `%s` is matched twice", clip(field.Name)).Fix("keep one"))
			}
			b.pattern(field.Value, b.fieldOf(field, subject, field.Name), mark)
		}
	}
}

// patterns takes no types after an error.
func (b *body) patterns(patterns []syntax.Pattern, types []*typ, mark int) {
	for i, p := range patterns {
		if types == nil {
			b.pattern(p, brokenType, mark)
		} else {
			b.pattern(p, types[i], mark)
		}
	}
}

func (b *body) variantPattern(p *syntax.VariantPattern, subject *typ, mark int) {
	v, union, args := b.variant(p.Pos, p.Name)
	if v != nil {
		b.fit(p, subject, union, "the value that is tested")
	}
	switch {
	case v == nil, subject.actual().kind == broken:
		args = nil
	case len(p.Args) == 1 && len(args) > 1:
		p.Whole, args = true, []*typ{build(typ{kind: tuple, args: args})}
	case len(p.Args) != len(args):
		b.report(p.Errorf(RuleArity, "`%s` has %s, and this pattern has %d", clip(p.Name), arguments(len(args)), len(p.Args)).Fix("write _ for one that is not needed"))
		args = nil
	}
	b.patterns(p.Args, args, mark)
}
