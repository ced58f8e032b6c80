package vm

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/digest"
)

// errStore marks a failure of the host's own store, which is not the guest's.
var errStore = errors.New("the blob store")

// ledger is the blobs of one order. A guest can read only those that it was
// lent, and can name in a tree only those and the ones that it sent: the
// tenant's store holds other runs' files too.
type ledger struct {
	src   tree.Source
	known map[digest.Digest]bool

	// The fields below are set for an order that saves.
	sink    tree.Sink
	unsaved func(path string)
	// steps and bytes are how many more the guest may send.
	steps, bytes int64
}

// lend allows the blobs of these trees.
func lend(ctx context.Context, src tree.Source, trees ...digest.Digest) (*ledger, error) {
	l := &ledger{src: src, known: map[digest.Digest]bool{}, steps: 4 * tree.MaxEntries}
	reach := tree.NewReach(src, func(id digest.Digest) { l.known[id] = true })
	for _, id := range trees {
		if err := reach.Add(ctx, id); err != nil {
			return nil, err
		}
	}
	return l, nil
}

// receive lets the guest send two trees within the quota, with their listings.
func (l *ledger) receive(sink tree.Sink, quota int64, unsaved func(path string)) {
	const slack = 16 << 20
	l.sink, l.unsaved, l.bytes, l.steps = sink, unsaved, 3*quota+slack, min(l.steps, (quota+slack)/256)
}

// keep has the sink keep one of the box's earlier trees, so that the guest may
// name its blobs without sending them. It returns zero if that cannot be done.
func (l *ledger) keep(ctx context.Context, id digest.Digest) digest.Digest {
	keeper, able := l.sink.(tree.Keeper)
	if !able {
		return digest.Digest{}
	}
	earlier, err := lend(ctx, l.src, id)
	if err != nil {
		return digest.Digest{}
	}
	for blob := range earlier.known {
		// A store that is failing fails the first Put too.
		if kept, err := keeper.Keep(ctx, blob); err != nil || !kept {
			return digest.Digest{}
		}
		l.known[blob] = true
	}
	return id
}

func (l *ledger) serve(ctx context.Context, s step) error {
	if l == nil {
		return wire.Violation("a step in an order that has none")
	}
	l.steps, l.bytes = l.steps-1, l.bytes-int64(len(s.data))
	switch {
	case l.steps < 0 || l.bytes < 0:
		return wire.Violation("more data than the box's disk can hold")
	case !s.Get.IsZero() && l.known[s.Get]:
		blob, err := l.src.Get(ctx, s.Get)
		if err != nil {
			return fmt.Errorf("%w: %w", errStore, err)
		}
		s.answer <- append(binary.BigEndian.AppendUint32(nil, uint32(len(blob))), blob...)
	case !s.Get.IsZero():
		return wire.Violation("a request for a blob that is not the box's")
	case s.Put > 0 && l.sink != nil:
		id, err := l.sink.Put(ctx, s.data)
		if err != nil {
			return fmt.Errorf("%w: %w", errStore, err)
		}
		l.known[id] = true
	case s.Unsaved != "" && l.unsaved != nil:
		l.unsaved(string(s.Unsaved))
	default:
		return wire.Violation("a step that does not belong in this order")
	}
	return nil
}

// vouch checks that a tree which the guest named is whole, well formed, within
// the quota, and made of the box's own blobs.
func (l *ledger) vouch(ctx context.Context, id digest.Digest, quota int64) error {
	// The listings must be read back.
	if buffered, ok := l.sink.(interface{ Flush(context.Context) error }); ok {
		if err := buffered.Flush(ctx); err != nil {
			return fmt.Errorf("%w: %w", errStore, err)
		}
	}
	foreign := false
	err := tree.NewReach(l.src, func(blob digest.Digest) { foreign = foreign || !l.known[blob] }).Add(ctx, id)
	if foreign {
		return wire.Violation("a tree with a blob that it never sent")
	}
	if err != nil {
		return fmt.Errorf("%w: %w", errStore, err)
	}
	summary, err := tree.Size(ctx, l.src, id)
	if err != nil {
		return fmt.Errorf("%w: %w", errStore, err)
	}
	return summary.Within(quota)
}
