package bus

import "context"

// At returns the message with this sequence. Its Seq is zero if there is none.
func (b *Bus) At(ctx context.Context, stream string, seq uint64) (Message, error) {
	return b.get(ctx, stream, getRequest{Seq: seq})
}
