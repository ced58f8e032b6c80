package checker

import (
	"github.com/bailey-runtime/bailey/internal/lex/gate"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/lexicon"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// purpose says whether a program is about to be called, and so needs its function and arguments.
type purpose bool

const toRun purpose = true

// unsound is the refusal of a Lex program, with all that was found.
type unsound struct {
	*problem.Problem
	report lexicon.Report
}

func (u *unsound) Unwrap() error { return u.Problem }

// checkLex completes the admission of a Lex program, if there is one.
func checkLex(admitted event.RunAdmitted, program *lexicon.Invocation, why purpose) (event.RunAdmitted, error) {
	if program == nil {
		return admitted, nil
	}
	bundle, err := program.Bundle()
	if err != nil {
		return admitted, err
	}
	report, refused := gate.Check(gate.Request{
		Bundle: bundle, Manifest: admitted.Effective, Function: program.Function, Args: program.Args, ToRun: why == toRun,
	})
	if refused != nil {
		return admitted, &unsound{refused, report}
	}
	admitted.Check, admitted.Effects, admitted.Hosts = event.CheckLex, report.Effects, report.Hosts
	return admitted, nil
}
