// Package checker is the first gate. It admits a request that is valid and
// within its tenant's ceiling, whose capsules are genuine and need no more than
// they are given, and whose program, if that is in Lex, is within its grant.
// It refuses any other before a box exists.
package checker

import (
	"context"
	"errors"

	"github.com/bailey-runtime/bailey/internal/blob"
	"github.com/bailey-runtime/bailey/internal/ceiling"
	"github.com/bailey-runtime/bailey/internal/diskspace"
	"github.com/bailey-runtime/bailey/internal/service"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/lexicon"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// findingsRoom keeps a refusal well under event.MaxSize.
const findingsRoom = 256 << 10

// Run serves until ctx ends. It unpacks no capsule into the reserve.
func Run(ctx context.Context, env service.Env, ceilings ceiling.Lookup, reserve diskspace.Reserve) error {
	loop := service.NewLoop(env)
	c := &checker{ceilings: ceilings, stores: &stores{bus: env.Bus, options: blob.WriterOptions{Room: reserve.Room}}}
	desk := desk{ctx: ctx, judge: c.decide, poke: loop.Poke}
	loop.Decide = desk.plan
	return loop.Run(ctx)
}

type checker struct {
	ceilings ceiling.Lookup
	stores   *stores
}

// decide gives the verdict on a run that waits for one. parent is nil, or has
// vouched for it. If isSlow, this can take seconds, and the trees that the
// verdict names are shielded from gc until ctx ends.
func (c *checker) decide(ctx context.Context, run, parent *fold.Run) event.Data {
	admitted, err := c.admit(ctx, run, parent)
	if err != nil {
		return refusal(run, err)
	}
	return admitted
}

func (c *checker) admit(ctx context.Context, run, parent *fold.Run) (admitted event.RunAdmitted, err error) {
	if run.Malformed != nil {
		return admitted, run.Malformed
	}
	request := run.Request
	if err := request.Validate(); err != nil {
		return admitted, err
	}
	limit, err := c.ceilings(run.Key.Tenant)
	if err != nil {
		return admitted, err
	}
	effective, over := ceiling.Admit(request.Manifest, limit)
	if over != nil {
		return admitted, over
	}
	admitted = event.RunAdmitted{
		Attempt: run.Attempt, Request: run.RequestDigest,
		ManifestID: request.Manifest.ID(), Effective: effective, Check: event.CheckNone,
	}
	if hasCapsules(request) {
		if admitted, err = c.admitCapsules(ctx, run, parent, admitted); err != nil {
			return admitted, err
		}
	}
	return checkLex(admitted, request.Program.Lex, toRun)
}

func refusal(run *fold.Run, err error) event.RunRefused {
	refused := event.RunRefused{Attempt: run.Attempt, Request: run.RequestDigest, Problem: problem.From(err).Clipped()}
	var report lexicon.Report
	if checked, ok := errors.AsType[*unsound](err); ok {
		report = checked.report
	} else if unloaded, ok := errors.AsType[*lexicon.Error](err); ok {
		report.Findings = unloaded.Findings
	}
	refused.Findings = lexicon.Fit(report.Findings, findingsRoom)
	refused.FindingsOmitted = report.Omitted + len(report.Findings) - len(refused.Findings)
	return refused
}
