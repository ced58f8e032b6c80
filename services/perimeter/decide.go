package perimeter

import (
	"context"
	"time"

	"github.com/bailey-runtime/bailey/internal/blob"
	"github.com/bailey-runtime/bailey/internal/service"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

// decide makes this host's boxes match the runs that are placed on it.
func (p *perimeter) decide(ctx context.Context, open []*fold.Run, now time.Time) (plan service.Plan) {
	p.mu.Lock()
	defer p.mu.Unlock()
	offer, family, roster := p.ladder.offer(), fold.FamilyOf(open), p.env.Roster.Now()
	plan.WakeBy(p.probeFor(open, offer, now))
	p.draining, p.cramped = roster.Draining[p.holder.Host], false
	placed := placedOn(p.holder.Host, open)
	current := make(map[trust.Position]bool, len(placed))
	for _, run := range placed {
		current[run.PlacedAt] = true
		switch a := p.attempts[run.PlacedAt]; {
		case run.Placement.Holder != p.holder:
			// We hold the host's lock and have swept it, so there is no need to wait out a lease.
			plan.Add(run.Key, event.BoxDied{Box: run.Box(), Problem: problem.Failed("perimeter_restarted", "its perimeter was restarted")})
		case a != nil:
			plan.Add(run.Key, a.follow(run, family, p.draining))
		case family.Orphaned(run) != nil || run.Stop != nil:
			// The supervisor ends it.
		case p.stopping:
			// Not planned, so that it is not placed with this holder again.
			plan.Add(run.Key, event.BoxDied{Box: run.Box(), Problem: shutDown()})
		case p.draining:
			plan.Add(run.Key, giveBack(run, drained(p.holder.Host)))
		default:
			if why := crowdedOut(run, open, offer, roster.Tenants[run.Key.Tenant].MaxRuns); why != nil {
				plan.Add(run.Key, giveBack(run, why))
			} else {
				p.launch(ctx, run, family, offer)
			}
		}
	}
	for id, a := range p.attempts {
		if !current[id] {
			a.abandon()
			delete(p.attempts, id)
		}
	}
	if p.activity.Roster != roster.Serial {
		p.activity.Roster = roster.Serial
		p.spares.Review()
		p.reportDrain()
	}
	return plan
}

// probeFor tries the rungs that queued runs need, and says when to be called again.
// Runs that wait for something else get a look once a second, and not at every event.
func (p *perimeter) probeFor(open []*fold.Run, offer host.Offer, now time.Time) (again time.Time) {
	var last host.Needs
	thorough := !now.Before(p.nextSweep)
	if thorough {
		p.nextSweep = now.Add(time.Second)
	}
	for _, run := range open {
		if run.Phase != fold.Queued {
			continue
		}
		if !thorough && !run.Waiting.Probing {
			again = p.nextSweep
			continue
		}
		if needs := host.NeedsOf(run.Manifest()); needs != last {
			last = needs
			p.probe(host.Probe{Rungs: offer.Unprobed(run.Manifest())})
		}
	}
	return again
}

// launch needs p.mu. It holds a run back while the box whose room that gets is still being removed.
func (p *perimeter) launch(ctx context.Context, run *fold.Run, family *fold.Family, offer host.Offer) {
	claim := offer.Claim(run.Manifest().Resources)
	if offer.Capacity.Holds(claim) && !offer.Capacity.Holds(p.activity.Load.Plus(claim)) {
		p.cramped = true
		return
	}
	tenant := run.Key.Tenant
	if p.stores[tenant] == nil {
		p.stores[tenant] = blob.Open(p.env.Bus.For(tenant).JS, string(tenant))
	}
	ctx, abandon := context.WithCancel(ctx)
	a := newAttempt(ctx, p, *run, lineageOf(family, run), p.stores[tenant], abandon)
	a.setFrozen(p.frozen)
	a.follow(run, family, false)
	p.attempts[run.PlacedAt], p.activity.Load = a, p.activity.Load.Plus(claim)
	p.working.Go(func() {
		defer p.vacate(claim)
		a.live(ctx)
	})
}

func (p *perimeter) vacate(claim host.Load) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.activity.Load = p.activity.Load.Minus(claim)
	if p.reportDrain(); p.cramped {
		p.loop.Poke()
	}
}

// reportDrain needs p.mu. It spares an operator who waits the time to the next renewal.
func (p *perimeter) reportDrain() {
	if p.draining && p.activity.Load.Boxes == 0 {
		signal(p.emptied)
	}
}

func (p *perimeter) doing() host.Activity {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.activity
}

func signal(to chan<- struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}
