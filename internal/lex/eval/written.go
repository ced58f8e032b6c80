package eval

import (
	"slices"

	"github.com/bailey-runtime/bailey/internal/lex/check"
	"github.com/bailey-runtime/bailey/internal/lex/syntax"
	"github.com/bailey-runtime/bailey/internal/lex/value"
)

// written is a type in the source, with what its parameters stand for. With no Type it is anything.
type written struct {
	syntax.Type
	params map[string]written
}

func bind(names []string, args []written) map[string]written {
	params := make(map[string]written, len(names))
	for i, name := range names {
		if params[name] = (written{}); i < len(args) {
			params[name] = args[i]
		}
	}
	return params
}

func (w written) with(t syntax.Type) written { return written{t, w.params} }

func (w written) each(m value.Meter, types []syntax.Type) []written {
	m.Spend(len(types), 2*value.Size*len(types))
	all := make([]written, len(types))
	for i, t := range types {
		all[i] = w.with(t)
	}
	return all
}

// payload is the types of a constructor's arguments, where a lone tuple stands for its items.
func payload(variant *syntax.Named) []syntax.Type {
	if len(variant.Args) == 1 {
		switch t := variant.Args[0].(type) {
		case *syntax.TupleType:
			if len(t.Items) > 1 {
				return t.Items
			}
		case *syntax.Named:
			if t.Module == "" && t.Name == "Tuple" && len(t.Args) > 1 {
				return t.Args
			}
		}
	}
	return variant.Args
}

// scoped is a name in one file.
type scoped struct {
	source *syntax.Source
	name   string
}

// declarations finds a program's own types, as the checker does.
type declarations struct {
	main    *syntax.Source
	types   map[scoped]*syntax.TypeDecl
	imports map[scoped]*syntax.Source
}

func declare(p *check.Program) declarations {
	d := declarations{p.Main().Source, map[scoped]*syntax.TypeDecl{}, map[scoped]*syntax.Source{}}
	for _, file := range p.Files {
		for _, decl := range file.Types {
			d.types[scoped{file.Source, decl.Name}] = decl
		}
		for _, i := range file.Imports {
			if i.File != nil {
				d.imports[scoped{file.Source, i.Alias}] = i.File.Source
			}
		}
	}
	return d
}

func (d declarations) lookup(n *syntax.Named) *syntax.TypeDecl {
	if n.Module != "" {
		return d.types[scoped{d.imports[scoped{n.Source, n.Module}], n.Name}]
	}
	if decl := d.types[scoped{n.Source, n.Name}]; decl != nil {
		return decl
	}
	return d.types[scoped{d.main, n.Name}]
}

// fields follows spreads with no recursion, since they can be chained without limit. The last to give a name wins.
func (d declarations) fields(m value.Meter, t written, r *syntax.RecordType) map[string]written {
	fields, seen := map[string]written{}, map[*syntax.RecordType]bool{}
	for pending := []*syntax.RecordType{r}; len(pending) > 0; t = (written{}) {
		r, pending = pending[len(pending)-1], pending[:len(pending)-1]
		if seen[r] {
			continue
		}
		seen[r] = true
		for _, field := range slices.Backward(r.Fields) {
			m.Spend(20+len(field.Name)/8, 2*value.Overhead)
			if _, given := fields[field.Name]; !given {
				fields[field.Name] = t.with(field.Value)
			}
		}
		for _, spread := range r.Spreads {
			m.Spend(20+len(spread.Name)/8, value.Overhead)
			if decl := d.lookup(spread); decl != nil {
				if base, ok := decl.Alias.(*syntax.RecordType); ok {
					pending = append(pending, base)
				}
			}
		}
	}
	return fields
}
