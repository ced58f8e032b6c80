package bus

import (
	"context"
	"time"
)

// Before returns a Query.After that skips the messages of a filter which were
// stored before a time, and no others. It halves the stream, so it asks a few dozen times at most.
func (b *Bus) Before(ctx context.Context, stream, filter string, at time.Time) (uint64, error) {
	last, err := b.Last(ctx, stream, filter)
	if err != nil || last.Time.Before(at) {
		return last.Seq, err
	}
	low, high := uint64(0), last.Seq
	for low+1 < high {
		middle := low + (high-low)/2
		switch m, err := b.get(ctx, stream, getRequest{Seq: middle, Next: filter}); {
		case err != nil:
			return 0, err
		case m.Seq != 0 && m.Time.Before(at):
			low = m.Seq
		default:
			high = middle
		}
	}
	return low, nil
}
