package pool

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

// Keep boots spares, one at a time, and discards those that are not wanted. When ctx ends it discards them all.
func (p *Pool) Keep(ctx context.Context) {
	for ctx.Err() == nil {
		unwanted, lacking, again := p.plan(p.config.Room(), time.Now())
		p.discard(unwanted)
		if lacking != nil {
			if err := p.boot(ctx, lacking.kind, lacking.blank); err != nil && !errors.Is(err, context.Canceled) {
				p.config.Report(fmt.Errorf("booting a spare box: %w", err))
			}
			continue
		}
		select {
		case <-ctx.Done():
		case <-p.wake:
		case <-again:
		}
	}
	unwanted, _, _ := p.plan(0, time.Now())
	p.discard(unwanted)
}

// Review has Keep ask for the room again. It does not wait.
func (p *Pool) Review() {
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

// plan takes the unwanted spares out of the pool, and names one that it lacks.
func (p *Pool) plan(room int, now time.Time) (unwanted []*spare, lacking *demand, again <-chan time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.demands.forget(now)
	shares := p.demands.share(room)
	p.spares = slices.DeleteFunc(p.spares, func(s *spare) bool {
		if shares[s.kind] == 0 || !now.Before(s.expires) {
			unwanted = append(unwanted, s)
			return true
		}
		shares[s.kind]--
		return false
	})
	if i := slices.IndexFunc(p.demands, func(d demand) bool { return shares[d.kind] > 0 }); i >= 0 {
		lacking = new(p.demands[i])
	}
	if len(p.spares) > 0 {
		again = time.After(p.spares[0].expires.Sub(now))
	}
	return unwanted, lacking, again
}

func (p *Pool) discard(spares []*spare) {
	for _, s := range spares {
		if <-s.booted; s.Spare == nil {
			continue
		}
		if err := s.Discard(); err != nil {
			p.config.Report(err)
		}
	}
}

// Stock boots one spare for the like of spec, if the rung can, and returns when that is ready.
func (p *Pool) Stock(ctx context.Context, rung box.Rung, spec box.Spec) error {
	k, blank, ok := kindOf(rung, spec)
	if !ok {
		return nil
	}
	return p.boot(ctx, k, blank)
}

func (p *Pool) boot(ctx context.Context, k kind, blank box.Spec) error {
	ctx, abort := context.WithCancel(ctx)
	defer abort()
	s := &spare{kind: k, expires: time.Now().Add(p.config.Lifetime), booted: make(chan struct{}), abort: abort}
	defer close(s.booted)
	p.mu.Lock()
	p.spares = append(p.spares, s)
	p.mu.Unlock()

	booted, err := k.rung.Boot(ctx, blank)
	if err == nil {
		s.Spare = booted
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.spares = slices.DeleteFunc(p.spares, func(other *spare) bool { return other == s })
	// It is not tried again until runs ask for it anew.
	p.demands.drop(k)
	return err
}
