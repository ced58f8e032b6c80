package perimeter

import (
	"context"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/service"
	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
)

// input carries a run's stdin from the bus to its box.
type input struct {
	env  service.Env
	key  event.Key
	pipe *io.PipeWriter
	// taken is the sequence of the last chunk that the box has been given.
	taken    atomic.Uint64
	offset   uint64
	unpurged int
}

// openInput returns the box's stdin, or nil if it is empty, as a stream always
// is after a rebuild: what the dead box read is gone.
func openInput(ctx context.Context, env service.Env, run fold.Run, blobs tree.Source) (stdin io.Reader, done func()) {
	if stored := run.Request.Input; stored.Size > 0 {
		return tree.NewReader(ctx, blobs, tree.Content(stored)), func() {}
	}
	if run.Request.Stdin == "" || run.Attempt > 1 {
		return nil, func() {}
	}
	reader, writer := io.Pipe()
	in := &input{env: env, key: run.Key, pipe: writer}
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		defer writer.Close()
		query := bus.Query{Stream: event.InputStream, Subjects: []string{run.Key.InputSubject()}}
		_ = env.Bus.For(run.Key.Tenant).Follow(ctx, query, func(m bus.Message) error { return in.take(ctx, m) }) // any end is the end of input
	}()
	if run.Request.Stdin == event.StdinAttached {
		go in.endWhenAbandoned(ctx, cancel)
	}
	return reader, func() {
		cancel()
		reader.Close()
		if in.taken.Load() > 0 {
			_ = env.Bus.For(run.Key.Tenant).Purge(context.WithoutCancel(ctx), event.InputStream, run.Key.InputSubject(), 0) // else gc does
		}
	}
}

func (in *input) take(ctx context.Context, m bus.Message) error {
	defer in.taken.Store(m.Seq)
	switch chunk, err := m.Input(); {
	case err != nil, chunk.Offset < in.offset:
		// The auditor records the first; the second is a chunk that was sent again.
	case chunk.Offset > in.offset:
		why := fmt.Sprintf("its offset is %d, and the input is at %d", chunk.Offset, in.offset)
		if err := in.env.Bus.SetAside(ctx, in.env.Signer, event.InputStream, m, why); err != nil {
			return err
		}
	case len(chunk.Data) == 0:
		return bus.ErrStop
	default:
		if _, err := in.pipe.Write(chunk.Data); err != nil {
			return err
		}
		in.offset += uint64(len(chunk.Data))
	}
	// Removing what was read is what lets the client send more.
	if in.unpurged++; in.unpurged < bus.InputWindow/4 {
		return nil
	}
	in.unpurged = 0
	return bus.Retry(ctx, func() error { return in.env.Bus.For(in.key.Tenant).Purge(ctx, event.InputStream, m.Subject, m.Seq+1) })
}

// endWhenAbandoned ends the input of a client that was killed, as a pipe's
// would end, once the box has been given all that was sent.
func (in *input) endWhenAbandoned(ctx context.Context, end func()) {
	b := in.env.Bus.For(in.key.Tenant)
	if b.AwaitDeserted(ctx, in.key, func() bool {
		last, err := b.Last(ctx, event.InputStream, in.key.InputSubject())
		return err != nil || last.Seq > in.taken.Load()
	}) {
		end()
	}
}
