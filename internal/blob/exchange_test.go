package blob

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// forgetful stores every other message, and then loses the answer, as a leader that dies does.
type forgetful struct {
	jetstream.JetStream
	lose bool
}

func (f *forgetful) PublishMsg(ctx context.Context, msg *nats.Msg, opts ...jetstream.PublishOpt) (*jetstream.PubAck, error) {
	ack, err := f.JetStream.PublishMsg(ctx, msg, opts...)
	if f.lose = err == nil && !f.lose; f.lose {
		return nil, jetstream.ErrNoStreamResponse
	}
	return ack, err
}

func TestLostAnswersDamageNoPack(t *testing.T) {
	w := newWorld(t)
	blobs := noise(1, 2, chunkSize)
	w.upload(Open(&forgetful{JetStream: w.js}, tenant), blobs...)
	w.wantReadable(w.store(), blobs...)
}

func TestPatienceEndsAndARefusalIsNotRepeated(t *testing.T) {
	b := &bucket{patience: time.Millisecond}
	if err := b.exchange(t.Context(), func(context.Context) error { return nats.ErrNoResponders }); !errors.Is(err, nats.ErrNoResponders) {
		t.Errorf("got %v", err)
	}
	b.patience = 0
	full := &jetstream.APIError{Code: 503, ErrorCode: 10077}
	if err := b.exchange(t.Context(), func(context.Context) error { return full }); !errors.Is(err, full) {
		t.Errorf("got %v", err)
	}
}
