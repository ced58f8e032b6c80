package witness

import (
	"context"
	"errors"
	"fmt"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/merkle"
	"github.com/bailey-runtime/bailey/internal/trail"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

// NotInLog is the reason when a checkpoint is no part of the log's history.
const NotInLog problem.Reason = "not_in_log"

// Summary describes a log of which every chain and every head is good.
type Summary struct {
	// Checkpoint is computed from the lines.
	merkle.Checkpoint
	Heads uint64 `json:"heads"`
	// Unsigned counts the lines that no head covers yet.
	Unsigned uint64 `json:"unsigned_lines"`
	Sealed   uint64 `json:"runs_sealed"`
	Open     int    `json:"runs_open"`
}

// Audit is Check of the whole log, and checks every chain on the way, in memory
// that grows only with the open runs. If claimed is set, it must be a head of this log.
// The summary is good also with an error whose reason is Unkept.
func (k Keeper) Audit(ctx context.Context, keys trust.Verifier, claimed *merkle.Checkpoint) (Summary, error) {
	c := &chains{bus: k.Bus, keys: keys, open: map[event.Key]*trail.Record{}}
	q := inquiry{depth: Whole, each: func(leaf *trail.Leaf) error { return c.add(ctx, leaf) }}
	if claimed != nil {
		q.size = claimed.Size
	}
	f, err := k.check(ctx, q)
	if errors.Is(err, errMoved) {
		err = nil
	}
	switch {
	case err != nil && !problem.Is(err, Unkept):
		return Summary{}, err
	case c.broken != nil:
		return Summary{}, c.broken
	case claimed == nil || claimed.Origin == f.origin && claimed.Root == f.roots[claimed.Size]:
	case claimed.Origin == f.origin && f.mirror && claimed.Size > f.tree.Size():
		return Summary{}, problem.Failed(Behind, "this mirror has %d lines, and the file's checkpoint is of %d", f.tree.Size(), claimed.Size).
			Fix("try again; if it lasts, the log has lost lines")
	default:
		return Summary{}, problem.Refused(NotInLog, "the file's checkpoint, of the first %d lines of %.80s, is no part of this log", claimed.Size, claimed.Origin).
			Fix("if this is the Bailey that ran it, keep the file: it is evidence that the log was rewritten")
	}
	s := Summary{
		Checkpoint: merkle.Checkpoint{Origin: f.origin, Size: f.tree.Size(), Root: f.tree.Root()},
		Heads:      f.heads, Unsigned: f.tree.Size(), Sealed: c.sealed, Open: len(c.open),
	}
	if f.newest != nil {
		s.Unsigned -= f.newest.Index + 1
	}
	return s, err
}

// chains verifies all chains as their lines come, and forgets each at its seal.
type chains struct {
	bus    *bus.Bus
	keys   trust.Verifier
	open   map[event.Key]*trail.Record
	sealed uint64
	// newest is the latest message of the stream of runs that any entry records.
	newest uint64
	// broken is the first break. The tree may yet say better what happened.
	broken error
}

// add returns only the bus's errors.
func (c *chains) add(ctx context.Context, leaf *trail.Leaf) error {
	if c.broken != nil {
		return nil
	}
	entry, isEntry := leaf.Event.Data.(event.Entry)
	fresh := isEntry && entry.Seq == 0 && entry.Message.Sequence > c.newest
	c.newest = max(c.newest, entry.Message.Sequence)
	record := c.open[leaf.Key]
	if record == nil {
		record = trail.NewRecord(c.keys, leaf.Key)
		// Anything but a new request may be a copy from a run that we have forgotten.
		if !fresh {
			if err := c.recall(ctx, record, leaf.Message.Seq); err != nil || record.Sealed() {
				return err
			}
		}
	}
	if _, err := record.AddLeaf(leaf); err != nil {
		c.broken = fmt.Errorf("run %s: %w", leaf.Key, err)
	}
	if record.Sealed() {
		delete(c.open, leaf.Key)
		c.sealed++
	} else if record.Head.Entries > 0 {
		c.open[leaf.Key] = record
	}
	return nil
}

func (c *chains) recall(ctx context.Context, record *trail.Record, before uint64) error {
	return c.bus.Scan(ctx, record.Query(), func(m bus.Message) error {
		if m.Seq >= before || record.Sealed() {
			return bus.ErrStop
		}
		_, _ = record.Add(m) // These lines have been through add, which has noted any break.
		return nil
	})
}
