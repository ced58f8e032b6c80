package checker

import (
	"github.com/bailey-runtime/bailey/internal/lex/gate"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/lexicon"
)

// findingsRoom keeps a refusal well under event.MaxSize.
const findingsRoom = 256 << 10

// checkLex completes the admission of a Lex program, or refuses it.
func checkLex(run *fold.Run, admitted event.RunAdmitted) event.Data {
	program := run.Request.Program.Lex
	bundle, err := program.Bundle()
	if err != nil {
		return refusal(run, err)
	}
	report, why := gate.Check(gate.Request{
		Bundle: bundle, Manifest: admitted.Effective, Function: program.Entry(), Args: program.Args, ToRun: true,
	})
	if why != nil {
		refused := refusal(run, why)
		refused.Findings = lexicon.Fit(report.Findings, findingsRoom)
		refused.FindingsOmitted = report.Omitted + len(report.Findings) - len(refused.Findings)
		return refused
	}
	admitted.Check, admitted.Effects, admitted.Hosts = event.CheckLex, report.Effects, report.Hosts
	return admitted
}
