package perimeter

import (
	"context"
	"sync"
	"time"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/lease"
)

// presence keeps the perimeter's lease, and its boxes frozen while it cannot.
type presence struct {
	p      *perimeter
	holder *lease.Holder
	// renewed is when the last renewal that succeeded was sent.
	renewed time.Time
}

func (p *perimeter) announce(ctx context.Context) (*presence, error) {
	pr := &presence{p: p, holder: lease.NewHolder(p.env.Bus, p.env.Signer, p.holder, p.config.Lease)}
	return pr, bus.Retry(ctx, func() error { return pr.renew(ctx) })
}

// beat is the time between renewals, and the most that one may take. Boxes
// freeze after two missed beats and a bit, well before a period is over.
func (pr *presence) beat() time.Duration { return pr.p.config.Lease / 4 }

func (pr *presence) renew(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, pr.beat())
	defer cancel()
	sent := time.Now()
	err := pr.holder.Renew(ctx, pr.p.ladder.offer())
	if err == nil {
		pr.renewed = sent
	}
	return err
}

func (pr *presence) keep(ctx context.Context) {
	var mending sync.WaitGroup
	defer mending.Wait()
	mending.Go(func() { pr.p.ladder.mend(ctx) })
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
