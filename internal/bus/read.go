package bus

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// ErrStop is what a reader's function returns to end the reading with no error.
var ErrStop = errors.New("stop reading")

// ErrBehind means that a read missed a message which is known to be stored. A replica
// can deliver one a moment before the leader has it ready, so it is worth a Retry.
var ErrBehind = errors.New("the stream's leader is behind one of its replicas")

// clusterTries is how often a scan may get nowhere, as when it meets a node that has just failed.
const clusterTries = 4

// Query selects messages of one stream.
type Query struct {
	Stream string
	// Subjects are filters. None means every subject.
	Subjects []string
	// After skips the messages up to and including this sequence.
	After uint64
	// LastOnly starts with the last message of each subject.
	LastOnly    bool
	HeadersOnly bool
}

// Scan calls each, in order, for the messages that are stored now.
func (b *Bus) Scan(ctx context.Context, q Query, each func(Message) error) error {
	r := reader{bus: b, query: q, each: each}
	for fruitless := 0; ; {
		before := r.query.After
		clustered, err := r.aim(ctx)
		if err == nil && (!clustered || r.until > before) {
			err = r.read(ctx)
		}
		if err == nil {
			return r.result()
		}
		if r.query.After == before {
			fruitless++
		}
		if fruitless > 0 && !clustered || fruitless == clusterTries || ctx.Err() != nil || final(err) {
			return fmt.Errorf("reading %s: %w", q.Stream, err)
		}
	}
}

// aim asks the stream's leader where a scan must get to. In a cluster the
// consumer may sit on a replica that is behind, and would call it done too soon.
func (r *reader) aim(ctx context.Context) (clustered bool, err error) {
	if conn := r.bus.Conn; conn.ConnectedClusterName() == "" && conn.IsConnected() {
		return false, nil
	}
	subjects := r.query.Subjects
	if subjects == nil {
		subjects = []string{">"}
	}
	r.until = 0
	for _, subject := range subjects {
		last, err := r.bus.Last(ctx, r.query.Stream, subject)
		if err != nil {
			return true, err
		}
		r.until = max(r.until, last.Seq)
	}
	return true, nil
}

// Follow calls each, in order and once, for stored and future messages. It
// outlasts outages, and returns when each fails or ctx ends.
func (b *Bus) Follow(ctx context.Context, q Query, each func(Message) error) error {
	r := reader{bus: b, query: q, each: each, follow: true}
	if err := Retry(ctx, func() error { return r.read(ctx) }); err != nil {
		return err
	}
	return r.result()
}

type reader struct {
	bus    *Bus
	query  Query
	follow bool
	each   func(Message) error
	// until is a sequence before which a scan is not done.
	until uint64
	// stopped is what each returned, kept apart from the bus's own errors.
	stopped error
}

func (r *reader) result() error {
	if errors.Is(r.stopped, ErrStop) {
		return nil
	}
	return r.stopped
}

func (r *reader) read(ctx context.Context) error {
	p, err := r.bus.pull(ctx, r.query)
	if err != nil {
		return err
	}
	defer p.close()
	left := int64(p.pending)
	if !r.follow && left == 0 && r.query.After >= r.until {
		return nil
	}
	for ctx.Err() == nil {
		m, pending, err := p.next(ctx)
		if r.follow && errors.Is(err, errExpired) {
			continue
		} else if err != nil {
			return err
		}
		// A replica that is behind may start earlier than it was asked to.
		if m.Seq > r.query.After {
			r.query.After = m.Seq
			if r.stopped = r.each(m); r.stopped != nil {
				return nil
			}
		}
		if left--; !r.follow && (left <= 0 || pending == 0) && m.Seq >= r.until {
			return nil
		}
	}
	return context.Cause(ctx)
}

// First returns the subject's first message. Its Seq is zero if there is none.
func (b *Bus) First(ctx context.Context, stream, subject string) (Message, error) {
	return b.get(ctx, stream, getRequest{Seq: 1, Next: subject})
}

// Last returns the subject's last message. Its Seq is zero if there is none.
func (b *Bus) Last(ctx context.Context, stream, subject string) (Message, error) {
	return b.get(ctx, stream, getRequest{Last: subject})
}

type getRequest struct {
	Seq  uint64 `json:"seq,omitempty"`
	Next string `json:"next_by_subj,omitempty"`
	Last string `json:"last_by_subj,omitempty"`
}

// get asks the stream's leader. The library's own call may read a stale
// replica, and fails for ever on a stored message whose headers are malformed.
func (b *Bus) get(ctx context.Context, stream string, request getRequest) (Message, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	body, err := json.Marshal(request)
	if err != nil {
		return Message{}, err
	}
	reply, err := b.Conn.RequestWithContext(ctx, b.api+"STREAM.MSG.GET."+stream, body)
	if err != nil {
		return Message{}, fmt.Errorf("reading %s: %w", stream, err)
	}
	var response struct {
		Error   *jetstream.APIError
		Message struct {
			Subject    string
			Seq        uint64
			Hdrs, Data []byte
			Time       time.Time
		}
	}
	switch err := json.Unmarshal(reply.Data, &response); {
	case err != nil:
		return Message{}, fmt.Errorf("reading %s: %w", stream, err)
	case response.Error != nil && response.Error.ErrorCode != jetstream.JSErrCodeMessageNotFound:
		return Message{}, fmt.Errorf("reading %s: %w", stream, response.Error)
	}
	found := response.Message
	header, _ := nats.DecodeHeadersMsg(found.Hdrs) // malformed headers count as none
	return Message{Subject: found.Subject, Seq: found.Seq, Time: found.Time.UTC(), Header: header, Data: found.Data}, nil
}
