package eval

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/bailey-runtime/bailey/internal/lex/check"
	"github.com/bailey-runtime/bailey/internal/lex/syntax"
	"github.com/bailey-runtime/bailey/internal/lex/value"
	"github.com/bailey-runtime/bailey/internal/printable"
)

// Arguments decodes a JSON text for each of fn's parameters, as its written type
// asks: an Int will do for a Float, an array for a tuple or a Set, an object for
// a Map, and null or a bare value for an Option. A value of a type parameter, or
// of a type of the library's other than those, is not checked. Refinements are left to Call.
func Arguments(p *check.Program, fn *syntax.Func, args []json.RawMessage) ([]value.Value, *syntax.Error) {
	if len(args) != len(fn.Params) {
		return nil, fn.Errorf(RuleArgument, "`%.60s` takes %d argument(s), and was given %d", fn.Name, len(fn.Params), len(args)).
			Fix("give one JSON value for each parameter")
	}
	f := &fitter{Machine: New(p, nil, Limits{Steps: programSteps, Bytes: programBytes}), declarations: declare(p)}
	values, own := make([]value.Value, len(args)), bind(fn.TypeParams, nil)
	for i, param := range fn.Params {
		f.path = []string{fmt.Sprintf("argument %d (`%.60s`)", i+1, param.Name)}
		err := f.guard(&param.Pos, func() {
			v, err := value.FromJSON(f, string(args[i]))
			if err != nil {
				f.refuse(`a Str needs its quotes, as in '"text"'`, "is not JSON: %s", printable.Line(err.Error()))
			}
			values[i] = f.fit(v, written{param.Type, own})
		})
		if err != nil {
			return nil, err
		}
	}
	return values, nil
}

type fitter struct {
	*Machine
	declarations
	// path leads from an argument to the part that is being fitted.
	path []string
}

func (f *fitter) refuse(hint, format string, args ...any) {
	place := ""
	for i := 0; i < len(f.path) && len(place) < 200; i++ {
		place += f.path[i]
	}
	panic(f.at.Errorf(RuleArgument, "%s %s", printable.Line(place), fmt.Sprintf(format, args...)).Fix("%s", hint))
}

func (f *fitter) mismatch(v value.Value, want, form string) {
	f.refuse("write "+form, "must be %s, and is %s", want, value.Show(v, 60))
}

func (f *fitter) part(step string, v value.Value, t written) value.Value {
	f.path = append(f.path, step)
	v = f.fit(v, t)
	f.path = f.path[:len(f.path)-1]
	return v
}

func (f *fitter) fit(v value.Value, t written) value.Value {
	if f.depth -= MaxDepth / value.MaxNesting; f.depth < 0 {
		f.refuse("look for an alias that holds itself", "or its type is nested too deeply")
	}
	defer func() { f.depth += MaxDepth / value.MaxNesting }()
	f.Spend(20, 2*value.Overhead)
	switch x := t.Type.(type) {
	case *syntax.Refined:
		return f.fit(v, t.with(x.Base))
	case *syntax.FuncType:
		f.refuse("call it from a function that takes only data", "is a function, which JSON cannot hold")
	case *syntax.TupleType:
		return f.tuple(v, t.each(f, x.Items))
	case *syntax.RecordType:
		return f.record(v, t, x)
	case *syntax.Named:
		return f.named(v, t, x)
	}
	return v
}

func (f *fitter) named(v value.Value, t written, n *syntax.Named) value.Value {
	f.Spend(len(n.Module+n.Name)/8, 0)
	args := t.each(f, n.Args)
	if n.Module == "" {
		if bound, isParameter := t.params[n.Name]; isParameter {
			return f.fit(v, bound)
		}
		if fitted := f.basic(v, n.Name, args); fitted != nil {
			return fitted
		}
	}
	// A program may declare Option again as the library has it.
	if decl := f.lookup(n); decl != nil && (decl.Name != "Option" || len(decl.Params) != 1) {
		f.Spend(8*len(decl.Params), value.Overhead*len(decl.Params))
		inside := written{decl.Alias, bind(decl.Params, args)}
		if decl.Alias != nil {
			return f.fit(v, inside)
		}
		return f.variant(v, decl, inside)
	}
	return f.container(v, n.Name, args)
}

