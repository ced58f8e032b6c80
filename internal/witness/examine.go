// Package witness holds the Merkle log to its past. It keeps a head outside the
// log's store, and checks that the log still has all that the head covers.
package witness

import (
	"context"
	"errors"
	"time"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/merkle"
	"github.com/bailey-runtime/bailey/internal/trail"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

// mirrorQuiet is how long a mirror may hear nothing of its source, which beats every second.
const mirrorQuiet = 30 * time.Second

// Depth is how much of the log a check reads.
type Depth int

// The depths.
const (
	// Glance reads a bounded part of what is new.
	Glance Depth = iota
	// New reads all since the kept head. It cannot see that older lines are gone.
	New
	// Whole computes the tree again from the first leaf.
	Whole
)

// Source is a bus that has the whole audit stream, and the keys that are believed without it.
type Source struct {
	Bus  *bus.Bus
	Base trust.Keyring
}

// inquiry is one check.
type inquiry struct {
	depth Depth
	kept  *seen
	// With Whole, each is shown every leaf, and the root at size is noted.
	each func(*trail.Leaf) error
	size uint64
}

type finding struct {
	reading
	alarm *alarm
	// cutOff is true for a mirror that does not hear from its source.
	cutOff bool
}

// short reports whether the stream ends before the kept head.
func (f finding) short(kept *seen) bool { return kept != nil && f.tree.Size() < kept.checkpoint.Size }

// advances reports whether there is a larger head to keep.
func (f finding) advances(kept *seen) bool {
	return f.alarm == nil && f.newest != nil && (kept == nil || f.newest.Index > kept.head.Index)
}

// examine returns an error only if it could not tell.
func (s Source) examine(ctx context.Context, q inquiry) (f finding, err error) {
	before, err := s.Bus.Outline(ctx, event.AuditStream)
	if err != nil {
		return f, err
	}
	// A new Log each time, so that it knows only the keys that the stream has now.
	start := replay{bus: s.Bus, log: trail.OpenLog(ctx, s.Bus, s.Base), reading: reading{origin: merkle.OriginOf(s.Base), mirror: before.Config.Mirror != nil}}
	if f, err = q.read(ctx, start, before.State.LastSeq); err != nil {
		return f, err
	}
	f.cutOff = f.mirror && (before.Mirror == nil || before.Mirror.Active < 0 || before.Mirror.Active > mirrorQuiet)
	if f.alarm == nil {
		return f, nil
	}
	after, err := s.Bus.Outline(ctx, event.AuditStream)
	if err == nil && !after.Created.Equal(before.Created) {
		err = errors.New("the audit stream was made anew while it was being read")
	}
	return f, err
}

func (q inquiry) read(ctx context.Context, start replay, end uint64) (finding, error) {
	switch {
	case q.depth == Whole:
	case q.kept == nil:
		return adopt(ctx, start)
	case start.mirror && end < q.kept.head.Sequence && q.depth == Glance:
		return finding{reading: start.reading}, nil
	default:
		r, extends, err := q.extend(ctx, start)
		if err != nil || extends {
			return finding{reading: r}, err
		}
		if q.depth == Glance {
			return finding{reading: r, alarm: raise(Contradicted, q.kept, r.refuted, "the log does not continue the %d lines that were seen before", q.kept.checkpoint.Size)}, nil
		}
	}
	start.each, start.roots = q.each, map[uint64]digest.Digest{q.size: {}}
	if q.kept != nil {
		start.roots[q.kept.checkpoint.Size] = digest.Digest{}
	}
	err := start.run(ctx)
	return finding{reading: start.reading, alarm: judge(q.kept, start.reading)}, err
}

// extend reports whether the kept head's newest leaf is still in its place, and every later head follows from it.
func (q inquiry) extend(ctx context.Context, r replay) (_ reading, extends bool, err error) {
	m, err := r.bus.At(ctx, event.AuditStream, q.kept.head.Sequence)
	if err != nil {
		return r.reading, false, err
	}
	leaf, err := r.log.Leaf(ctx, m)
	if leaf == nil || merkle.LeafHash(leaf.Event.Raw) != q.kept.tree.Last() || r.origin != q.kept.checkpoint.Origin {
		return r.reading, false, err
	}
	if r.tree, r.at, r.first = q.kept.tree, m.Seq, q.kept.first; q.depth == Glance {
		r.until = r.tree.Size() + glanceLeaves
	}
	err = r.run(ctx)
	return r.reading, r.refuted == nil, err
}

// adopt takes the last head at its word, in constant time.
func adopt(ctx context.Context, r replay) (finding, error) {
	head, _, err := r.log.LastHead(ctx, func(trust.PublicKey) bool { return true })
	if head == nil || err != nil {
		return finding{reading: r.reading}, err
	}
	r.tree, r.newest = head.Tree, &head.Signed
	err = r.bus.Scan(ctx, bus.Query{Stream: event.AuditStream}, func(m bus.Message) error {
		leaf, err := r.log.Leaf(ctx, m)
		if leaf == nil {
			return err
		}
		r.first = merkle.LeafHash(leaf.Event.Raw)
		return bus.ErrStop
	})
	return finding{reading: r.reading}, err
}
