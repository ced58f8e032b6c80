package check

import (
	_ "embed"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/bailey-runtime/bailey/internal/lex/syntax"
)

var (
	//go:embed prelude.lex
	prelude string
	// signatures has a line for each function: its name, a tab, and its type.
	//go:embed signatures.tsv
	signatures string
)

// library is Lex's std. It is never changed once it is built, so checks can share it.
type library struct {
	types    map[string]*typeDef
	variants map[string]*variant
	// written holds the signatures by module and function. One is parsed when a program uses it.
	written map[string]map[string]string
}

var opaqueTypes = strings.Fields("Map Set SqlTx Iter Stream ConnRedis Actor Db Deque Duration Instant Json Kv Parser ProcessHandle Regex Rng Table TlsConfig")

var theLibrary = sync.OnceValue(func() *library {
	file, err := syntax.Parse(&syntax.Source{Name: "prelude.lex", Text: prelude})
	if err != nil {
		panic(fmt.Sprint("the built-in types do not parse: ", err))
	}
	c := newChecker(&library{})
	c.main = c.declare(file)
	for _, name := range opaqueTypes {
		c.main.types[name] = &typeDef{name: name}
	}
	c.defineTypes(c.main)
	l := &library{types: c.main.types, variants: c.variants, written: map[string]map[string]string{}}
	for line := range strings.Lines(signatures) {
		name, signature, _ := strings.Cut(line, "\t")
		module, function, _ := strings.Cut(name, ".")
		if l.written[module] == nil {
			l.written[module] = map[string]string{}
		}
		l.written[module][function] = signature
	}
	return l
})

// Signature is the type of one function of the library.
type Signature struct {
	// Name is as in "list.map".
	Name string
	// Effects are those that it has whatever its arguments do.
	Effects []string
	Arity   int
}

// Library lists every function of std, by name.
func Library() (all []Signature) {
	c := newChecker(theLibrary())
	for _, module := range slices.Sorted(maps.Keys(c.library.written)) {
		for _, function := range slices.Sorted(maps.Keys(c.library.written[module])) {
			all = append(all, c.describe(module, function))
		}
	}
	return all
}

// Describe returns the signature of a function of std, as in "list.map".
func Describe(name string) (Signature, bool) {
	module, function, _ := strings.Cut(name, ".")
	if _, found := theLibrary().written[module][function]; !found {
		return Signature{}, false
	}
	return newChecker(theLibrary()).describe(module, function), true
}

func (c *checker) describe(module, function string) Signature {
	t := c.stdFunction(module, function).typ
	described := Signature{Name: module + "." + function, Arity: len(t.params())}
	for _, e := range t.row.effects {
		described.Effects = append(described.Effects, e.name)
	}
	return described
}

type stdName struct{ module, function string }

// stdFunction is nil if there is none. Its first type parameter is T.
func (c *checker) stdFunction(module, function string) *scheme {
	text, found := c.library.written[module][function]
	if known := c.std[stdName{module, function}]; known != nil || !found {
		return known
	}
	written, err := syntax.ParseType(&syntax.Source{Name: module + "." + function, Text: text})
	if err != nil {
		panic(fmt.Sprint("a built-in signature does not parse: ", err))
	}
	s := &typeScope{checker: c, module: &noModule, params: c.parameters(syntax.Pos{}, []string{"T", "U", "V"}), tails: []*tail{{name: "E"}}}
	c.std[stdName{module, function}] = &scheme{params: s.params, tails: s.tails, typ: s.resolve(written)}
	return c.std[stdName{module, function}]
}

// noModule declares nothing, so that only the library's types are seen from it.
var noModule module