// basic is nil unless name is one that no declaration can hide.
func (f *fitter) basic(v value.Value, name string, args []written) value.Value {
	want := func(like value.Value, form string) value.Value {
		if v.Kind() != like.Kind() {
			f.mismatch(v, name, form)
		}
		return v
	}
	switch name {
	case "Int":
		return want(value.Int(0), "a whole number that fits 64 bits, with no point")
	case "Float":
		if n, whole := v.(value.Int); whole {
			return value.Float(n)
		}
		return want(value.Float(0), "a number")
	case "Bool":
		return want(value.Bool(false), "true or false")
	case "Str":
		return want(value.Str(""), `it in quotes, as in '"text"'`)
	case "Bytes":
		return want(value.Bytes(""), `{"$bytes":"00ff"}`)
	case "Unit", "Nil":
		return want(value.Unit{}, "null")
	case "Never":
		f.refuse("call another function", "is of the type Never, which has no value")
	case "Tuple":
		return f.tuple(v, args)
	case "List":
		if len(args) == 1 {
			return value.NewList(f.items(v, "a List", args[0])...)
		}
	}
	return nil
}

func (f *fitter) container(v value.Value, name string, args []written) value.Value {
	switch {
	case name == "Option" && len(args) == 1:
		if payload, some := value.ToOption(v); some {
			return value.Some(f.fit(payload, args[0]))
		}
		return value.None
	case name == "Result" && len(args) == 2:
		if x, ok := v.(*value.Variant); ok && len(x.Args) == 1 {
			if i := slices.Index([]string{"Ok", "Err"}, x.Name); i >= 0 {
				return value.Wrap(x.Name, f.part(".args[0]", x.Args[0], args[i]))
			}
		}
		f.mismatch(v, "a Result", `{"$variant":"Ok","args":[1]}`)
	case name == "Set" && len(args) == 1:
		var set value.Set
		for _, item := range f.items(v, "a Set", args[0]) {
			if !value.IsKey(item) {
				f.mismatch(v, "a Set", "an array of strings or of whole numbers")
			}
			set = set.Add(f, item)
		}
		return set
	case name == "Map" && len(args) == 2:
		table, ok := value.ToMap(f, v, func(item value.Value) value.Value { return item })
		if !ok {
			f.mismatch(v, "a Map", "an object, or an array of [key, value]")
		}
		for key, item := range table.All(f) {
			f.part(" has a key that", key, args[0])
			table = table.Set(f, key, f.part("["+value.Show(key, 40)+"]", item, args[1]))
		}
		return table
	}
	return v
}

func (f *fitter) items(v value.Value, want string, t written) []value.Value {
	list, ok := v.(*value.List)
	if !ok {
		f.mismatch(v, want, "an array")
	}
	items := slices.Clone(list.Items(f))
	for i := range items {
		items[i] = f.part(fmt.Sprintf("[%d]", i), items[i], t)
	}
	return items
}

func (f *fitter) tuple(v value.Value, types []written) value.Value {
	list, ok := v.(*value.List)
	if !ok || list.Len() != len(types) {
		f.mismatch(v, "a tuple", fmt.Sprintf("an array of %d", len(types)))
	}
	items := make(value.Tuple, len(types))
	for i := range items {
		items[i] = f.part(fmt.Sprintf("[%d]", i), list.At(f, i), types[i])
	}
	return items
}

func (f *fitter) record(v value.Value, t written, x *syntax.RecordType) value.Value {
	r, ok := v.(*value.Record)
	if !ok {
		f.mismatch(v, "a record", "an object")
	}
	types, fields := f.fields(f, t, x), value.Fields{}
	for _, name := range r.Names {
		if _, known := types[name]; !known {
			f.refuse("remove it, or check its spelling", "has the field %s, which its type lacks", value.Show(value.Str(name), 60))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(types)) {
		if given, found := r.Lookup(name); found {
			fields[name] = f.part(fmt.Sprintf(".%.60s", name), given, types[name])
		} else if n, _ := types[name].Type.(*syntax.Named); n != nil && n.Name == "Option" {
			fields[name] = value.None
		} else {
			f.refuse("add it", "lacks the field `%.60s`", name)
		}
	}
	return value.NewRecord(fields)
}

func (f *fitter) variant(v value.Value, decl *syntax.TypeDecl, t written) value.Value {
	want, form := fmt.Sprintf("a variant of `%.60s`", decl.Name), `{"$variant":"%.60s","args":[...]} with %d in args`
	x, _ := v.(*value.Variant)
	i := slices.IndexFunc(decl.Variants, func(n *syntax.Named) bool {
		f.Spend(1+len(n.Name)/value.BytesPerStep, 0)
		return x != nil && n.Name == x.Name
	})
	chosen := decl.Variants[max(i, 0)]
	types := t.each(f, payload(chosen))
	if i < 0 || len(x.Args) != len(types) {
		f.mismatch(v, want, fmt.Sprintf(form, chosen.Name, len(types)))
	}
	args := make([]value.Value, len(types))
	for i := range args {
		args[i] = f.part(fmt.Sprintf(".args[%d]", i), x.Args[i], types[i])
	}
	return &value.Variant{Name: x.Name, Args: args}
}
