// Package gate is the first gate for a Lex program: it checks the program's
// text, and then holds all that the program can reach against a manifest.
package gate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/internal/lex/check"
	"github.com/bailey-runtime/bailey/internal/lex/eval"
	"github.com/bailey-runtime/bailey/internal/lex/load"
	"github.com/bailey-runtime/bailey/internal/lex/std"
	"github.com/bailey-runtime/bailey/internal/lex/syntax"
	"github.com/bailey-runtime/bailey/schemas/lexicon"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// ReasonFailed marks a program that was refused because the check itself went wrong.
const ReasonFailed problem.Reason = "lex_check_failed"

// Request is a program, and what it is to be held against.
type Request struct {
	Bundle   lexicon.Bundle
	Manifest manifest.Manifest
	// Function is the entry, and main if it is empty.
	Function string
	Args     []json.RawMessage
	// ToRun also asks that the entry exists, takes Args, and reaches only what the interpreter has.
	ToRun bool
}

// Check admits the program if the problem is nil. It does no I/O, its work is bounded, and it does not panic.
func Check(request Request) (lexicon.Report, *problem.Problem) {
	return guarded(func() lexicon.Report { return examine(request) })
}

func guarded(examine func() lexicon.Report) (report lexicon.Report, refusal *problem.Problem) {
	defer func() {
		if thrown := recover(); thrown != nil {
			report = lexicon.Report{}
			refusal = problem.Refused(ReasonFailed, "the checker failed on this program, so it is refused: %v", thrown).
				Fix("this is a bug in Bailey; please report it, with the program").Clipped()
		}
	}()
	report = examine()
	return report, report.Problem()
}

func examine(request Request) (report lexicon.Report) {
	files, errs := load.Files(request.Bundle)
	if errs != nil {
		report.Findings, report.Omitted = assemble(errs, nil)
		return report
	}
	program, errs := check.Check(files)
	name := cmp.Or(request.Function, "main")
	var entry *syntax.Func
	if i := slices.IndexFunc(program.Main().Funcs, func(fn *syntax.Func) bool { return fn.Name == name }); i >= 0 {
		entry = program.Main().Funcs[i]
	}
	skipped := 0
	if len(errs) == 0 {
		errs, skipped = eval.Verify(program, std.Pure)
		if entry != nil && request.ToRun {
			if _, err := eval.Arguments(program, entry, request.Args); err != nil {
				errs = append(errs, err)
			}
		}
	}

	all := reach(program, entry)
	j := judgeAll(request.Manifest, all)
	if j.overworked != nil {
		errs = slices.Insert(errs, 0, j.overworked)
	}
	if entry == nil && (request.ToRun || request.Function != "") {
		j.add(noEntry(program.Main(), name))
	}
	report = j.summary()
	report.Unimplemented, report.ExamplesSkipped = names(lacking(all, false)), skipped
	if request.ToRun {
		for _, v := range lacking(all, true) {
			j.add(v)
		}
	}
	report.Findings, report.Omitted = assemble(errs, j.violations)
	report.Omitted += j.omitted
	return report
}

// assemble shares lexicon.MaxFindings out, so that neither kind hides the other.
func assemble(errs []*syntax.Error, violations []violation) (findings []lexicon.Finding, omitted int) {
	total := len(errs) + len(violations)
	violations = violations[:min(len(violations), max(lexicon.MaxFindings-len(errs), lexicon.MaxFindings/2))]
	for _, err := range errs[:min(len(errs), lexicon.MaxFindings-len(violations))] {
		findings = append(findings, load.Finding(err))
	}
	known := &places{found: map[syntax.Pos]lexicon.Place{}}
	for _, v := range violations {
		findings = append(findings, v.finding(known))
	}
	return findings, total - len(findings)
}

func noEntry(main *syntax.File, name string) violation {
	const most = 12
	var there []string
	for _, fn := range main.Funcs[:min(len(main.Funcs), most)] {
		there = append(there, clip(fn.Name))
	}
	hint := "name one of its functions: " + strings.Join(there, ", ")
	if more := len(main.Funcs) - most; more > 0 {
		hint += fmt.Sprintf(" and %d more", more)
	} else if there == nil {
		hint = "it has no function at all; add one"
	}
	message := fmt.Sprintf("the file has no function `%s`", clip(name))
	return violation{at: syntax.Pos{Source: main.Source}, denial: denial{rule: lexicon.RuleNoEntry, message: message, hint: hint}}
}

// lacking is the nearest use of each function that the interpreter does not have. The first names them all.
func lacking(all []*reached, fromEntry bool) (uses []violation) {
	seen := map[string]bool{}
	for _, r := range all {
		for _, name := range r.uses.Std {
			if seen[name.Std] || fromEntry && !r.fromEntry {
				continue
			}
			if seen[name.Std] = true; !std.Has(name.Std) {
				uses = append(uses, violation{in: r, at: name.Pos, std: name.Std, denial: denial{
					rule: lexicon.RuleUnimplemented, message: "Bailey's interpreter does not have " + name.Std,
					hint: "do without it, or run the program with upstream's `lex` as a command, held by the perimeter alone",
				}})
			}
		}
	}
	if len(uses) > 1 {
		uses[0].message += ", nor " + strings.Join(names(uses[1:]), ", ")
	}
	return uses
}

func names(uses []violation) (sorted []string) {
	for _, use := range uses {
		sorted = append(sorted, use.std)
	}
	slices.Sort(sorted)
	return sorted
}
