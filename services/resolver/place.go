package resolver

import (
	"context"
	"slices"
	"time"

	"github.com/bailey-runtime/bailey/internal/lease"
	"github.com/bailey-runtime/bailey/internal/service"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

const (
	// fleetQueueLimit is for a tenant whose terms set none. Outside a fleet a run waits for good.
	fleetQueueLimit = time.Hour
	lookAgain       = 250 * time.Millisecond
)

// newPlacer returns the resolver's decider, which calls poke when the hosts change.
func newPlacer(ctx context.Context, env service.Env, poke func()) (service.Decider, error) {
	hosts, err := lease.Observe(ctx, env.Bus, env.Roster, lease.DefaultPeriod, poke)
	if err != nil {
		return nil, err
	}
	var queueLimit time.Duration
	if env.Member != nil {
		queueLimit = fleetQueueLimit
	}
	var last turns
	return func(open []*fold.Run, now time.Time) service.Plan {
		v := view{hosts: hosts.Known(), roster: env.Roster.Now(), turns: last, queueLimit: queueLimit, now: now}
		result := decide(open, v)
		// A refusal is final, so it is worth a trip to the bus.
		if result.unsure && (v.heardAll() || hosts.Patient()) && hosts.CaughtUp(ctx) {
			v.hosts, v.whole = hosts.Known(), true
			result = decide(open, v)
		}
		if result.unsure {
			result.WakeBy(now.Add(lookAgain))
		}
		last = result.turns
		return result.Plan
	}, nil
}

// heardAll reports whether the view has a lease from every worker on the roster.
func (v view) heardAll() bool {
	heard := make(map[string]bool, len(v.hosts))
	for _, h := range v.hosts {
		heard[string(h.Holder.Host)] = true
	}
	for _, member := range v.roster.Members {
		if member.Service == trust.Perimeter && !member.Revoked && !heard[member.Name] {
			return false
		}
	}
	return true
}

// members leaves out the hosts whose keys were revoked after they signed their leases.
func (v view) members() []lease.Sighting {
	return slices.DeleteFunc(slices.Clone(v.hosts), func(h lease.Sighting) bool { return v.roster.Members[h.Key].Revoked })
}
