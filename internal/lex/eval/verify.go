package eval

import (
	"cmp"
	"slices"

	"github.com/bailey-runtime/bailey/internal/lex/check"
	"github.com/bailey-runtime/bailey/internal/lex/syntax"
	"github.com/bailey-runtime/bailey/internal/lex/value"
)

// Verify runs on the host. One example or claim has the first limits, and all
// of a program's share the others, which grow with its source so that time is linear.
const (
	exampleSteps = 10_000_000
	exampleBytes = 64 << 20
	exampleDepth = 50_000

	programSteps = 3 * exampleSteps
	programBytes = 4 * exampleBytes
	stepsPerByte = 10
	bytesPerByte = 128
)

// shown is how much of a value a mismatch has room for.
const shown = 200

type verifier struct {
	*Machine
	left    cost
	errors  []*syntax.Error
	skipped int
	stopped bool
}

// Verify runs the examples and tests the Claims of a program that has no
// errors. It skips, and counts, those that reach a function which the library
// lacks. No function with an effect is called, even if the library has it.
func Verify(p *check.Program, library Library) (errs []*syntax.Error, skipped int) {
	pure := func(std string) Builtin {
		if signature, _ := check.Describe(std); len(signature.Effects) > 0 {
			return nil
		}
		return library(std)
	}
	v := &verifier{Machine: New(p, pure, Limits{}), left: cost{programSteps, programBytes}}
	for _, file := range p.Files {
		v.left.steps += stepsPerByte * len(file.Source.Text)
		v.left.bytes += bytesPerByte * len(file.Source.Text)
	}
	for _, claim := range p.Claims {
		v.judge(claim.Value.Position(), "the refinement", RuleRefinement, func() { v.claim(claim) })
	}
	for _, file := range p.Files {
		for _, fn := range file.Funcs {
			for _, example := range fn.Examples {
				v.judge(example.Pos, "this example", RuleExample, func() { v.example(fn, example) })
			}
		}
	}
	return v.errors, v.skipped
}

func (v *verifier) evaluate(e syntax.Expr) value.Value {
	return v.Apply(&value.Func{Code: v.newCode("", &syntax.Lambda{Pos: e.Position(), Body: e})})
}

func (v *verifier) claim(claim check.Claim) {
	c := v.function(claim.Func).Code.(*code)
	i, _ := slices.BinarySearchFunc(c.refinements, claim.Param, func(r refinement, param int) int { return cmp.Compare(r.param, param) })
	v.require(c, c.refinements[i], v.evaluate(claim.Value))
}

func (v *verifier) example(fn *syntax.Func, example syntax.Example) {
	got := v.evaluate(&syntax.Call{Pos: example.Pos, Callee: &syntax.Name{Pos: example.Pos, Func: fn}, Args: example.Args})
	if want := v.evaluate(example.Want); !value.Equal(v.Machine, got, want) {
		panic(example.Errorf(RuleExample, "`%.60s` gives %s, and this example expects %s", fn.Name, value.Show(got, shown), value.Show(want, shown)).
			Fix("mend the function or the example"))
	}
}

// judge runs one example or claim. Whatever goes wrong is told at its place, a runtime error under its rule.
func (v *verifier) judge(at syntax.Pos, what string, rule syntax.Rule, work func()) {
	if v.stopped {
		return
	}
	// A limit of zero would be none.
	given := Limits{max(1, min(exampleSteps, v.left.steps)), max(1, min(exampleBytes, v.left.bytes)), exampleDepth}
	v.allow(given)
	err := v.guard(&at, work)
	v.left.steps -= given.Steps - v.steps
	v.left.bytes -= given.Bytes - v.bytes
	if err == nil {
		return
	}
	switch err.Pos = at; {
	case err.Rule == RuleMissing:
		v.skipped++
		return
	case err.Rule == syntax.RuleLimit && (given.Steps < exampleSteps || given.Bytes < exampleBytes):
		err, v.stopped = at.Errorf(err.Rule, "the program's examples and refinements together take too much to check, and stop here").
			Fix("use fewer or smaller examples"), true
	case err.Rule == syntax.RuleLimit:
		err = at.Errorf(err.Rule, "%s was stopped%s: %s", what, v.innermost(), err.Message).Fix("look for a recursion with no end, or use smaller values")
	case err.Rule == RuleRuntime:
		err = at.Errorf(rule, "%s fails%s: %s", what, v.innermost(), err.Message)
	}
	if len(v.errors) == check.MaxErrors {
		err, v.stopped = at.Errorf(syntax.RuleLimit, "there are more than %d errors", check.MaxErrors).Fix("mend these, and check again"), true
	}
	v.errors = append(v.errors, err)
}

// innermost takes the place of a trace, whose positions can each cost a pass over the source.
func (v *verifier) innermost() string {
	for _, c := range slices.Backward(v.calls) {
		if c.code.name != "" {
			return " in " + c.code.title()
		}
	}
	return ""
}
