// Package supervisor owns each run's outcome. It gives up on boxes whose host
// is lost, has dead boxes rebuilt, submits the children that boxes ask for, and
// writes the one event that ends a run. It also applies each tenant's retention.
package supervisor

import (
	"context"
	"sync"
	"time"

	"github.com/bailey-runtime/bailey/internal/lease"
	"github.com/bailey-runtime/bailey/internal/service"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
)

// Run serves until ctx ends. A holder whose lease it has never seen is given
// leasePeriod to show itself.
func Run(ctx context.Context, env service.Env, leasePeriod time.Duration) error {
	loop := service.NewLoop(env)
	hosts, err := lease.Observe(ctx, env.Bus, env.Roster, leasePeriod, loop.Poke)
	if err != nil {
		return err
	}
	loop.Decide = func(open []*fold.Run, now time.Time) (plan service.Plan) {
		family, tenants := fold.FamilyOf(open), env.Roster.Now().Tenants
		for _, run := range open {
			data, wake := decide(run, facts{holderLost: run.Held() && hosts.Lost(run.Placement.Holder), orphaned: family.Orphaned(run)}, now)
			plan.Add(run.Key, data)
			plan.WakeBy(wake)
			// Here and not in the perimeter, so that no worker needs leave to submit runs.
			// A child that was recalled is submitted too: its sealed chain is what settles it.
			for _, child := range run.Children {
				about := event.About{Key: event.Key{Tenant: run.Key.Tenant, Run: child.Run}, Trace: run.Trace}
				plan.Submissions = append(plan.Submissions, service.Submission{About: about, Request: child.Request})
			}
			if tenants[run.Key.Tenant].Revoked && stoppable(run) {
				plan.Stops = append(plan.Stops, run.About())
			}
		}
		return plan
	}
	ctx, stop := context.WithCancel(ctx)
	var upkeep sync.WaitGroup
	upkeep.Go(func() { keepUp(ctx, env) })
	defer upkeep.Wait()
	defer stop()
	return loop.Run(ctx)
}
