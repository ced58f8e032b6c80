package blob

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// A try's time doubles from the first to the last: an answer that was lost with
// a leader is soon asked for again, and a slow link still gets through.
const (
	firstTry = 3 * time.Second
	lastTry  = 30 * time.Second
)

var errLeaderless = errors.New("the stream has no leader")

// passingCodes are JetStream's for "temporarily unavailable", "not the leader",
// "stream offline", and "a write to that subject is in flight".
var passingCodes = []jetstream.ErrorCode{10008, 10009, 10118, 10164}

// passes reports whether err says only that the bus is away or choosing a leader.
func passes(err error) bool {
	if api, ok := errors.AsType[*jetstream.APIError](err); ok {
		return slices.Contains(passingCodes, api.ErrorCode)
	}
	return slices.ContainsFunc([]error{
		context.DeadlineExceeded, errLeaderless, jetstream.ErrNoStreamResponse, jetstream.ErrJetStreamNotEnabled,
		nats.ErrNoResponders, nats.ErrTimeout, nats.ErrDisconnected, nats.ErrConnectionReconnecting, nats.ErrReconnectBufExceeded,
	}, func(target error) bool { return errors.Is(err, target) })
}

// exchange repeats one exchange with the server for as long as its failure may
// pass, so that an outage costs a run time and not its files. try must be safe to repeat.
func (b *bucket) exchange(ctx context.Context, try func(context.Context) error) error {
	if b.patience > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, b.patience)
		defer cancel()
	}
	for limit := firstTry; ; {
		one, cancel := context.WithTimeout(ctx, limit)
		err := try(one)
		cancel()
		if err == nil || !passes(err) {
			return err
		}
		if errors.Is(err, context.DeadlineExceeded) {
			limit = min(2*limit, lastTry)
		}
		select {
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		case <-time.After(100 * time.Millisecond):
		}
	}
}
