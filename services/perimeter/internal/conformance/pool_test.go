package conformance

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/pool"
)

// sparesOnly is a rung that starts no box but a spare. Since most tests mount
// the subject, it makes mounts part of the shape, as no perimeter would.
type sparesOnly struct{ box.Poolable }

var errNoSpare = errors.New("the box did not come from a spare")

func (sparesOnly) Start(context.Context, box.Spec, box.Ports) (box.Box, error) {
	return nil, errNoSpare
}

func (s sparesOnly) Blank(spec box.Spec) (box.Spec, box.Shape, bool) {
	mounts := spec.Mounts
	spec.Mounts = nil
	blank, shape, ok := s.Poolable.Blank(spec)
	blank.Mounts = mounts
	return blank, shape + box.Shape(fmt.Sprintf("%q", mounts)), ok
}

func (r *rig) newPool() *pool.Pool {
	return pool.New(pool.Config{Room: func() int { return 1 }, Lifetime: time.Hour, Report: func(err error) { r.Log(err) }})
}

// Start takes the box from a pool, on every rung that can have one. A box that
// is refused, or cannot be booted, is left to the rung, as the perimeter leaves it.
func (r *rig) Start(ctx context.Context, spec box.Spec, ports box.Ports) (box.Box, error) {
	poolable, ok := r.Rung.(box.Poolable)
	if !ok || r.Check(spec) != nil {
		return r.Rung.Start(ctx, spec, ports)
	}
	for {
		spares := r.newPool()
		if unbooted := spares.Stock(ctx, sparesOnly{poolable}, spec); unbooted != nil {
			started, err := r.Rung.Start(ctx, spec, ports)
			if err == nil {
				r.Errorf("only a spare could not be booted: %v", unbooted)
			}
			return started, err
		}
		// Whatever else runs on the host may mount something, and so spoil a spare.
		if started, err := spares.Start(ctx, sparesOnly{poolable}, spec, ports); !errors.Is(err, errNoSpare) || !r.forgiveSpoilt() {
			return started, err
		}
	}
}

func (r *rig) forgiveSpoilt() bool { return r.spoilt.Add(1) <= 2 }
