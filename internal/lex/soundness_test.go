package lex_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/bailey-runtime/bailey/internal/lex/check"
	"github.com/bailey-runtime/bailey/internal/lex/eval"
	"github.com/bailey-runtime/bailey/internal/lex/gate"
	"github.com/bailey-runtime/bailey/internal/lex/load"
	"github.com/bailey-runtime/bailey/internal/lex/needs"
	"github.com/bailey-runtime/bailey/internal/lex/std"
	"github.com/bailey-runtime/bailey/internal/lex/value"
	"github.com/bailey-runtime/bailey/schemas/lexicon"
	"github.com/bailey-runtime/bailey/schemas/manifest"
)

// perform runs main, and returns the functions of the library with an effect that it really called.
func perform(t *testing.T, bundle lexicon.Bundle) (called []check.Signature) {
	files, _ := load.Files(bundle)
	program, _ := check.Check(files)
	library := func(name string) eval.Builtin {
		signature, _ := check.Describe(name)
		if len(signature.Effects) == 0 {
			return std.Pure(name)
		}
		return func(*eval.Machine, []value.Value) value.Value {
			called = append(called, signature)
			return value.Unit{}
		}
	}
	funcs := program.Main().Funcs
	if _, err := eval.New(program, library, eval.Limits{}).Call(funcs[len(funcs)-1], nil); err != nil {
		t.Fatalf("%v in:\n%s", err, bundle.Files[bundle.Main])
	}
	return called
}

func TestAProgramPerformsOnlyTheEffectsThatWereReported(t *testing.T) {
	const programs = 1000
	var effectful, refused int
	for seed := range uint64(programs) {
		g := &generator{random: rand.New(rand.NewPCG(seed, 0)), sloppy: seed%2 == 1}
		text, declared := g.program()
		bundle := lexicon.Bundle{Main: "main.lex", Files: map[string]string{"main.lex": text}}
		report, why := gate.Check(gate.Request{Bundle: bundle, Manifest: manifest.Unrestricted(), ToRun: true})
		if why != nil && !g.sloppy {
			t.Fatalf("seed %d is well typed, but: %v\n%s", seed, why, text)
		}
		if why != nil {
			refused++
			continue
		}
		called := perform(t, bundle)
		for _, function := range called {
			if needed, _ := needs.Of(function.Name); !needed.Leq(report.Needs) {
				t.Fatalf("seed %d called %s, and was said to need %s:\n%s", seed, function.Name, report.Needs, text)
			}
			for _, effect := range function.Effects {
				if !slices.Contains(report.Effects, effect) || declared&(1<<slices.Index(effectNames, effect)) == 0 {
					t.Fatalf("seed %d performed %s; main declares %s, and the report says %v:\n%s", seed, effect, declared, report.Effects, text)
				}
			}
		}
		effectful += min(len(called), 1)
	}
	t.Logf("of %d programs, %d performed an effect and %d were refused", programs, effectful, refused)
	if effectful < programs/4 || refused < programs/10 {
		t.Error("the generator no longer tests both sides")
	}
}
