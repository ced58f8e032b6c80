package check

import (
	"slices"
	"strconv"
	"strings"

	"github.com/bailey-runtime/bailey/internal/lex/syntax"
)

// stack is a row of patterns, of which the first is tested next. A nil pattern matches anything.
type stack struct {
	first syntax.Pattern
	rest  *stack
}

func push(patterns []syntax.Pattern, onto *stack) *stack {
	for _, p := range slices.Backward(patterns) {
		if _, binds := p.(*syntax.Binding); binds {
			p = nil
		}
		onto = &stack{p, onto}
	}
	return onto
}

// form is one way in which a value of some type can be built.
type form struct {
	name  string
	arity int
	// fields is set for a record.
	fields []string
}

// uncovered returns a value that no arm matches, written as a pattern, or nothing.
func (b *body) uncovered(arms []syntax.Arm) string {
	rows := make([]*stack, len(arms))
	for i, arm := range arms {
		rows[i] = push([]syntax.Pattern{arm.Pattern}, nil)
	}
	if witness, found := b.witness(rows, 1, 0); found {
		return witness[0]
	}
	return ""
}

// witness looks for width values that no row matches. They come back last first.
func (b *body) witness(rows []*stack, width, depth int) (values []string, found bool) {
	b.fuel -= len(rows)
	if b.spend(depth / 10); len(rows) == 0 {
		return slices.Repeat([]string{"_"}, width), true
	}
	if width == 0 {
		return nil, false
	}
	var wild []*stack
	byForm := map[string][]*stack{}
	for _, r := range rows {
		if r.first == nil {
			wild = append(wild, r)
		} else {
			byForm[formName(r.first)] = append(byForm[formName(r.first)], r)
		}
	}
	forms := b.forms(rows)
	absent := slices.IndexFunc(forms, func(f form) bool { return byForm[f.name] == nil })
	if forms == nil || absent >= 0 {
		if values, found = b.witness(b.specialise(wild, form{}), width-1, depth+1); found && forms == nil {
			values = append(values, "_")
		} else if found {
			values = append(values, forms[absent].write(slices.Repeat([]string{"_"}, forms[absent].arity)))
		}
		return values, found
	}
	for _, f := range forms {
		if values, found = b.witness(b.specialise(slices.Concat(byForm[f.name], wild), f), width-1+f.arity, depth+1); found {
			rest := len(values) - f.arity
			slices.Reverse(values[rest:])
			return append(values[:rest], f.write(values[rest:])), true
		}
	}
	return nil, false
}

func formName(p syntax.Pattern) string {
	if v, ok := p.(*syntax.VariantPattern); ok {
		return v.Name
	}
	if l, ok := p.(*syntax.Literal); ok && l.Kind == syntax.Bool {
		return strconv.FormatBool(l.Bool)
	}
	return ""
}

// forms lists those of the first column's type. It is nil if they are too many to list, or if nothing tests the column.
func (b *body) forms(rows []*stack) (forms []form) {
	i := slices.IndexFunc(rows, func(r *stack) bool { return r.first != nil })
	if i < 0 {
		return nil
	}
	switch p := rows[i].first.(type) {
	case *syntax.Literal:
		return map[syntax.LiteralKind][]form{syntax.Bool: {{name: "true"}, {name: "false"}}, syntax.Unit: {{}}}[p.Kind]
	case *syntax.TuplePattern:
		return []form{{arity: len(p.Items)}}
	case *syntax.VariantPattern:
		v, _, _ := b.variant(p.Pos, p.Name)
		for _, sibling := range v.of.variants {
			b.spend(0)
			forms = append(forms, form{name: sibling.name, arity: len(sibling.args)})
		}
		return forms
	default:
		fields := []string{}
		for _, r := range rows {
			if record, ok := r.first.(*syntax.RecordPattern); ok {
				for _, field := range record.Fields {
					fields = append(fields, field.Name)
				}
			}
		}
		slices.Sort(fields)
		fields = slices.Compact(fields)
		return []form{{arity: len(fields), fields: fields}}
	}
}

// specialise replaces each row's first pattern with those for the parts of f.
func (b *body) specialise(rows []*stack, f form) []*stack {
	next := make([]*stack, len(rows))
	for i, r := range rows {
		b.fuel -= f.arity
		b.spend(0)
		parts := make([]syntax.Pattern, f.arity)
		switch p := r.first.(type) {
		case *syntax.TuplePattern:
			copy(parts, p.Items)
		case *syntax.VariantPattern:
			if !p.Whole {
				copy(parts, p.Args)
			} else if whole, ok := p.Args[0].(*syntax.TuplePattern); ok {
				copy(parts, whole.Items)
			}
		case *syntax.RecordPattern:
			for _, field := range p.Fields {
				if at, found := slices.BinarySearch(f.fields, field.Name); found {
					parts[at] = field.Value
				}
			}
		}
		next[i] = push(parts, r.rest)
	}
	return next
}

func (f form) write(parts []string) string {
	switch {
	case f.fields != nil:
		for i, name := range f.fields {
			parts[i] = name + ": " + parts[i]
		}
		return clip("{ " + strings.Join(parts, ", ") + " }")
	case f.name != "" && f.arity == 0:
		return f.name
	default:
		return clip(f.name + "(" + strings.Join(parts, ", ") + ")")
	}
}
