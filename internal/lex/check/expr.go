package check

import (
	"fmt"
	"slices"

	"github.com/bailey-runtime/bailey/internal/lex/syntax"
)

var literalTypes = [...]*typ{
	syntax.Unit: unitType, syntax.Int: intType, syntax.Float: floatType, syntax.Bool: boolType, syntax.Str: strType, syntax.Bytes: bytesType,
}

// expr infers a type, and may replace *e with what its names resolve to.
func (b *body) expr(e *syntax.Expr) *typ {
	b.at = (*e).Position()
	t := b.infer(e)
	// No value has the type Never, so what has it is never reached, and can stand anywhere. The reverse would be a cast.
	if t.actual() == neverType {
		return fresh()
	}
	return t
}

func (b *body) infer(e *syntax.Expr) *typ {
	switch x := (*e).(type) {
	case *syntax.Literal:
		return literalTypes[x.Kind]
	case *syntax.Name:
		return b.name(e, x)
	case *syntax.Field:
		if t := b.member(e, x); t != nil {
			return t
		}
		return b.fieldOf(x, b.expr(&x.Of), x.Name)
	case *syntax.Call:
		return b.call(x)
	case *syntax.Construct:
		return b.construct(x)
	case *syntax.Unary:
		return b.unary(x)
	case *syntax.Binary:
		return b.binary(x)
	case *syntax.Try:
		return b.try(x)
	case *syntax.Tuple:
		return build(typ{kind: tuple, args: b.exprs(x.Items)})
	case *syntax.List:
		item := fresh()
		for i := range x.Items {
			b.fit(x.Items[i], b.expr(&x.Items[i]), item, "this item")
		}
		return build(typ{def: listDef, args: []*typ{item.actual()}})
	case *syntax.Record:
		return b.recordValue(x)
	case *syntax.Block:
		return b.block(x)
	case *syntax.Match:
		return b.match(x)
	default:
		l := x.(*syntax.Lambda)
		t := b.lambdaType(l)
		if l.Row.Tail != "" && t.row.tail == nil {
			b.report(l.Row.Errorf(RuleRowMismatch, "the tail `%s` is not declared", clip(l.Row.Tail)).Fix("add it to the function's type parameters"))
		}
		b.lambda(l, t, "its lambda")
		return t
	}
}

func (b *body) exprs(items []syntax.Expr) []*typ {
	types := make([]*typ, len(items))
	for i := range items {
		types[i] = b.expr(&items[i]).actual()
	}
	return types
}

func (b *body) fieldOf(at syntax.Node, of *typ, name string) *typ {
	switch t := b.underlying(of); {
	case t.kind == record && t.field(name) != nil:
		return t.field(name)
	case t.kind == record:
		b.report(at.Position().Errorf(RuleUnknownField, "`%s` has no field `%s`", of, clip(name)).Fix("%s", b.nearest(name, slices.Clone(t.names))))
	case t.kind == unknown:
		b.report(at.Position().Errorf(RuleTypeMismatch, "the type of this record is not known yet, so it has no field `%s`", clip(name)).
			Fix("annotate it first, as in let r :: Result[Config, Str] := json.parse(text)"))
	case t.kind != broken:
		b.report(at.Position().Errorf(RuleTypeMismatch, "`%s` is not a record, so it has no field `%s`", of, clip(name)))
	}
	return brokenType
}

func (b *body) recordValue(x *syntax.Record) *typ {
	t := typ{kind: record}
	for i := range x.Fields {
		field := &x.Fields[i]
		value := b.expr(&field.Value).actual()
		if i > 0 && x.Fields[i-1].Name == field.Name {
			b.report(field.Errorf(RuleDuplicateField, "the field `%s` is given twice", clip(field.Name)).Fix("keep one"))
			continue
		}
		t.names, t.args = append(t.names, field.Name), append(t.args, value)
	}
	return build(t)
}

func (b *body) block(x *syntax.Block) *typ {
	defer b.unbindTo(len(b.trail))
	for i := range x.Steps {
		step := &x.Steps[i]
		t := b.expr(&step.Value)
		if step.Type != nil {
			b.fit(step.Value, t, b.resolve(step.Type), "this value")
		}
		if step.Binding != nil {
			b.bindLocal(step.Binding, t)
		}
	}
	return b.expr(&x.Result)
}

