package bus

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/bailey-runtime/bailey/schemas/event"
)

// Readers is what the attached readers of a run's output said when asked.
type Readers struct {
	Attached bool
	// Slowest is the lowest sequence of the output stream that one has read up to.
	Slowest uint64
}

// Attach makes this connection an attached reader of the run's output until
// detach is called. The perimeter drops nothing beyond position.
func (b *Bus) Attach(key event.Key, position func() uint64) (detach func(), err error) {
	sub, err := b.Conn.Subscribe(key.ReaderSubject(), func(m *nats.Msg) {
		_ = m.Respond(strconv.AppendUint(nil, position(), 10)) // silence also holds the output back
	})
	if err != nil {
		return nil, err
	}
	return func() { _ = sub.Unsubscribe() }, nil
}

// AwaitDeserted returns true once no reader has been attached for a few seconds, and
// false if ctx ends first. Time in which busy, if there is one, returns true does not count.
func (b *Bus) AwaitDeserted(ctx context.Context, key event.Key, busy func() bool) bool {
	// A client that has been away for this many checks in a row is gone, and not merely reconnecting.
	const checks, every = 3, time.Second
	for absent := 0; absent < checks; {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(every):
		}
		absent++
		if readers, err := b.AskReaders(ctx, key); err != nil || readers.Attached || busy != nil && busy() {
			absent = 0
		}
	}
	return true
}

// AskReaders asks who is attached. A reader that is connected and does not
// answer, as when it is suspended, counts as having read nothing.
func (b *Bus) AskReaders(ctx context.Context, key event.Key) (Readers, error) {
	sub, err := b.Conn.SubscribeSync(b.Conn.NewInbox())
	if err != nil {
		return Readers{}, err
	}
	defer sub.Unsubscribe() //nolint:errcheck // fails only with the connection
	if err := b.Conn.PublishRequest(key.ReaderSubject(), sub.Subject, nil); err != nil {
		return Readers{}, err
	}
	var readers Readers
	for wait := time.Second; ; wait = 20 * time.Millisecond {
		reply, err := sub.NextMsg(wait)
		switch {
		case ctx.Err() != nil:
			return Readers{}, context.Cause(ctx)
		case errors.Is(err, nats.ErrNoResponders):
			return Readers{}, nil
		case errors.Is(err, nats.ErrTimeout):
			readers.Attached = true
			return readers, nil
		case err != nil:
			return Readers{}, err
		}
		position, _ := strconv.ParseUint(string(reply.Data), 10, 64) // nonsense counts as zero
		if !readers.Attached || position < readers.Slowest {
			readers = Readers{Attached: true, Slowest: position}
		}
	}
}
