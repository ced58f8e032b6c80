// Package check is Lex's type and effect checker. It also resolves every name,
// once, in the tree itself, so that what runs is what was checked.
package check

import (
	"cmp"
	"slices"

	"github.com/bailey-runtime/bailey/internal/lex/syntax"
)

// The rules of this package.
const (
	RuleTypeMismatch      syntax.Rule = "type-mismatch"
	RuleRowMismatch       syntax.Rule = "effect-row-mismatch"
	RuleUnknownName       syntax.Rule = "unknown-identifier"
	RuleUnknownField      syntax.Rule = "unknown-field"
	RuleUnknownVariant    syntax.Rule = "unknown-variant"
	RuleDuplicateField    syntax.Rule = "duplicate-field"
	RuleDuplicate         syntax.Rule = "duplicate-definition"
	RuleArity             syntax.Rule = "arity-mismatch"
	RuleEffectNotDeclared syntax.Rule = "effect-not-declared"
	RuleNotExhaustive     syntax.Rule = "non-exhaustive-match"
	RuleInfiniteType      syntax.Rule = "infinite-type"
	RuleEffectfulExamples syntax.Rule = "examples-on-effectful-fn"
	RuleExampleArity      syntax.Rule = "example-arity-mismatch"
)

// MaxErrors is how many errors end a check.
const MaxErrors = 200

// A check may take this many steps, and more for each byte of source, so its time is linear.
const (
	baseFuel    = 2_000_000
	fuelPerByte = 3
	// nodeFuel is the price of a step that takes memory, which is thereby linear too.
	nodeFuel = 4
	// maxTypeDepth bounds an inferred type, which can be deeper than any that is written.
	maxTypeDepth = 500
)

// Program is a checked program.
type Program struct {
	// Files has each file after those that it imports, so the main one is last.
	Files []*syntax.File
	// Uses holds what each function names, in its body, its lambdas and its
	// parameters' refinements. Nothing else can be reached from it.
	Uses map[*syntax.Func]*Uses
	// Claims are the literals that are passed to refined parameters.
	Claims []Claim
	// Shapes says what each use of a decoder, such as json.parse, must yield.
	Shapes map[*syntax.Name]*Shape
}

// Uses is what one function names, in the order of its source.
type Uses struct {
	// Funcs and Std hold names whose Func, or Std, is set.
	Funcs, Std []*syntax.Name
	// Calls are the direct calls of Std.
	Calls []*syntax.Call
	// Rows are the rows that it and its lambdas declare.
	Rows []syntax.Row
}

// Claim is that a literal, perhaps negated, meets the refinement of Func's parameter number Param.
type Claim struct {
	Func  *syntax.Func
	Param int
	Value syntax.Expr
}

// Main is the file that the program was loaded from.
func (p *Program) Main() *syntax.File { return p.Files[len(p.Files)-1] }

type checker struct {
	program *Program
	library *library
	errors  []*syntax.Error
	fuel    int
	// dropped is the latest row whose tail was not declared, for a hint.
	dropped syntax.Row
	// at is the place to blame when a limit is reached.
	at syntax.Pos

	modules map[*syntax.File]*module
	// main's declarations, and any file's std aliases, are seen from every file.
	main     *module
	anyAlias map[string]string
	variants map[string]*variant
	opaque   map[string]*typeDef
	schemes  map[*syntax.Func]*scheme
	std      map[stdName]*scheme
}

// stop ends a check early. Its error is already noted.
type stop struct{}

// Check takes files in the order of Program.Files, with their imports loaded.
// It changes their trees. The program may be run only if there is no error;
// after one, Uses still holds all that could be resolved.
func Check(files []*syntax.File) (*Program, []*syntax.Error) {
	c := newChecker(theLibrary())
	c.program.Files, c.at = files, syntax.Pos{Source: files[len(files)-1].Source}
	order := map[*syntax.Source]int{}
	for i, file := range files {
		c.fuel += fuelPerByte * len(file.Source.Text)
		order[file.Source] = i
	}
	c.run(files)
	slices.SortStableFunc(c.errors, func(a, b *syntax.Error) int {
		return cmp.Or(cmp.Compare(order[a.Source], order[b.Source]), cmp.Compare(a.Offset, b.Offset))
	})
	return c.program, c.errors
}

func newChecker(l *library) *checker {
	return &checker{
		program: &Program{Uses: map[*syntax.Func]*Uses{}, Shapes: map[*syntax.Name]*Shape{}}, library: l, fuel: baseFuel,
		modules: map[*syntax.File]*module{}, anyAlias: map[string]string{}, variants: map[string]*variant{},
		opaque: map[string]*typeDef{}, schemes: map[*syntax.Func]*scheme{}, std: map[stdName]*scheme{}, main: &noModule,
	}
}

func (c *checker) run(files []*syntax.File) {
	defer func() {
		if thrown := recover(); thrown != nil && thrown != (stop{}) {
			panic(thrown)
		}
	}()
	for _, file := range files {
		c.main = c.declare(file)
	}
	for _, file := range files {
		c.defineTypes(c.modules[file])
	}
	for _, file := range files {
		for _, fn := range file.Funcs {
			c.schemes[fn] = c.signature(c.modules[file], fn)
		}
	}
	for _, file := range files {
		for _, fn := range file.Funcs {
			c.function(c.modules[file], fn)
		}
	}
}

func (c *checker) report(err *syntax.Error) {
	if n := len(c.errors); n > 0 && *c.errors[n-1] == *err {
		return // The parts of an interpolated string share a place.
	}
	if len(c.errors) == MaxErrors {
		c.giveUp(err.Errorf(syntax.RuleLimit, "there are more than %d errors", MaxErrors).Fix("mend these, and check again"))
	}
	c.errors = append(c.errors, err)
}

func (c *checker) giveUp(err *syntax.Error) {
	c.errors = append(c.errors, err)
	panic(stop{})
}

// spend accounts for one step at a depth within a type.
func (c *checker) spend(depth int) {
	if c.fuel--; c.fuel < 0 || depth > maxTypeDepth {
		c.giveUp(c.at.Errorf(syntax.RuleLimit, "the types or patterns here are too large to check").
			Fix("look for an alias that holds itself, or a value that is paired with itself again and again"))
	}
}
