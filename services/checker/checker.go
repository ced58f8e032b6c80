// Package checker is the first gate. It admits a request that is valid and
// within its tenant's ceiling, and refuses any other before a box exists.
package checker

import (
	"context"
	"time"

	"github.com/bailey-runtime/bailey/internal/ceiling"
	"github.com/bailey-runtime/bailey/internal/service"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Run serves until ctx ends.
func Run(ctx context.Context, env service.Env, ceilings ceiling.Lookup) error {
	loop := service.NewLoop(env)
	loop.Decide = func(open []*fold.Run, _ time.Time) (plan service.Plan) {
		for _, run := range open {
			plan.Add(run.Key, decide(run, ceilings))
		}
		return plan
	}
	return loop.Run(ctx)
}

func decide(run *fold.Run, ceilings ceiling.Lookup) event.Data {
	if run.Phase != fold.Requested || run.Stop != nil {
		return nil
	}
	refuse := func(err error) event.Data {
		return event.RunRefused{Attempt: run.Attempt, Request: run.RequestDigest, Problem: problem.From(err).Clipped()}
	}
	if run.Malformed != nil {
		return refuse(run.Malformed)
	}
	if err := run.Request.Validate(); err != nil {
		return refuse(err)
	}
	limit, err := ceilings(run.Key.Tenant)
	if err != nil {
		return refuse(err)
	}
	effective, over := ceiling.Admit(run.Request.Manifest, limit)
	if over != nil {
		return refuse(over)
	}
	return event.RunAdmitted{
		Attempt: run.Attempt, Request: run.RequestDigest,
		ManifestID: run.Request.Manifest.ID(), Effective: effective, Check: event.CheckNone,
	}
}
