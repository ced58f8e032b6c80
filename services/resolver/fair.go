package resolver

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/host"
)

// patience is how long a run stays first in its tenant's line before it goes
// ahead of the tenants that hold less.
const patience = time.Minute

// turns holds, for each tenant, the first of its runs that found no room. It
// only orders the tenants, so nothing is lost when a restart forgets it.
type turns map[event.Tenant]turn

type turn struct {
	run   event.RunID
	since time.Time
}

// hosts is how many are kept for the run. It grows, since the first may be held by a run that lasts for days.
func (t turn) hosts(now time.Time) int {
	const most = 8
	return min(1+int(max(now.Sub(t.since), 0)/patience), most)
}

// line is one tenant during a round.
type line struct {
	tenant event.Tenant
	terms  event.TenantTerms
	boxes  fold.Boxes
	load   host.Load
	// owed counts the runs that keep their place in the quota while they are rebuilt.
	owed uint64
	// waiting are the runs that have had no box, oldest first.
	waiting []*fold.Run
	// first is the one of them that has the tenant's turn, and since is when it got that.
	first *fold.Run
	since time.Time
	// blocked is set once one of its runs has found no room.
	blocked bool
}

func (r *round) lineOf(tenant event.Tenant) *line {
	if r.lines[tenant] == nil {
		r.lines[tenant] = &line{tenant: tenant, terms: r.roster.Tenants[tenant], since: r.now}
	}
	return r.lines[tenant]
}

func (l *line) join(run *fold.Run, t turn) {
	if l.waiting = append(l.waiting, run); t.run == run.Key.Run {
		l.first, l.since = run, t.since
	}
}

func (l *line) take(run *fold.Run, claim host.Load) {
	l.boxes, l.load = l.boxes.With(run), l.load.Plus(claim)
}

func owed(run *fold.Run) bool {
	return run.Request.Parent == nil && run.Started != nil && (run.Phase == fold.Down || waits(run))
}

func (l *line) admits(run *fold.Run) bool {
	boxes := l.boxes
	if !owed(run) {
		boxes.Runs += l.owed
	}
	return boxes.Admit(run, l.terms.MaxRuns)
}

// inTurn considers the runs that have had no box: first those that are out of
// patience, and then always one of the tenant that holds the least of the fleet.
func (r *round) inTurn() {
	lines := slices.DeleteFunc(slices.Collect(maps.Values(r.lines)), func(l *line) bool { return len(l.waiting) == 0 })
	longest := func(a, b *line) int {
		return cmp.Or(a.since.Compare(b.since), a.waiting[0].RequestedAt.Compare(b.waiting[0].RequestedAt), cmp.Compare(a.tenant, b.tenant))
	}
	slices.SortFunc(lines, longest)
	for _, l := range lines {
		if l.first != nil && r.now.Sub(l.since) >= patience {
			l.waiting = slices.DeleteFunc(l.waiting, func(run *fold.Run) bool { return run == l.first })
			r.consider(l.first)
		}
	}
	neediest := func(a, b *line) int {
		return cmp.Or(cmp.Compare(r.sites.total.Share(a.load), r.sites.total.Share(b.load)), longest(a, b))
	}
	lines = slices.DeleteFunc(lines, func(l *line) bool { return len(l.waiting) == 0 })
	for slices.SortFunc(lines, neediest); len(lines) > 0; {
		l := lines[0]
		lines = lines[1:]
		if at := slices.IndexFunc(l.waiting, r.consider); at >= 0 && at+1 < len(l.waiting) {
			l.waiting = l.waiting[at+1:]
			place, _ := slices.BinarySearchFunc(lines, l, neediest)
			lines = slices.Insert(lines, place, l)
		}
	}
	if r.placements < batch {
		return
	}
	// Those whom the round did not reach keep their turns.
	for tenant, t := range r.turns {
		if l := r.lines[tenant]; l != nil && !l.blocked {
			r.out.turns[tenant] = t
		}
	}
}
