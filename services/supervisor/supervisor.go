// Package supervisor owns each run's outcome. It gives up on boxes whose host
// is lost, has dead boxes rebuilt, and writes the one event that ends a run.
package supervisor

import (
	"context"
	"time"

	"github.com/bailey-runtime/bailey/internal/lease"
	"github.com/bailey-runtime/bailey/internal/service"
	"github.com/bailey-runtime/bailey/schemas/fold"
)

// Run serves until ctx ends. A holder whose lease it has never seen is given
// leasePeriod to show itself.
func Run(ctx context.Context, env service.Env, leasePeriod time.Duration) error {
	loop := service.NewLoop(env)
	hosts, err := lease.Observe(ctx, env.Bus, env.Keys, leasePeriod, loop.Poke)
	if err != nil {
		return err
	}
	loop.Decide = func(open []*fold.Run, now time.Time) (plan service.Plan) {
		for _, run := range open {
			data, wake := decide(run, run.Held() && hosts.Lost(run.Placement.Holder), now)
			plan.Add(run.Key, data)
			plan.WakeBy(wake)
		}
		return plan
	}
	return loop.Run(ctx)
}
