package bus

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Written reports whether a subject holds a message, to a user who may publish
// to it and may not read its stream. It tries a compare-and-swap that cannot
// succeed, which stores nothing, and whose refusal names the last sequence.
func (b *Bus) Written(ctx context.Context, subject string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, err := b.JS.PublishMsg(ctx, nats.NewMsg(subject), jetstream.WithExpectLastSequencePerSubject(math.MaxInt64))
	switch api, refused := errors.AsType[*jetstream.APIError](err); {
	case err == nil:
		return false, fmt.Errorf("the server ignored a compare-and-swap on %s", subject)
	case refused && api.ErrorCode == wrongLastSequenceInFlight:
		return true, nil
	case refused && api.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence:
		return !strings.HasSuffix(api.Description, ": 0"), nil
	}
	return false, fmt.Errorf("asking about %s: %w", subject, err)
}
