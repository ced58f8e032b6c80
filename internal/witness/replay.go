package witness

import (
	"context"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/merkle"
	"github.com/bailey-runtime/bailey/internal/trail"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/event"
)

// glanceLeaves is how far a Glance goes before it stops at the next head.
const glanceLeaves = 1024

// headBatch is how many heads are held at a time.
var headBatch = 1024

// reading is what a replay found.
type reading struct {
	origin merkle.Origin
	// mirror is true if the stream may be behind the log.
	mirror bool
	tree   merkle.Tree
	first  digest.Digest
	// roots holds the root at each size that was asked for, or zero if the tree never had that size.
	roots map[uint64]digest.Digest
	// newest is the largest head that the leaves bear out, and refuted the first that they do not.
	newest, refuted *event.LogSigned
	heads           uint64
}

// replay computes the tree from the leaves, and holds each head to it. A head
// is stored after its leaves, by any distance, so heads are read first, a batch at a time.
type replay struct {
	reading
	bus *bus.Bus
	log *trail.Log
	// at is the sequence of the newest leaf.
	at uint64
	// each, if set, is shown every leaf.
	each func(*trail.Leaf) error
	// until, if set, ends the replay at the first head of at least this size.
	until uint64
	// pending are the heads that the tree has yet to reach, smallest first.
	pending []*trail.Head
}

func (r *replay) run(ctx context.Context) error {
	for heads, more := trail.Heads(r.at), true; more && r.refuted == nil; {
		var err error
		if more, err = r.readHeads(ctx, &heads); err != nil {
			return err
		}
		if err := r.readLeaves(ctx, !more && r.until == 0); err != nil || r.until > 0 {
			return err
		}
	}
	return nil
}

func (r *replay) readHeads(ctx context.Context, query *bus.Query) (more bool, err error) {
	size := r.tree.Size()
	err = r.bus.Scan(ctx, *query, func(m bus.Message) error {
		query.After = m.Seq
		head, err := r.log.Head(ctx, m)
		// Heads only grow, so a smaller one is a copy.
		if head == nil || head.Checkpoint.Size < size {
			return err
		}
		r.pending, size = append(r.pending, head), head.Checkpoint.Size
		if more = len(r.pending) == headBatch || r.until > 0 && size >= r.until; more {
			return bus.ErrStop
		}
		return nil
	})
	return more, err
}

// readLeaves goes as far as the pending heads, or on to the stream's end.
func (r *replay) readLeaves(ctx context.Context, toEnd bool) error {
	done := func() bool {
		r.compare()
		return r.refuted != nil || len(r.pending) == 0 && !toEnd
	}
	if done() {
		return nil
	}
	err := r.bus.Scan(ctx, bus.Query{Stream: event.AuditStream, After: r.at}, func(m bus.Message) error {
		leaf, err := r.log.Leaf(ctx, m)
		if leaf == nil {
			return err
		}
		if err := r.add(leaf); err != nil || !done() {
			return err
		}
		return bus.ErrStop
	})
	if err == nil && r.refuted == nil && len(r.pending) > 0 {
		r.refuted = &r.pending[0].Signed
	}
	return err
}

func (r *replay) add(leaf *trail.Leaf) error {
	r.tree, r.at = r.tree.Append(merkle.LeafHash(leaf.Event.Raw)), leaf.Message.Seq
	if r.tree.Size() == 1 {
		r.first = r.tree.Last()
	}
	if _, wanted := r.roots[r.tree.Size()]; wanted {
		r.roots[r.tree.Size()] = r.tree.Root()
	}
	if r.each == nil {
		return nil
	}
	return r.each(leaf)
}

func (r *replay) compare() {
	for ; len(r.pending) > 0 && r.pending[0].Checkpoint.Size == r.tree.Size(); r.pending = r.pending[1:] {
		head := r.pending[0]
		if head.Checkpoint.Root != r.tree.Root() {
			r.refuted = &head.Signed
			return
		}
		// Where we found the leaf, whatever the head says.
		head.Signed.Sequence = r.at
		r.newest = &head.Signed
		r.heads++
	}
}
