package bus

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

// ErrConflict means that a subject's last message is not the expected one.
var ErrConflict = errors.New("another message came first")

// A cluster reports a compare-and-swap that lost to a write in flight by another code.
const wrongLastSequenceInFlight jetstream.ErrorCode = 10164

// Publish stores msg, durably, and returns its sequence. After an error it
// may have been stored all the same.
func (b *Bus) Publish(ctx context.Context, msg *nats.Msg) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	ack, err := b.JS.PublishMsg(ctx, msg, jetstream.WithRetryAttempts(0))
	if api, ok := errors.AsType[*jetstream.APIError](err); ok &&
		(api.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence || api.ErrorCode == wrongLastSequenceInFlight) {
		return 0, ErrConflict
	}
	if err != nil {
		return 0, fmt.Errorf("publishing to %s: %w", msg.Subject, err)
	}
	return ack.Sequence, nil
}

// PublishAfter is Publish if the subject's last message has this sequence
// (zero for none), and ErrConflict if not. Repeating it stores nothing twice.
func (b *Bus) PublishAfter(ctx context.Context, msg *nats.Msg, last uint64) (uint64, error) {
	Expect(msg, last)
	return b.Publish(ctx, msg)
}

// Expect gives msg the condition of PublishAfter.
func Expect(msg *nats.Msg, last uint64) {
	msg.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(last, 10))
}

// Appender adds signed messages to one subject, each exactly once, whatever
// else lands on it. It is not safe for concurrent use.
type Appender struct {
	Bus    *Bus
	Stream string
	// Group, if set, is shared with the stream's other appenders.
	Group *Group
	// Last is the subject's last sequence as far as the appender knows.
	Last uint64
}

// Append returns once msg is durable, however long the bus is away.
func (a *Appender) Append(ctx context.Context, msg *nats.Msg) (seq uint64, err error) {
	publish := a.Bus.PublishAfter
	if a.Group != nil {
		publish = a.Group.PublishAfter
	}
	err = Retry(ctx, func() (err error) {
		for seq == 0 && err == nil {
			if seq, err = publish(ctx, msg, a.Last); errors.Is(err, ErrConflict) {
				seq, err = a.catchUp(ctx, msg)
			}
		}
		return err
	})
	a.Last = max(a.Last, seq)
	return seq, err
}

// catchUp reads what came first. That may be msg itself, stored by a try
// whose acknowledgement was lost.
func (a *Appender) catchUp(ctx context.Context, msg *nats.Msg) (stored uint64, err error) {
	last, err := a.Bus.Last(ctx, a.Stream, msg.Subject)
	if err != nil {
		return 0, err
	}
	err = a.Bus.Scan(ctx, Query{Stream: a.Stream, Subjects: []string{msg.Subject}, After: a.Last}, func(m Message) error {
		if string(m.Signature()) == msg.Header.Get(trust.Header) && bytes.Equal(m.Data, msg.Data) {
			stored = m.Seq
			return ErrStop
		}
		return nil
	})
	if err == nil {
		a.Last = last.Seq
	}
	return stored, err
}

// SetAside records why a message of a stream was ignored.
func (b *Bus) SetAside(ctx context.Context, signer trust.Signer, stream string, m Message, why string) error {
	note := event.MessageIgnored{Stream: stream, Time: m.Time, Message: m.Stored(), Reason: printable.Clip(why, 512)}
	msg, err := SignedEvent(signer, event.AsideSubject(signer.Service()), event.About{}, note)
	if err != nil {
		return err
	}
	// A note may be repeated without harm; this only makes it rare.
	msg.Header.Set(jetstream.MsgIDHeader, fmt.Sprintf("%s.%d", stream, m.Seq))
	return Retry(ctx, func() error {
		_, err := b.Publish(ctx, msg)
		return err
	})
}
