package perimeter

import (
	"context"
	"time"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/schemas/event"
)

// chunkOverhead is about what the bus stores beside a chunk's bytes.
const chunkOverhead = 400

// retention drops a box's oldest output once there is too much. It never
// drops what an attached reader has yet to read: it waits, and so does the box.
type retention struct {
	bus  *bus.Bus
	key  event.Key
	keep uint64
	// killed ends the waiting. What a dead box has left to say is bounded by its pipes.
	killed context.Context

	total uint64
	// marks are the places at which the output can be cut, oldest first.
	marks []mark
}

type mark struct{ seq, total uint64 }

func (r *retention) stored(seq uint64, size int) {
	r.total += uint64(size) + chunkOverhead
	var marked uint64
	if len(r.marks) > 0 {
		marked = r.marks[len(r.marks)-1].total
	}
	if r.total-marked >= r.keep/4 {
		r.marks = append(r.marks, mark{seq: seq, total: r.total})
	}
	if cut := r.marks; len(cut) > 1 && r.total-cut[0].total >= r.keep && r.drop(cut[0].seq) {
		r.marks = cut[1:]
	}
}

func (r *retention) drop(upTo uint64) bool {
	for r.killed.Err() == nil {
		readers, err := r.bus.AskReaders(r.killed, r.key)
		if err == nil && (!readers.Attached || readers.Slowest >= upTo) {
			if r.bus.Purge(r.killed, event.OutputStream, r.key.OutputSubject(), upTo+1) == nil {
				return true
			}
		}
		select {
		case <-r.killed.Done():
		case <-time.After(50 * time.Millisecond):
		}
	}
	return false
}
