package check

import (
	"slices"

	"github.com/bailey-runtime/bailey/internal/lex/syntax"
)

var (
	numbers = []*typ{intType, floatType}
	ordered = []*typ{intType, floatType, strType}
)

func (b *body) unary(x *syntax.Unary) *typ {
	t := b.expr(&x.Operand)
	if x.Op == syntax.Not {
		b.fit(x.Operand, t, boolType, "the operand of `not`")
		return boolType
	}
	return b.operand(x.Pos, x.Op, t, numbers)
}

func (b *body) binary(x *syntax.Binary) *typ {
	left, right := b.expr(&x.Left), b.expr(&x.Right)
	if x.Op == syntax.And || x.Op == syntax.Or {
		b.fit(x.Left, left, boolType, "this operand")
		b.fit(x.Right, right, boolType, "this operand")
		return boolType
	}
	// An alias does not unfold here, which is what keeps an Id from being added to an Int.
	b.at = x.Pos
	if why := b.unify(right, left, false, 0); why != "" {
		b.explain(why, right, left, "the right side of `"+string(x.Op)+"`")
		left = brokenType
	}
	switch x.Op {
	case syntax.Equal, syntax.NotEqual:
		return boolType
	case syntax.Less, syntax.AtMost, syntax.Greater, syntax.AtLeast:
		b.operand(x.Pos, x.Op, left, ordered)
		return boolType
	case syntax.Plus:
		return b.operand(x.Pos, x.Op, left, ordered)
	default:
		return b.operand(x.Pos, x.Op, left, numbers)
	}
}

// operand holds t to the types that an operator takes. One that is not known yet becomes Int.
func (b *body) operand(at syntax.Pos, op syntax.Op, t *typ, takes []*typ) *typ {
	switch under := b.underlying(t); {
	case under.kind == unknown:
		under.link = intType
	case under.kind != broken && !slices.Contains(takes, under):
		names := "Int or Float"
		if slices.Contains(takes, strType) {
			names = "Int, Float or Str"
		}
		b.report(at.Errorf(RuleTypeMismatch, "`%s` takes %s, and not `%s`", op, names, t))
		return brokenType
	}
	return t
}
