package check

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/internal/lex/syntax"
)

// module is the names of one file.
type module struct {
	file    *syntax.File
	imports map[string]*syntax.Import
	types   map[string]*typeDef
	funcs   map[string]*syntax.Func
}

func stdModule(i *syntax.Import) (name string, ok bool) { return strings.CutPrefix(i.Path, "std.") }

func (c *checker) declare(file *syntax.File) *module {
	m := &module{file: file, imports: map[string]*syntax.Import{}, types: map[string]*typeDef{}, funcs: make(map[string]*syntax.Func, len(file.Funcs))}
	c.modules[file] = m
	for _, i := range file.Imports {
		if first := m.imports[i.Alias]; first != nil && (first.Path != i.Path && (first.File == nil || first.File != i.File)) {
			c.duplicate(i.Pos, "alias", i.Alias)
		}
		m.imports[i.Alias] = i
		if name, std := stdModule(i); std {
			c.anyAlias[i.Alias] = name
		}
	}
	for _, decl := range file.Types {
		if m.types[decl.Name] != nil {
			c.duplicate(decl.Pos, "type", decl.Name)
			continue
		}
		m.types[decl.Name] = &typeDef{name: decl.Name, decl: decl, params: c.parameters(decl.Pos, decl.Params)}
	}
	for _, fn := range file.Funcs {
		if m.funcs[fn.Name] != nil {
			c.duplicate(fn.Pos, "function", fn.Name)
		}
		m.funcs[fn.Name] = fn
	}
	return m
}

func (c *checker) duplicate(at syntax.Pos, what, name string) {
	c.report(at.Errorf(RuleDuplicate, "the %s `%s` is defined twice", what, clip(name)).Fix("rename or remove one"))
}

// maxTypeParams keeps a search among them cheap.
const maxTypeParams = 64

func (c *checker) parameters(at syntax.Pos, names []string) (params []*typ) {
	if len(names) > maxTypeParams {
		c.giveUp(at.Errorf(syntax.RuleLimit, "this has over %d type parameters", maxTypeParams).Fix("group them in records"))
	}
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			c.duplicate(at, "type parameter", name)
		}
		params = append(params, newParameter(name))
	}
	return params
}

func (c *checker) defineTypes(m *module) {
	for _, decl := range m.file.Types {
		def := m.types[decl.Name]
		if def.decl != decl {
			continue
		}
		c.at = decl.Pos
		s := &typeScope{checker: c, module: m, params: def.params}
		if decl.Alias != nil {
			def.body = s.resolve(decl.Alias)
		}
		for _, written := range decl.Variants {
			v := &variant{name: written.Name, of: def, args: s.resolveAll(written.Args)}
			if len(v.args) == 1 && v.args[0].kind == tuple && len(v.args[0].args) > 1 {
				v.args = v.args[0].args
			}
			if earlier := c.variants[v.name]; earlier != nil && earlier.of == def {
				c.duplicate(written.Pos, "constructor", v.name)
				continue
			}
			// Constructors share one namespace, in which the last wins.
			if hidden := cmp.Or(c.variants[v.name], c.library.variants[v.name]); hidden != nil {
				def.hides = hidden
			}
			def.variants, c.variants[v.name] = append(def.variants, v), v
		}
		c.adopt(m, def)
	}
}

// adopt makes a declaration that repeats one of the library's the same type,
// so that its values can pass to and from the library.
func (c *checker) adopt(m *module, def *typeDef) {
	own := c.library.types[def.name]
	if own == nil || len(own.params) != len(def.params) || len(own.variants) != len(def.variants) || (own.body == nil) != (def.body == nil) {
		return
	}
	fill := &substitution{params: def.params, args: own.params}
	same := func(ours, theirs *typ) bool { return c.unify(c.substitute(ours, fill), theirs, false, 0) == "" }
	for _, v := range def.variants {
		if theirs := c.library.variants[v.name]; theirs == nil || theirs.of != own || !slices.EqualFunc(v.args, theirs.args, same) {
			return
		}
	}
	if def.body != nil && !same(def.body, own.body) {
		return
	}
	m.types[def.name], def.same = own, own
	for _, v := range own.variants {
		c.variants[v.name] = v
	}
}

