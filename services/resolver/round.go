package resolver

import (
	"slices"
	"time"

	"github.com/bailey-runtime/bailey/internal/lease"
	"github.com/bailey-runtime/bailey/internal/service"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/roster"
)

// batch bounds a round's placements, its reservations and its other events, each
// of which may look at every host. The loop decides again once it has published them.
const batch = 64

// view is all that a round knows beside the runs.
type view struct {
	hosts []lease.Sighting
	// whole means that no host is missing through the resolver's own fault. Only then is a run refused for want of one.
	whole      bool
	roster     roster.Roster
	turns      turns
	queueLimit time.Duration
	now        time.Time
}

// outcome is what a round decides.
type outcome struct {
	service.Plan
	// turns are for the next round's view.
	turns turns
	// unsure means that a whole view might refuse a run.
	unsure bool
}

type round struct {
	view
	out    outcome
	sites  *sites
	family *fold.Family
	lines  map[event.Tenant]*line

	placements, reservations, notices int
}

func waits(run *fold.Run) bool {
	return (run.Phase == fold.Admitted || run.Phase == fold.Queued) && run.Stop == nil
}

// decide is pure.
func decide(open []*fold.Run, v view) outcome {
	if !slices.ContainsFunc(open, waits) {
		return outcome{}
	}
	r := &round{
		view: v, out: outcome{turns: turns{}}, sites: newSites(v.members(), v.roster.Draining),
		family: fold.FamilyOf(open), lines: map[event.Tenant]*line{},
	}
	var children, rebuilt []*fold.Run
	for _, run := range open {
		l := r.lineOf(run.Key.Tenant)
		if run.Held() {
			l.take(run, r.sites.occupy(run))
		} else if owed(run) {
			l.owed++
		}
		switch {
		case !waits(run) || l.terms.Revoked || r.family.Orphaned(run) != nil:
		case run.Request.Parent != nil:
			children = append(children, run)
		case run.Started != nil:
			rebuilt = append(rebuilt, run)
		default:
			l.join(run, v.turns[run.Key.Tenant])
		}
	}
	// A child cannot wait, and a rebuilt run has had its turn and is on the clock.
	for _, run := range slices.Concat(children, rebuilt) {
		r.consider(run)
	}
	r.inTurn()
	return r.out
}

// consider decides one run, and reports whether it was placed.
func (r *round) consider(run *fold.Run) bool {
	if r.placements == batch {
		return false
	}
	l, m := r.lines[run.Key.Tenant], run.Manifest()
	p := r.sites.poolFor(m, run.Gone)
	switch {
	case !p.ready.fits(m.Resources):
		r.noHost(run, p)
		return false
	case !l.admits(run):
		r.noQuota(run, l.terms.MaxRuns)
		return false
	}
	var beside *site
	if parents := r.family.Ancestors(run); parents != nil {
		beside = r.sites.byHolder[parents[0].Placement.Holder]
	}
	found, ok := p.choose(m.Resources, beside)
	if !ok {
		r.reserve(run, l, p)
		r.noRoom(run)
		return false
	}
	claim := found.Offer.Claim(m.Resources)
	found.load = found.load.Plus(claim)
	if l.take(run, claim); owed(run) {
		l.owed--
	}
	l.since = r.now
	r.placements++
	r.out.Add(run.Key, event.RunPlaced{Attempt: run.Attempt, Request: run.RequestDigest, Holder: found.Holder, Rung: found.rung})
	return true
}

// reserve keeps a host for the first of a tenant's runs that finds no room.
// Otherwise small runs would take each bit that comes free, and a large one never start.
func (r *round) reserve(run *fold.Run, l *line, p *pool) {
	tenant := run.Key.Tenant
	if l.blocked || run.Request.Parent != nil {
		return
	}
	l.blocked = true
	if r.out.turns[tenant] = r.turns[tenant]; r.turns[tenant].run != run.Key.Run {
		r.out.turns[tenant] = turn{run: run.Key.Run, since: r.now}
	}
	// Never more than half, rounded up, or one tenant could idle the fleet behind long runs of its own.
	for range min(r.out.turns[tenant].hosts(r.now), (len(p.seats)+1)/2, batch-r.reservations) {
		r.reservations++
		p.reserve(run.Manifest().Resources)
	}
}
