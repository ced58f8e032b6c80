package check

import (
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/bailey-runtime/bailey/internal/lex/syntax"
)

// name resolves a bare name: a local, then a function, then a module of std.
func (b *body) name(e *syntax.Expr, n *syntax.Name) *typ {
	if l := b.locals[n.Name]; l != nil {
		n.Local = l.binding
		return l.typ
	}
	for _, m := range []*module{b.module, b.main} {
		if fn := m.funcs[n.Name]; fn != nil {
			return b.useFunc(n, fn)
		}
	}
	if std, found := b.stdAlias(n.Name); found && b.library.written[std] != nil {
		b.fuel -= 20 * nodeFuel * len(b.library.written[std])
		whole := &syntax.Record{Pos: n.Pos}
		for _, function := range slices.Sorted(maps.Keys(b.library.written[std])) {
			whole.Fields = append(whole.Fields, syntax.Labelled[syntax.Expr]{Pos: n.Pos, Name: function, Value: &syntax.Field{Pos: n.Pos, Of: n, Name: function}})
		}
		*e = whole
		return b.expr(e)
	}
	err := n.Errorf(RuleUnknownName, "`%s` is not defined", clip(n.Name))
	switch i := b.module.imports[n.Name]; {
	case i != nil && i.File != nil:
		err.Message, err.Hint = "the module `"+clip(n.Name)+"` is not a value", "name one of its functions"
	case i != nil && !strings.HasPrefix(i.Path, "std."):
		err.Message, err.Hint = "there is no module `"+clip(i.Path)+"`", `a file's path begins with ./ or ../, and the library's with std.`
	case i != nil:
		err.Message, err.Hint = "there is no module `"+clip(i.Path)+"`", b.nearest(n.Name, slices.Collect(maps.Keys(b.library.written)))
	case b.library.written[n.Name] != nil:
		err.Hint = `add: import "std.` + n.Name + `" as ` + n.Name
		if strings.HasPrefix(n.Source.Text[n.Offset:], `f"`) {
			err.Message = "an interpolated string is joined with str.concat, and `str` is not defined"
		}
	default:
		known := slices.Collect(maps.Keys(b.module.funcs))
		for _, l := range b.trail {
			known = append(known, l.binding.Name)
		}
		err.Hint = b.nearest(n.Name, known)
	}
	b.report(err)
	return brokenType
}

// stdAlias falls back on the aliases of the program's other files.
func (b *body) stdAlias(alias string) (std string, found bool) {
	if i := b.module.imports[alias]; i != nil {
		return stdModule(i)
	}
	std, found = b.anyAlias[alias]
	return std, found
}

// member resolves alias.name. It returns nil if f is no such thing.
func (b *body) member(e *syntax.Expr, f *syntax.Field) *typ {
	of, isName := f.Of.(*syntax.Name)
	if !isName || b.locals[of.Name] != nil {
		return nil
	}
	n := &syntax.Name{Pos: of.Pos, Module: of.Name, Name: f.Name}
	if i := b.module.imports[of.Name]; i != nil && i.File != nil {
		funcs := b.modules[i.File].funcs
		if funcs[f.Name] == nil {
			b.report(f.Errorf(RuleUnknownName, "%s has no function `%s`", clip(i.File.Source.Name), clip(f.Name)).
				Fix("%s", b.nearest(f.Name, slices.Collect(maps.Keys(funcs)))))
			return brokenType
		}
		*e = n
		return b.useFunc(n, funcs[f.Name])
	}
	std, found := b.stdAlias(of.Name)
	if !found || b.library.written[std] == nil {
		return nil
	}
	s := b.stdFunction(std, f.Name)
	if s == nil {
		b.report(f.Errorf(RuleUnknownField, "std.%s has no function `%s`", std, clip(f.Name)).
			Fix("%s", b.nearest(f.Name, slices.Collect(maps.Keys(b.library.written[std])))))
		return brokenType
	}
	*e, n.Std, b.uses.Std = n, std+"."+f.Name, append(b.uses.Std, n)
	t, args := b.instantiate(s)
	b.watch(n, args)
	return t
}

func (b *body) useFunc(n *syntax.Name, fn *syntax.Func) *typ {
	n.Func, b.uses.Funcs = fn, append(b.uses.Funcs, n)
	t, _ := b.instantiate(b.schemes[fn])
	return t
}

// watch sees to the functions of std whose types are chosen by their use and not by their arguments.
func (b *body) watch(n *syntax.Name, args []*typ) {
	switch n.Std {
	case "json.parse", "json.parse_strict", "toml.parse", "toml.parse_strict", "yaml.parse", "yaml.parse_strict", "http.json_body":
		b.later = append(b.later, func() {
			b.at = n.Pos
			b.program.Shapes[n] = b.shape(args[0], map[*typeDef][]shaped{}, 0)
		})
	case "conc.ask", "conc.tell", "conc.lookup":
		// Nothing ties a message or a reply to its actor, so one that held a function could change its row.
		b.later = append(b.later, func() {
			b.at = n.Pos
			if slices.ContainsFunc(args, func(t *typ) bool { return b.mayHoldFunction(t, map[*typeDef]bool{}, 0) }) {
				b.report(n.Errorf(RuleTypeMismatch, "%s is used at a type that may hold a function, whose effects it would hide", n.Std).
					Fix("give the actor's state, messages and replies plain data types"))
			}
		})
	}
}

func (c *checker) mayHoldFunction(t *typ, seen map[*typeDef]bool, depth int) bool {
	c.spend(depth)
	t = t.actual()
	parts := slices.Clip(t.args)
	if t.kind == named && !seen[t.def] {
		if seen[t.def] = true; t.def.body != nil {
			parts = append(parts, t.def.body)
		}
		for _, v := range t.def.variants {
			parts = append(parts, v.args...)
		}
	}
	if t.kind == parameter {
		// That of a declaration stands for an argument, which is looked at by itself.
		for def := range seen {
			if c.spend(depth); slices.Contains(def.params, t) {
				return false
			}
		}
		return true
	}
	return t.kind == function || slices.ContainsFunc(parts, func(part *typ) bool { return c.mayHoldFunction(part, seen, depth+1) })
}

// nearest suggests one of known, if any is near.
func (c *checker) nearest(name string, known []string) string {
	const longest, most, firstErrors = 64, 5000, 10
	if len(name) > longest || len(known) > most || len(c.errors) >= firstErrors {
		return ""
	}
	slices.Sort(known)
	best, distance := "", len(name)/3+2
	for _, candidate := range known {
		if max(len(candidate)-len(name), len(name)-len(candidate)) < distance {
			if d := levenshtein.ComputeDistance(name, candidate); d < distance {
				best, distance = candidate, d
			}
		}
	}
	if best == "" {
		return ""
	}
	return "did you mean `" + best + "`?"
}
