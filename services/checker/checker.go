// Package checker is the first gate. It admits a request that is valid and
// within its tenant's ceiling, and whose program, if that is in Lex, is within
// its grant. It refuses any other before a box exists.
package checker

import (
	"context"

	"github.com/bailey-runtime/bailey/internal/ceiling"
	"github.com/bailey-runtime/bailey/internal/service"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Run serves until ctx ends.
func Run(ctx context.Context, env service.Env, ceilings ceiling.Lookup) error {
	loop := service.NewLoop(env)
	desk := desk{judge: func(run *fold.Run) event.Data { return decide(run, ceilings) }, poke: loop.Poke}
	loop.Decide = desk.plan
	return loop.Run(ctx)
}

// decide gives the verdict on a run that waits for one. For a Lex program that can take seconds.
func decide(run *fold.Run, ceilings ceiling.Lookup) event.Data {
	if run.Malformed != nil {
		return refusal(run, run.Malformed)
	}
	if err := run.Request.Validate(); err != nil {
		return refusal(run, err)
	}
	limit, err := ceilings(run.Key.Tenant)
	if err != nil {
		return refusal(run, err)
	}
	effective, over := ceiling.Admit(run.Request.Manifest, limit)
	if over != nil {
		return refusal(run, over)
	}
	admitted := event.RunAdmitted{
		Attempt: run.Attempt, Request: run.RequestDigest,
		ManifestID: run.Request.Manifest.ID(), Effective: effective, Check: event.CheckNone,
	}
	if run.Request.Program.Lex != nil {
		return checkLex(run, admitted)
	}
	return admitted
}

func refusal(run *fold.Run, err error) event.RunRefused {
	return event.RunRefused{Attempt: run.Attempt, Request: run.RequestDigest, Problem: problem.From(err).Clipped()}
}
