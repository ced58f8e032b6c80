package check

import (
	"fmt"
	"slices"

	"github.com/bailey-runtime/bailey/internal/lex/syntax"
)

// clash is why two types differ. It is empty if they do not.
type clash = syntax.Rule

// unify makes got and want the same. With unfold, an alias matches what it stands for.
func (c *checker) unify(got, want *typ, unfold bool, depth int) clash {
	c.spend(depth)
	switch got, want = got.actual(), want.actual(); {
	case got == want:
		return ""
	case got.kind == unknown:
		return c.bind(got, want)
	case want.kind == unknown:
		return c.bind(want, got)
	case got.kind == broken || want.kind == broken:
		return ""
	case unfold && got.isAlias() && !want.isAlias():
		return c.unify(c.unfold(got), want, unfold, depth+1)
	case unfold && want.isAlias() && !got.isAlias():
		return c.unify(got, c.unfold(want), unfold, depth+1)
	case got.kind != want.kind, got.def.canonical() != want.def.canonical(), len(got.args) != len(want.args), !slices.Equal(got.names, want.names):
		return RuleTypeMismatch
	}
	for i := range got.args {
		if why := c.unify(got.args[i], want.args[i], unfold, depth+1); why != "" {
			return why
		}
	}
	if got.kind == function && !c.unifyRows(got.row.actual(), want.row.actual()) {
		return RuleRowMismatch
	}
	return ""
}

func (c *checker) bind(variable, to *typ) clash {
	if c.holds(to, 0, func(t *typ) bool { return t == variable }) {
		return RuleInfiniteType
	}
	variable.link = to
	return ""
}

// holds reports whether t has an unknown or a parameter that passes test.
func (c *checker) holds(t *typ, depth int, test func(*typ) bool) bool {
	c.spend(depth)
	if t = t.actual(); !t.open {
		return false
	}
	return test(t) || slices.ContainsFunc(t.args, func(arg *typ) bool { return c.holds(arg, depth+1, test) })
}

// unifyRows gives each side's extra effects to the other's tail. A function's
// own row parameter takes none: its caller decides what that stands for.
func (c *checker) unifyRows(a, b row) bool {
	c.fuel -= len(a.effects) + len(b.effects)
	onlyA := slices.DeleteFunc(slices.Clone(a.effects), b.has)
	onlyB := slices.DeleteFunc(slices.Clone(b.effects), a.has)
	flexible := func(r row) bool { return r.tail != nil && r.tail.name == "" }
	switch {
	case a.tail == b.tail:
		return len(onlyA)+len(onlyB) == 0
	case flexible(a) && len(onlyA) == 0:
		a.tail.link = &row{onlyB, b.tail}
	case flexible(b) && len(onlyB) == 0:
		b.tail.link = &row{onlyA, a.tail}
	case flexible(a) && flexible(b):
		rest := &tail{}
		a.tail.link, b.tail.link = &row{onlyB, rest}, &row{onlyA, rest}
	default:
		return false
	}
	return true
}

// substitution fills in a declaration's parameters.
type substitution struct {
	params, args    []*typ
	tails, newTails []*tail
}

func (c *checker) substitute(t *typ, s *substitution) *typ {
	c.spend(0)
	if !t.open {
		return t
	}
	if t.kind == parameter {
		c.fuel -= len(s.params) / 8
		if i := slices.Index(s.params, t); i >= 0 {
			return s.args[i]
		}
		return t
	}
	c.fuel -= nodeFuel
	filled := *t
	filled.args = make([]*typ, len(t.args))
	for i, arg := range t.args {
		filled.args[i] = c.substitute(arg, s)
	}
	if i := slices.Index(s.tails, t.row.tail); i >= 0 {
		filled.row.tail = s.newTails[i]
	}
	return build(filled)
}

func (c *checker) unfold(alias *typ) *typ {
	return c.substitute(alias.def.body, &substitution{params: alias.def.params, args: alias.args})
}

// underlying unfolds every alias at the top of t.
func (c *checker) underlying(t *typ) *typ {
	t = t.actual()
	for depth := 0; t.isAlias(); depth++ {
		c.spend(depth)
		t = c.unfold(t).actual()
	}
	return t
}

func (c *checker) unknowns(n int) []*typ {
	c.fuel -= n * nodeFuel
	all := make([]*typ, n)
	for i := range all {
		all[i] = fresh()
	}
	return all
}

// instantiate returns a scheme's type for one use, and what stands for its parameters.
func (c *checker) instantiate(s *scheme) (t *typ, args []*typ) {
	if !s.typ.open {
		return s.typ, nil
	}
	fill := substitution{params: s.params, args: c.unknowns(len(s.params)), tails: s.tails}
	for range s.tails {
		fill.newTails = append(fill.newTails, &tail{})
	}
	return c.substitute(s.typ, &fill), fill.args
}

// fit reports it if a value of type got may not stand where want is expected.
func (c *checker) fit(at syntax.Node, got, want *typ, role string) {
	c.at = at.Position()
	c.explain(c.unify(got, want, true, 0), got, want, role)
}

func (c *checker) explain(why clash, got, want *typ, role string) {
	if why == "" {
		return
	}
	err := c.at.Errorf(why, "%s has the type `%s`, where `%s` is expected", role, got, want)
	isParameter := func(t *typ) bool { return t.actual().kind == parameter }
	switch got, want = got.actual(), want.actual(); {
	case why == RuleRowMismatch && c.dropped.Tail != "":
		err.Hint = fmt.Sprintf("the tail `%s` at %s is not among its function's type parameters, and so stands for no effect", c.dropped.Tail, c.dropped.Pos)
	case why == RuleRowMismatch:
		err.Hint = "the effects of two function types must be the same; a tail such as [| E] takes any"
	case why == RuleInfiniteType:
		err.Hint = "a type cannot hold itself; declare a union for it"
	case isParameter(got) || isParameter(want):
		err.Hint = "a type parameter stands for whatever the caller chooses, so it matches only itself"
	case got.def != nil && want.def != nil && aboutNames(got.def, want.def) != "":
		err.Hint = aboutNames(got.def, want.def)
	case got == intType && want == floatType:
		err.Hint = "convert it with int.to_float"
	case got == intType && want == strType:
		err.Hint = "convert it with int.to_str"
	case got.String() == want.String():
		err.Hint = "these are two types with one name"
	}
	c.report(err)
}

// aboutNames explains a mismatch that comes of how names are resolved, if it may.
func aboutNames(a, b *typeDef) string {
	for _, pair := range [][2]*typeDef{{a, b}, {b, a}} {
		switch one, other := pair[0], pair[1]; {
		case one == other:
		case one.undeclared:
			return fmt.Sprintf("nothing declares `%s`, so it matches only itself; the basic types are Int, Float, Bool, Str, Bytes and Unit", clip(one.name))
		case one.hides != nil && one.hides.of == other:
			return fmt.Sprintf("both have a constructor `%s`, and that of `%s` hides the other in every file; rename one", one.hides.name, one.name)
		}
	}
	return ""
}
