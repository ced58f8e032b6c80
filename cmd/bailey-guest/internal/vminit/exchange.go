package vminit

import (
	"context"
	"encoding/binary"
	"io"
	"sync"

	"github.com/bailey-runtime/bailey/internal/machine"
	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/digest"
)

// exchange is the host's blob store, for the length of one order.
type exchange struct {
	stream           wire.Stream
	blobs            chan []byte
	writing, getting sync.Mutex
}

// newExchange also returns a context that ends when the host withdraws the order.
func newExchange(stream wire.Stream) (context.Context, *exchange) {
	ctx, withdrawn := context.WithCancel(context.Background())
	e := &exchange{stream: stream, blobs: make(chan []byte, 1)}
	go func() {
		defer withdrawn()
		for {
			var size uint32
			if binary.Read(stream, binary.BigEndian, &size) != nil || size > tree.MaxBlobSize {
				return
			}
			blob := make([]byte, size)
			if _, err := io.ReadFull(stream, blob); err != nil {
				return
			}
			e.blobs <- blob
		}
	}()
	return ctx, e
}

func (e *exchange) step(step machine.Step, data []byte) error {
	e.writing.Lock()
	defer e.writing.Unlock()
	err := wire.WriteFrame(e.stream, step)
	if err == nil && len(data) > 0 {
		_, err = e.stream.Write(data)
	}
	return err
}

// Get implements tree.Source. The host has checked the blob against its digest.
func (e *exchange) Get(ctx context.Context, id digest.Digest) ([]byte, error) {
	e.getting.Lock()
	defer e.getting.Unlock()
	if err := e.step(machine.Step{Get: id}, nil); err != nil {
		return nil, err
	}
	select {
	case blob := <-e.blobs:
		if len(blob) == 0 {
			return nil, tree.Missing(id)
		}
		return blob, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Put implements tree.Sink.
func (e *exchange) Put(ctx context.Context, data []byte) (digest.Digest, error) {
	if err := ctx.Err(); err != nil {
		return digest.Digest{}, err
	}
	return digest.Of(data), e.step(machine.Step{Put: len(data)}, data)
}

// Keep implements tree.Keeper. A scan asks only for blobs of a tree that the order says is kept.
func (*exchange) Keep(context.Context, digest.Digest) (bool, error) { return true, nil }

func (e *exchange) unsaved(path string) {
	_ = e.step(machine.Step{Unsaved: wire.Raw(printable.Clip(path, tree.MaxPath))}, nil) // The next step fails too.
}