func (c *checker) signature(m *module, fn *syntax.Func) *scheme {
	c.at = fn.Pos
	s := &typeScope{checker: c, module: m, params: c.parameters(fn.Pos, fn.TypeParams)}
	for _, name := range fn.TypeParams {
		s.tails = append(s.tails, &tail{name: name})
	}
	return &scheme{params: s.params, tails: s.tails, typ: s.lambdaType(&fn.Lambda)}
}

// typeScope turns written types into types.
type typeScope struct {
	*checker
	module *module
	params []*typ
	// tails has one for each of a function's params, since any of them may be used as one.
	tails []*tail
}

func (s *typeScope) lambdaType(l *syntax.Lambda) *typ {
	args := make([]*typ, 0, len(l.Params)+1)
	for _, p := range l.Params {
		args = append(args, s.resolve(p.Type))
	}
	return build(typ{kind: function, args: append(args, s.resolve(l.Result)), row: s.row(l.Row)})
}

// row drops a tail that is not declared, which leaves the row closed.
func (s *typeScope) row(written syntax.Row) (r row) {
	for _, e := range written.Effects {
		r.effects = append(r.effects, effect{e.Name, e.Arg})
	}
	r.effects = normal(r.effects)
	if i := slices.IndexFunc(s.tails, func(t *tail) bool { return t.name == written.Tail }); i >= 0 {
		r.tail = s.tails[i]
	} else if written.Tail != "" {
		s.dropped = written
	}
	return r
}

func (s *typeScope) resolveAll(written []syntax.Type) (all []*typ) {
	for _, t := range written {
		all = append(all, s.resolve(t))
	}
	return all
}

func (s *typeScope) resolve(written syntax.Type) *typ {
	switch t := written.(type) {
	case *syntax.Named:
		return s.named(t)
	case *syntax.RecordType:
		return s.record(t)
	case *syntax.TupleType:
		return build(typ{kind: tuple, args: s.resolveAll(t.Items)})
	case *syntax.FuncType:
		return build(typ{kind: function, args: append(s.resolveAll(t.Params), s.resolve(t.Result)), row: s.row(t.Row)})
	default:
		return s.resolve(written.(*syntax.Refined).Base)
	}
}

var primitives = map[string]*typ{
	"Int": intType, "Float": floatType, "Bool": boolType, "Str": strType, "Bytes": bytesType, "Unit": unitType, "Nil": unitType, "Never": neverType,
}

func (s *typeScope) named(t *syntax.Named) *typ {
	args := s.resolveAll(t.Args)
	if t.Module == "" {
		if i := slices.IndexFunc(s.params, func(p *typ) bool { return p.def.name == t.Name }); i >= 0 {
			return s.params[i]
		}
		switch basic := primitives[t.Name]; {
		case basic != nil:
			return basic
		case t.Name == "List" && len(args) == 1:
			return build(typ{def: listDef, args: args})
		case t.Name == "Tuple":
			return build(typ{kind: tuple, args: args})
		}
	}
	return build(typ{def: s.definition(t), args: args})
}

// definition makes an opaque type of a name that nothing declares.
func (s *typeScope) definition(t *syntax.Named) *typeDef {
	name, candidates := t.Name, []map[string]*typeDef{s.module.types, s.library.types, s.main.types}
	if t.Module != "" {
		name, candidates = t.Module+"."+t.Name, nil
		if i := s.module.imports[t.Module]; i != nil && i.File != nil {
			candidates = append(candidates, s.modules[i.File].types)
		}
	}
	for _, types := range candidates {
		if def := types[t.Name]; def != nil {
			return def
		}
	}
	if s.opaque[name] == nil {
		s.opaque[name] = &typeDef{name: name, undeclared: true}
	}
	return s.opaque[name]
}

func (s *typeScope) record(t *syntax.RecordType) *typ {
	fields := map[string]*typ{}
	for _, spread := range t.Spreads {
		base := s.definition(spread)
		if base.body == nil || base.body.kind != record || len(base.params) > 0 {
			s.report(spread.Errorf(RuleUnknownName, "`%s` is not a record alias that is declared earlier, with no parameters", clip(spread.Name)).
				Fix("declare it above, or write its fields out"))
			continue
		}
		for i, name := range base.body.names {
			s.spend(0)
			fields[name] = base.body.args[i]
		}
	}
	for _, field := range t.Fields {
		fields[field.Name] = s.resolve(field.Value)
	}
	built := typ{kind: record, names: slices.Sorted(maps.Keys(fields))}
	for _, name := range built.names {
		built.args = append(built.args, fields[name])
	}
	return build(built)
}
