package bus

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bailey-runtime/bailey/internal/lazy"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// The reasons for which a server turns a connection's user down.
const (
	// Denied means that the user may not use a subject.
	Denied problem.Reason = "bus_denied"
	// Rejected means that the user may not connect.
	Rejected problem.Reason = "credential_rejected"
)

// refusals listens for what the server says only out of band. To the caller,
// a denied publish is a time-out, and a revoked user a closed connection.
type refusals struct {
	closed chan struct{}

	mu       sync.Mutex
	waiting  map[*publishing]struct{}
	denial   error
	deniedAt time.Time
	rejected error
}

type publishing struct {
	subject string
	cancel  context.CancelCauseFunc
}

var quoted = lazy.Regexp(`"(?:[^"\\]|\\.)*"`)

func (r *refusals) hear(_ *nats.Conn, _ *nats.Subscription, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if isRejection(err) && r.rejected == nil {
		r.rejected = rejection(err)
	}
	if !errors.Is(err, nats.ErrPermissionViolation) {
		return
	}
	subject, _ := strconv.Unquote(quoted().FindString(err.Error())) // without one, no publish is ended early
	r.denial, r.deniedAt = problem.Refused(Denied, "the NATS server denied this credential the subject %.200q", subject).
		Fix("use a credential whose role may do this"), time.Now()
	for p := range r.waiting {
		if p.subject == subject {
			p.cancel(r.denial)
		}
	}
}

// readmit forgets a rejection that one server made and another did not.
func (r *refusals) readmit(*nats.Conn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.rejected = nil
}

func isRejection(err error) bool {
	return errors.Is(err, nats.ErrAuthorization) || errors.Is(err, nats.ErrAuthRevoked) || errors.Is(err, nats.ErrAuthExpired)
}

func rejection(err error) error {
	return problem.Refused(Rejected, "the NATS server does not accept this credential: %v", err).
		Fix("check --server and --creds; in a fleet, `bailey cluster list` shows the operator whether it was revoked")
}

// Closed is closed with the connection, which the server ends for good when it revokes the user.
func (b *Bus) Closed() <-chan struct{} { return b.refusals.closed }

// Explain replaces an error that a refusal by the server caused with that refusal.
func (b *Bus) Explain(err error) error {
	if err == nil {
		return nil
	}
	r := b.refusals
	r.mu.Lock()
	defer r.mu.Unlock()
	if last := b.Conn.LastError(); r.rejected == nil && b.Conn.IsClosed() && isRejection(last) {
		return rejection(last)
	}
	switch timedOut := errors.Is(err, context.DeadlineExceeded) || errors.Is(err, nats.ErrTimeout); {
	case r.rejected != nil:
		return r.rejected
	case timedOut && time.Since(r.deniedAt) < time.Minute:
		return r.denial
	}
	return err
}

// guarded ends a publish as soon as the server has denied it.
type guarded struct {
	jetstream.JetStream
	refusals *refusals
}

func (g guarded) PublishMsg(ctx context.Context, msg *nats.Msg, options ...jetstream.PublishOpt) (*jetstream.PubAck, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	p, r := &publishing{msg.Subject, cancel}, g.refusals
	r.mu.Lock()
	r.waiting[p] = struct{}{}
	r.mu.Unlock()
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.waiting, p)
		cancel(nil)
	}()
	ack, err := g.JetStream.PublishMsg(ctx, msg, options...)
	if cause := context.Cause(ctx); err != nil && problem.Is(cause, Denied) {
		return nil, cause
	}
	return ack, err
}