func arguments(n int) string {
	if n == 1 {
		return "1 argument"
	}
	return fmt.Sprint(n, " arguments")
}

func (b *body) pass(args []syntax.Expr, params []*typ, role string) {
	for i := range args {
		got := b.expr(&args[i])
		b.fit(args[i], got, params[i], role)
	}
}

func (b *body) call(x *syntax.Call) *typ {
	callee := b.expr(&x.Callee).actual()
	if callee.kind == unknown {
		callee.link = build(typ{kind: function, args: b.unknowns(len(x.Args) + 1), row: row{tail: &tail{}}})
		callee = callee.link
	}
	n, _ := x.Callee.(*syntax.Name)
	if n != nil && n.Std != "" {
		b.uses.Calls = append(b.uses.Calls, x)
	}
	switch {
	case callee.kind == function && len(callee.params()) == len(x.Args):
		b.pass(x.Args, callee.params(), "this argument")
		b.perform(x.Pos, callee.row)
		if n != nil && n.Func != nil {
			b.claim(n.Func, x.Args)
		}
		return callee.result()
	case callee.kind == function:
		b.report(x.Errorf(RuleArity, "this call has %s, and its function takes %d", arguments(len(x.Args)), len(callee.params())).Fix("its type is `%s`", callee))
	case callee.kind != broken:
		b.report(x.Errorf(RuleTypeMismatch, "`%s` is not a function", callee))
	}
	b.exprs(x.Args)
	return brokenType
}

func (b *body) claim(fn *syntax.Func, args []syntax.Expr) {
	for i, arg := range args {
		value := arg
		if negated, ok := arg.(*syntax.Unary); ok && negated.Op == syntax.Minus {
			value = negated.Operand
		}
		_, literal := value.(*syntax.Literal)
		if _, refined := fn.Params[i].Type.(*syntax.Refined); literal && refined {
			b.program.Claims = append(b.program.Claims, Claim{fn, i, arg})
		}
	}
}

// variant returns a constructor, its union and the types of its arguments, all for one use. It is nil after an error.
func (b *body) variant(at syntax.Pos, name string) (v *variant, union *typ, args []*typ) {
	if v = b.variants[name]; v == nil {
		v = b.library.variants[name]
	}
	if v == nil {
		b.report(at.Errorf(RuleUnknownVariant, "there is no constructor `%s`", clip(name)).Fix("a name that begins with a capital is a constructor's"))
		return nil, nil, nil
	}
	union = build(typ{def: v.of, args: b.unknowns(len(v.of.params))})
	return v, union, b.payload(v, union)
}

func (c *checker) payload(v *variant, union *typ) []*typ {
	if len(v.of.params) == 0 {
		return v.args
	}
	args := make([]*typ, len(v.args))
	for i, arg := range v.args {
		args[i] = c.substitute(arg, &substitution{params: v.of.params, args: union.args})
	}
	return args
}

func (b *body) construct(x *syntax.Construct) *typ {
	v, union, params := b.variant(x.Pos, x.Name)
	if v != nil && len(params) == len(x.Args) {
		b.pass(x.Args, params, "this argument")
		return union
	}
	if v != nil {
		b.report(x.Errorf(RuleArity, "`%s` takes %s, and has %d here", clip(x.Name), arguments(len(params)), len(x.Args)).
			Fix("a constructor is not a function value, and takes all its arguments at once"))
	}
	b.exprs(x.Args)
	return brokenType
}

func (b *body) try(x *syntax.Try) *typ {
	result := func(value, failure *typ) *typ {
		return build(typ{def: b.library.types["Result"], args: []*typ{value, failure}})
	}
	b.fuel -= 5 * nodeFuel
	value, failure := fresh(), fresh()
	b.fit(x, b.expr(&x.Operand), result(value, failure), "the value before ?")
	if b.frame.result == nil {
		b.report(x.Errorf(RuleTypeMismatch, "? has no function to return from in %s", b.frame.what).Fix("use match"))
	} else {
		b.fit(x, result(fresh(), failure), b.frame.result, "what ? returns")
	}
	return value
}
