package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/schemas/event"
)

// sendInput passes the job's stdin on. stop does not wait for a Read, which
// may never return.
func (r *Run) sendInput(ctx context.Context, fail context.CancelCauseFunc) (stop func(ended bool)) {
	stdin := r.stdin
	if r.stdin = nil; stdin == nil {
		return func(bool) {}
	}
	ctx, cancel := context.WithCancel(ctx)
	var sent atomic.Bool
	go func() {
		if err := r.pump(ctx, stdin, &sent); err != nil && ctx.Err() == nil {
			fail(err)
		}
	}()
	return func(ended bool) {
		cancel()
		if ended && sent.Load() {
			// What the program never read may be private. If this fails, gc removes it.
			_ = r.c.bus.Purge(context.WithoutCancel(ctx), event.InputStream, r.key.InputSubject(), 0)
		}
	}
}

func (r *Run) pump(ctx context.Context, stdin io.Reader, sent *atomic.Bool) error {
	chunk := event.Chunk{Attempt: 1, Stream: event.StreamStdin}
	send := func(data []byte) error {
		chunk.Data = data
		sent.Store(true)
		// The bus refuses while the program is a window behind; that is the flow control.
		err := bus.Retry(ctx, func() error {
			_, err := r.c.bus.Publish(ctx, bus.ChunkMessage(r.key.InputSubject(), chunk))
			return err
		})
		chunk.Offset += uint64(len(data))
		return err
	}
	buffer := make([]byte, event.MaxChunkSize)
	for ctx.Err() == nil {
		n, readErr := stdin.Read(buffer)
		if n > 0 {
			if err := send(buffer[:n]); err != nil {
				return err
			}
		}
		if errors.Is(readErr, io.EOF) {
			return send(nil)
		}
		if readErr != nil {
			return fmt.Errorf("reading the program's input: %w", readErr)
		}
	}
	return nil
}
