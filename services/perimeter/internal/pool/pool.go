// Package pool keeps boxes booted ahead, in the shapes that recent runs have had.
// A spare is given to one run or discarded, and no box ever comes back.
package pool

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

// A spare is replaced when the run that took it has had a head start, or else once
// its box is gone and its client has had the time to hear of that.
const (
	headStart = 250 * time.Millisecond
	lastWords = 10 * time.Millisecond
)

// Config is how a pool is set up.
type Config struct {
	// Room says how many spares there may be just now.
	Room func() int
	// Lifetime is how long a spare waits, and how long a shape is remembered.
	Lifetime time.Duration
	// Report is told of failures that cost no run anything.
	Report func(error)
}

// Pool is safe for concurrent use. It boots nothing by itself until Keep is called.
type Pool struct {
	config Config
	wake   chan struct{}

	mu sync.Mutex
	// spares has the oldest first.
	spares  []*spare
	demands demands
}

// kind is what a run and a spare must have in common. Rungs are compared with ==.
type kind struct {
	rung  box.Poolable
	shape box.Shape
}

type spare struct {
	kind    kind
	expires time.Time
	// booted is closed once Spare is set, or is known to stay nil.
	booted chan struct{}
	box.Spare
	abort context.CancelFunc
}

// New returns an empty pool.
func New(config Config) *Pool { return &Pool{config: config, wake: make(chan struct{}, 1)} }

func kindOf(rung box.Rung, spec box.Spec) (k kind, blank box.Spec, ok bool) {
	if k.rung, ok = rung.(box.Poolable); ok {
		blank, k.shape, ok = k.rung.Blank(spec)
	}
	return k, blank, ok
}

// Start is rung.Start, from a spare if there is a good one.
func (p *Pool) Start(ctx context.Context, rung box.Rung, spec box.Spec, ports box.Ports) (box.Box, error) {
	k, blank, ok := kindOf(rung, spec)
	if !ok {
		p.Review()
		return rung.Start(ctx, spec, ports)
	}
	started, err := p.startSpare(ctx, p.take(k, blank), spec, ports)
	if errors.Is(err, box.ErrSpoilt) {
		started, err = rung.Start(ctx, spec, ports)
	}
	if err != nil {
		return nil, err
	}
	return &drawn{Box: started, pool: p, refill: time.AfterFunc(headStart, p.Review)}, nil
}

// take returns nil if there is no spare. One that is still booting is nearer to ready than a new box.
func (p *Pool) take(k kind, blank box.Spec) (taken *spare) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	if i := slices.IndexFunc(p.spares, func(s *spare) bool { return s.kind == k && now.Before(s.expires) }); i >= 0 {
		taken = p.spares[i]
		p.spares = slices.Delete(p.spares, i, i+1)
	}
	p.demands.note(k, blank, now.Add(p.config.Lifetime), taken != nil && taken.isBooted())
	return taken
}

func (s *spare) isBooted() bool {
	select {
	case <-s.booted:
		return true
	default:
		return false
	}
}

func (p *Pool) startSpare(ctx context.Context, s *spare, spec box.Spec, ports box.Ports) (box.Box, error) {
	if s == nil {
		return nil, box.ErrSpoilt
	}
	keep := context.AfterFunc(ctx, s.abort)
	<-s.booted
	if keep(); s.Spare == nil {
		return nil, box.ErrSpoilt
	}
	started, err := s.Start(ctx, spec, ports)
	if errors.Is(err, box.ErrSpoilt) {
		p.config.Report(err)
		// What spoilt one has most likely spoilt the others.
		p.expire(s.kind)
	}
	return started, err
}

func (p *Pool) expire(k kind) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.spares {
		if s.kind == k {
			s.expires = time.Time{}
		}
	}
}

// drawn is a box whose end is the time to boot the next.
type drawn struct {
	box.Box
	pool   *Pool
	refill *time.Timer
}

func (d *drawn) Destroy() error {
	defer d.refill.Reset(lastWords)
	return d.Box.Destroy()
}
