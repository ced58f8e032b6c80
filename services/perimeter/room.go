package perimeter

import (
	"cmp"
	"slices"

	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Reasons for which a host gives a run back, to be placed again.
const (
	reasonNoRoom   problem.Reason = "host_full"
	reasonNoQuota  problem.Reason = "quota_full"
	reasonDraining problem.Reason = "host_draining"
)

// crowdedOut says why a placed run may not start, if the host or its tenant has no room for it.
//
// Resolvers race, so a placement is not believed. Only the runs that were placed
// earlier in the stream count. Every perimeter that sees this placement has seen
// those, so hosts that never talk to each other still keep to one quota.
func crowdedOut(run *fold.Run, open []*fold.Run, offer host.Offer, maxRuns uint32) *problem.Problem {
	claim := offer.Claim(run.Manifest().Resources)
	if !offer.Capacity.Holds(claim) {
		return nil // it would never fit, and the gate says so
	}
	var boxes fold.Boxes
	for _, other := range open {
		if !other.Held() || other.PlacedAt >= run.PlacedAt {
			continue
		}
		if other.Key.Tenant == run.Key.Tenant {
			boxes = boxes.With(other)
		}
		if other.Placement.Holder == run.Placement.Holder {
			claim = claim.Plus(offer.Claim(other.Manifest().Resources))
		}
	}
	switch {
	case !boxes.Admit(run, maxRuns):
		return problem.Failed(reasonNoQuota, "other runs took its tenant's quota first")
	case !offer.Capacity.Holds(claim):
		return problem.Failed(reasonNoRoom, "other runs took the room on %s first", run.Placement.Holder.Host)
	}
	return nil
}

// placedOn lists the runs that have, or are to have, a box on the host, in the order of placement.
func placedOn(id host.ID, open []*fold.Run) (runs []*fold.Run) {
	for _, run := range open {
		if run.Held() && run.Placement.Holder.Host == id {
			runs = append(runs, run)
		}
	}
	slices.SortStableFunc(runs, func(a, b *fold.Run) int { return cmp.Compare(a.PlacedAt, b.PlacedAt) })
	return runs
}

// giveBack spends neither the run's attempt nor a reprovision, and lets it come back.
func giveBack(run *fold.Run, why *problem.Problem) event.Data {
	return event.BoxDied{Box: run.Box(), Problem: why, Planned: true}
}

func drained(id host.ID) *problem.Problem {
	return problem.Failed(reasonDraining, "the operator is draining its host, %s", id)
}
