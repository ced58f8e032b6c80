package resolver

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/bailey-runtime/bailey/internal/lease"
	"github.com/bailey-runtime/bailey/internal/service"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// newPlacer returns the resolver's decider, which calls poke when the hosts change.
func newPlacer(ctx context.Context, env service.Env, poke func()) (service.Decider, error) {
	hosts, err := lease.Observe(ctx, env.Bus, env.Roster, lease.DefaultPeriod, poke)
	if err != nil {
		return nil, err
	}
	return func(open []*fold.Run, _ time.Time) service.Plan { return decide(open, hosts.Live()) }, nil
}

// site is a live host during one round of decisions.
type site struct {
	lease host.Lease
	load  host.Load
	// awaited means that an older run waits for room here. Younger ones must
	// not take it, or a large run would never start.
	awaited bool
}

func decide(open []*fold.Run, leases []host.Lease) (plan service.Plan) {
	sites := make([]*site, len(leases))
	for i, lease := range leases {
		sites[i] = &site{lease: lease}
		for _, run := range open {
			if run.Held() && run.Placement.Holder == lease.Holder {
				sites[i].load = sites[i].load.With(run.Manifest().Resources)
			}
		}
	}
	family := fold.FamilyOf(open)
	// Children first: they cannot wait, and their parents hold room meanwhile.
	for _, children := range []bool{true, false} {
		for _, run := range open {
			waits := (run.Phase == fold.Admitted || run.Phase == fold.Queued) && run.Stop == nil
			if waits && children == (run.Request.Parent != nil) && family.Orphaned(run) == nil {
				plan.Add(run.Key, place(run, inOrder(sites, family.Ancestors(run))))
			}
		}
	}
	return plan
}

// inOrder puts the parent's host first, which has the child's image already, and then the least busy.
func inOrder(sites []*site, ancestors []*fold.Run) []*site {
	rank := func(s *site) int {
		if len(ancestors) > 0 && ancestors[0].Placement.Holder == s.lease.Holder {
			return -1
		}
		return int(s.load.Boxes)
	}
	slices.SortStableFunc(sites, func(a, b *site) int { return cmp.Compare(rank(a), rank(b)) })
	return sites
}

// place decides one run, and takes the room that it needs out of sites.
func place(run *fold.Run, sites []*site) event.Data {
	m := run.Manifest()
	var (
		gap  *problem.Problem
		busy []*site
		// probing is set if a host does not know yet. It finds out when it sees the run.
		probing *problem.Problem
	)
	for _, s := range sites {
		if slices.Contains(run.Gone, s.lease.Holder) {
			continue
		}
		rung, missing := s.lease.Offer.Match(m)
		load := s.load.With(m.Resources)
		switch {
		case missing != nil && missing.Reason == host.NotProbed:
			probing = missing
		case missing != nil:
			gap = cmp.Or(gap, missing)
		case s.awaited || !s.lease.Offer.Capacity.Holds(load):
			busy = append(busy, s)
		default:
			s.load = load
			return event.RunPlaced{Attempt: run.Attempt, Request: run.RequestDigest, Holder: s.lease.Holder, Rung: rung.Rung}
		}
	}
	why := "no host is alive"
	switch {
	case busy != nil && run.Request.Parent != nil:
		// It could wait for ever for room that its own ancestors hold.
		full := problem.Refused("at_capacity", "every host that can run it is at capacity, and a child does not queue").
			Fix("try again when another child has ended, or ask for less memory or fewer CPUs")
		return event.RunRefused{Attempt: run.Attempt, Request: run.RequestDigest, Problem: full}
	case busy != nil:
		busy[0].awaited, why = true, "every host that can run it is at capacity"
	case probing != nil:
		why = probing.Message
	case gap != nil:
		return event.RunRefused{Attempt: run.Attempt, Request: run.RequestDigest, Problem: gap.Clipped()}
	}
	if run.Phase == fold.Queued && run.Waiting.Why == why {
		return nil
	}
	return event.RunQueued{Attempt: run.Attempt, Why: why, Probing: busy == nil && probing != nil}
}
