package check

import (
	"cmp"
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/internal/lex/syntax"
)

type kind uint8

const (
	// named has def and args.
	named kind = iota
	// tuple has args.
	tuple
	// record has names, sorted, and an arg for each.
	record
	// function has its parameters and then its result as args, and a row.
	function
	// unknown is a type still to be inferred. Once it is, link is set.
	unknown
	// parameter is a declaration's type parameter, which equals only itself.
	parameter
	// broken stands for what had an error, and fits anything so as to cause no more.
	broken
)

type typ struct {
	kind kind
	// open says that an unknown or a parameter, of a type or a row, may be in it.
	open  bool
	def   *typeDef
	names []string
	args  []*typ
	row   row
	link  *typ
}

// typeDef is a named type: an alias if it has a body, a union if it has variants, and otherwise opaque.
type typeDef struct {
	name     string
	params   []*typ
	body     *typ
	variants []*variant
	decl     *syntax.TypeDecl
	// These two serve hints. hides is another union's constructor that one of this union's replaces.
	undeclared bool
	hides      *variant
	// same is the library's type that this repeats, if it does.
	same *typeDef
}

func (d *typeDef) canonical() *typeDef {
	if d != nil && d.same != nil {
		return d.same
	}
	return d
}

type variant struct {
	name string
	of   *typeDef
	args []*typ
}

// row is a set of effects, and whatever its tail stands for.
type row struct {
	effects []effect
	tail    *tail
}

type effect struct{ name, arg string }

// tail is a function's row parameter if it has a name, and otherwise still to be inferred.
type tail struct {
	name string
	link *row
}

// scheme is a function's type, with the parameters that each use fills in afresh.
type scheme struct {
	params []*typ
	tails  []*tail
	typ    *typ
}

func primitive(name string) *typ { return &typ{def: &typeDef{name: name}} }

var (
	intType, floatType, boolType = primitive("Int"), primitive("Float"), primitive("Bool")
	strType, bytesType, unitType = primitive("Str"), primitive("Bytes"), primitive("Unit")
	neverType                    = primitive("Never")
	listDef                      = &typeDef{name: "List"}
	brokenType                   = &typ{kind: broken}
)

func fresh() *typ { return &typ{kind: unknown, open: true} }

func newParameter(name string) *typ {
	return &typ{kind: parameter, open: true, def: &typeDef{name: name}}
}

func build(t typ) *typ {
	t.open = t.row.tail != nil || slices.ContainsFunc(t.args, func(arg *typ) bool { return arg.open })
	return &t
}

func (t *typ) actual() *typ {
	end := t
	for end.link != nil {
		end = end.link
	}
	for t.link != nil {
		t, t.link = t.link, end
	}
	return end
}

func (t *typ) isAlias() bool {
	return t.kind == named && t.def.body != nil && len(t.args) == len(t.def.params)
}

func (t *typ) params() []*typ { return t.args[:len(t.args)-1] }
func (t *typ) result() *typ   { return t.args[len(t.args)-1] }

// field is nil if the record has none of that name.
func (t *typ) field(name string) *typ {
	if i, found := slices.BinarySearch(t.names, name); found {
		return t.args[i]
	}
	return nil
}

func compareEffects(a, b effect) int {
	return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.arg, b.arg))
}

func normal(effects []effect) []effect {
	slices.SortFunc(effects, compareEffects)
	return slices.Compact(effects)
}

func (r row) has(e effect) bool {
	_, found := slices.BinarySearchFunc(r.effects, e, compareEffects)
	return found
}

// actual folds in what the tail has been found to be.
func (r row) actual() row {
	for r.tail != nil && r.tail.link != nil {
		r = row{normal(slices.Concat(r.effects, r.tail.link.effects)), r.tail.link.tail}
	}
	return r
}

func (e effect) String() string {
	if e.arg == "" {
		return e.name
	}
	return e.name + "(" + e.arg + ")"
}

func (r row) String() string {
	var names []string
	r = r.actual()
	for _, e := range r.effects {
		names = append(names, e.String())
	}
	text := strings.Join(names, ", ")
	if r.tail != nil {
		text = strings.TrimSpace(text + " | " + cmp.Or(r.tail.name, "_"))
	}
	return "[" + clip(text) + "]"
}

const maxShown = 200

func clip(text string) string {
	if len(text) > maxShown {
		return strings.ToValidUTF8(text[:maxShown], "") + "..."
	}
	return text
}

func (t *typ) String() string {
	var text strings.Builder
	t.write(&text)
	return clip(text.String())
}

func (t *typ) write(out *strings.Builder) {
	items := func(opener string, names []string, args []*typ, closer string) {
		out.WriteString(opener)
		for i := 0; i < len(args) && out.Len() <= maxShown; i++ {
			if i > 0 {
				out.WriteString(", ")
			}
			if names != nil {
				out.WriteString(names[i] + " :: ")
			}
			args[i].write(out)
		}
		out.WriteString(closer)
	}
	switch t = t.actual(); {
	case out.Len() > maxShown:
	case t.kind == named || t.kind == parameter:
		if out.WriteString(t.def.name); len(t.args) > 0 {
			items("[", nil, t.args, "]")
		}
	case t.kind == tuple:
		items("(", nil, t.args, ")")
	case t.kind == record:
		items("{ ", t.names, t.args, " }")
	case t.kind == function:
		items("(", nil, t.params(), ") -> ")
		if effects := t.row.String(); effects != "[]" {
			out.WriteString(effects + " ")
		}
		t.result().write(out)
	default:
		out.WriteString("_")
	}
}
