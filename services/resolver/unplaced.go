package resolver

import (
	"cmp"
	"slices"
	"time"

	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// The resolver's own reasons for a refusal.
const (
	reasonQueueTimeout problem.Reason = "queue_timeout"
	reasonFull                        = problem.Reason(event.WaitRoom)
	reasonQuota                       = problem.Reason(event.WaitQuota)
	reasonAway                        = problem.Reason(event.WaitReturn)
)

var whys = map[event.Wait]string{
	event.WaitProbe:  "the hosts have yet to say whether they can run it",
	event.WaitHost:   "no host is alive",
	event.WaitReturn: "every host that can run it is draining, stopped or lost",
	event.WaitRoom:   "every host that can run it is at capacity",
	event.WaitQuota:  "its tenant has as many runs going as its quota allows",
}

// noHost is for a run that no host which takes work could run, even if it were empty.
func (r *round) noHost(run *fold.Run, p *pool) {
	asked, child := run.Manifest().Resources, run.Request.Parent != nil
	switch {
	case !r.sites.alive:
		r.wait(run, event.WaitHost)
	case !child && (p.away.fits(asked) || r.hadHost(run)):
		r.wait(run, event.WaitReturn)
	case p.probing.fits(asked) || !child && p.untried.fits(asked):
		r.wait(run, event.WaitProbe)
	case p.away.fits(asked):
		r.refuseChild(run, reasonAway, "try again later, or ask the operator")
	default:
		r.refuse(run, event.WaitProbe, func() *problem.Problem { return host.GapAcross(r.sites.leases(), run.Manifest()) })
	}
}

// hadHost keeps a run waiting for a host that is away for longer than leases
// are remembered, provided that a deadline will end the wait.
func (r *round) hadHost(run *fold.Run) bool {
	promised := func(w event.Wait) bool { return w != event.WaitProbe && w != event.WaitHost }
	return r.queueLimitOf(run) > 0 && (run.Placement != nil || slices.ContainsFunc(run.Waited, promised))
}

// A child that queued could wait for ever for what its own ancestors hold.
func (r *round) noRoom(run *fold.Run) {
	if run.Request.Parent == nil {
		r.wait(run, event.WaitRoom)
		return
	}
	r.refuseChild(run, reasonFull, "try again when another child has ended, or ask for less memory or fewer CPUs")
}

func (r *round) noQuota(run *fold.Run, maxRuns uint32) {
	if run.Request.Parent == nil {
		r.wait(run, event.WaitQuota)
		return
	}
	r.refuse(run, event.WaitProbe, func() *problem.Problem {
		return problem.Refused(reasonQuota, "its tenant has the %d children going that its quota allows, and a child does not queue", fold.ChildrenPerRun*uint64(maxRuns)).
			Fix("try again when another child has ended, or have the operator raise the quota")
	})
}

func (r *round) refuseChild(run *fold.Run, reason problem.Reason, fix string) {
	r.refuse(run, event.WaitProbe, func() *problem.Problem {
		return problem.Refused(reason, "%s, and a child does not queue", whys[event.Wait(reason)]).Fix("%s", fix)
	})
}

func (r *round) queueLimitOf(run *fold.Run) time.Duration {
	return cmp.Or(time.Duration(r.lines[run.Key.Tenant].terms.QueueSecs)*time.Second, r.queueLimit)
}

// wait has no deadline for a run that has started: its wall clock is that.
func (r *round) wait(run *fold.Run, reason event.Wait) {
	if limit := r.queueLimitOf(run); limit > 0 && run.Started == nil {
		deadline := run.RequestedAt.Add(limit)
		if !r.now.Before(deadline) {
			r.refuse(run, reason, func() *problem.Problem {
				return problem.Refused(reasonQueueTimeout, "it did not start within its tenant's queue deadline of %s: %s", limit, whys[reason]).
					Fix("nothing ran, so submit it again; or have the operator add hosts, or raise the tenant's quota or deadline")
			})
			return
		}
		r.out.WakeBy(deadline)
	}
	r.queue(run, reason)
}

// refuse queues the run instead, for the reason given, while the view may lack a host.
func (r *round) refuse(run *fold.Run, meanwhile event.Wait, why func() *problem.Problem) {
	if !r.whole {
		r.out.unsure = true
		r.queue(run, meanwhile)
	} else if r.notices < batch {
		r.notices++
		r.out.Add(run.Key, event.RunRefused{Attempt: run.Attempt, Request: run.RequestDigest, Problem: why().Clipped()})
	}
}

// queue gives each reason once, so a run's chain does not grow as the reason flickers.
func (r *round) queue(run *fold.Run, reason event.Wait) {
	probing := reason == event.WaitProbe
	if r.notices == batch || run.Phase == fold.Queued && (probing || slices.Contains(run.Waited, reason)) {
		return
	}
	r.notices++
	r.out.Add(run.Key, event.RunQueued{Attempt: run.Attempt, Reason: reason, Why: whys[reason], Probing: probing})
}
