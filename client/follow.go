package client

import (
	"cmp"
	"context"
	"io"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/trail"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
)

// Watcher is what a caller wants to see of a run. Any field may be nil.
type Watcher struct {
	// Stdout and Stderr get the program's bytes, exactly and in order. While
	// a Write blocks, nothing is dropped: the box is slowed instead.
	Stdout, Stderr io.Writer
	// Gap is told of bytes that are no longer on the bus: they were dropped
	// while no reader was attached, or by gc.
	Gap func(stream event.Stream, bytes uint64)
	// Event is told of each accepted event once it is in the chain, with the
	// status after it. It may be called while Stdout or Stderr is being written.
	Event func(data event.Data, status Status)
	// Until ends Follow early, with no error, once it returns true.
	Until func(Status) bool
}

// Follow shows the run from its beginning, and returns when its chain is
// sealed and all its output written. It outlasts restarts of the services and
// the bus. If ctx ends or a Write fails, the run goes on.
func (r *Run) Follow(ctx context.Context, w Watcher) (Status, error) {
	if err := r.key.Validate(); err != nil {
		return Status{}, err
	}
	defer r.detach()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	out := r.newOutput(w)
	if out.Wanted() {
		if err := r.attach(); err != nil {
			return Status{}, r.c.explain(err)
		}
	} else {
		r.position.Store(^uint64(0))
	}
	stopOutput, stopInput := func() {}, func(bool) {}
	started := false

	rec := r.newRecord()
	err := r.c.bus.Follow(ctx, rec.Query(), func(m bus.Message) error {
		read, err := rec.add(m)
		if err != nil {
			return err
		}
		if read.Event != nil {
			r.releaseIfRefused(read.Event)
			out.Note(read.Event)
			if w.Event != nil {
				w.Event(read.Event, rec.status())
			}
		}
		// Only now, so that the caller hears of the box before any of its output.
		if rec.Run.Started != nil && !started {
			started = true
			stopOutput, stopInput = out.Follow(ctx, fail), r.sendInput(ctx, fail)
		}
		if rec.Sealed() || w.Until != nil && w.Until(rec.status()) {
			return bus.ErrStop
		}
		return nil
	})
	stopInput(rec.Run.Phase == fold.Ended)
	stopOutput()
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err == nil && rec.Sealed() && started {
		err = out.Finish(ctx)
	}
	return rec.status(), r.c.explain(err)
}

// Logs writes the output that the run has printed so far. Only the Watcher's
// Stdout, Stderr and Gap are used.
func (r *Run) Logs(ctx context.Context, w Watcher) (Status, error) {
	defer r.detach()
	if err := cmp.Or(r.key.Validate(), r.attach()); err != nil {
		return Status{}, r.c.explain(err)
	}
	out := r.newOutput(w)
	rec, err := r.read(ctx, func(l trail.Line) error {
		out.Note(l.Event)
		return nil
	})
	if err == nil {
		err = r.c.explain(out.Finish(ctx))
	}
	return rec.status(), err
}

func (r *Run) newOutput(w Watcher) *trail.Output {
	return trail.NewOutput(r.c.bus.For(r.key.Tenant), r.c.keys, r.key, trail.Sinks{Stdout: w.Stdout, Stderr: w.Stderr, Gap: w.Gap}, &r.position)
}
