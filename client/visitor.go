package client

import (
	"context"
	"sync"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/door"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
)

// visitor reads the chain only once the door has failed to answer, since a chain can be long.
// Its context then ends if the box of this attempt is gone, or with none if the run will have no more.
func (r *Run) visitor(ctx context.Context, attempt event.Attempt) (_ context.Context, _ door.Visitor, stop func()) {
	ctx, fail := context.WithCancelCause(ctx)
	watch := sync.OnceFunc(func() { go func() { fail(r.awaitUnreachable(ctx, attempt)) }() })
	return ctx, door.Visitor{Bus: r.c.bus, Keys: r.c.keys, Key: r.key, Unanswered: watch}, func() { fail(nil) }
}

func (r *Run) awaitUnreachable(ctx context.Context, attempt event.Attempt) error {
	if found, err := r.exists(ctx); err == nil && !found && !r.requested {
		return notFound(string(r.key.Run))
	}
	rec := r.newRecord()
	return r.c.bus.Follow(ctx, rec.Query(), func(m bus.Message) error {
		if _, err := rec.add(m); err != nil {
			return err
		}
		return unreachable(rec.Run, attempt)
	})
}

func unreachable(run fold.Run, attempt event.Attempt) error {
	switch {
	case attempt == run.Attempt && run.Phase == fold.Down:
		return run.Interruption(run.Death)
	case run.Phase != fold.Ended:
		return nil
	case attempt != 0:
		return run.Interruption(run.End.Problem)
	}
	return run.NotRunning(run.End.Problem)
}
