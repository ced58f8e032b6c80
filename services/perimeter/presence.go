package perimeter

import (
	"context"
	"encoding/json"
	"reflect"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/lease"
	"github.com/bailey-runtime/bailey/schemas/host"
)

// presence keeps the perimeter's lease, and its boxes frozen while it cannot.
type presence struct {
	p      *perimeter
	holder *lease.Holder
	// renewed is when the last renewal that succeeded was sent.
	renewed time.Time
	// reported is what that renewal said that the host was doing.
	reported host.Activity
	// asked holds clients' requests for a probe. One that finds it full is dropped, and asks again.
	asked chan *nats.Msg
}

func (p *perimeter) announce(ctx context.Context) (*presence, error) {
	pr := &presence{p: p, holder: lease.NewHolder(p.env.Bus, p.env.Signer, p.holder, p.config.Lease), asked: make(chan *nats.Msg, 16)}
	if _, err := p.env.Bus.Conn.ChanSubscribe(host.ProbeSubject, pr.asked); err != nil {
		return nil, err
	}
	return pr, bus.Retry(ctx, func() error { return pr.renew(ctx) })
}

// beat is the time between renewals, and the most that one may take. Boxes
// freeze after two missed beats and a bit, well before a period is over.
func (pr *presence) beat() time.Duration { return pr.p.config.Lease / 4 }

func (pr *presence) renew(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, pr.beat())
	defer cancel()
	sent, doing := time.Now(), pr.p.doing()
	pr.holder.Report(doing)
	err := pr.holder.Renew(ctx, pr.p.ladder.offer())
	if err == nil {
		pr.renewed, pr.reported = sent, doing
	}
	return err
}

func (pr *presence) keep(ctx context.Context) {
	ticker := time.NewTicker(pr.beat())
	defer ticker.Stop()
	frozen := false
	freezeIfOverdue := func() {
		if !frozen && time.Since(pr.renewed) > 5*pr.beat()/2 {
			pr.p.env.Log.Warn().Msg("the lease is overdue; freezing every box")
			frozen = true
			pr.p.setFrozen(true)
		}
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			pr.p.ladder.forgetGaps()
		case <-pr.p.ladder.changed:
			// A waiting run may now need the next rung up.
			pr.p.loop.Poke()
		case <-pr.p.emptied:
		case request := <-pr.asked:
			pr.answer(ctx, request)
			continue
		}
		// Also before renewing: this process may itself have been stopped.
		freezeIfOverdue()
		if pr.renew(ctx) != nil {
			freezeIfOverdue()
		} else if frozen && pr.caughtUp(ctx) {
			pr.p.env.Log.Info().Msg("the lease is renewed; thawing the boxes whose attempts are still current")
			frozen = false
			pr.p.setFrozen(false)
		}
	}
}

// answer replies once the lease shows the probes that the request began, and the load.
func (pr *presence) answer(ctx context.Context, request *nats.Msg) {
	var wanted host.Probe
	if err := json.Unmarshal(request.Data, &wanted); err != nil {
		pr.p.env.Log.Warn().Err(err).Msg("ignored a malformed request for a probe")
		return
	}
	before := pr.p.ladder.offer()
	if pr.p.probe(wanted); reflect.DeepEqual(before, pr.p.ladder.offer()) && pr.reported == pr.p.doing() || pr.renew(ctx) == nil {
		_ = request.Respond(nil) // the client reads the leases either way
	}
}

// caughtUp reports whether every attempt that went stale has been abandoned.
func (pr *presence) caughtUp(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, pr.beat())
	defer cancel()
	return pr.p.loop.Sync(ctx) == nil
}

func (pr *presence) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if err := pr.holder.Release(ctx); err != nil {
		pr.p.env.Log.Warn().Err(err).Msg("could not release the lease; it will run out")
	}
}

func (p *perimeter) setFrozen(frozen bool) {
	p.mu.Lock()
	p.frozen = frozen
	p.mu.Unlock()
	p.each(func(a *attempt) { a.setFrozen(frozen) })
}
