package door

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/trust"
	"github.com/bailey-runtime/bailey/schemas/visit"
)

var errLater = errors.New("the perimeter is not ready")

// Visitor is the client's side of a run's door. It asks for as long as a context lasts.
type Visitor struct {
	Bus  *bus.Bus
	Keys trust.Verifier
	Key  event.Key
	// Unanswered is called whenever a request has gone unanswered, so that the caller can find out why and end the context.
	Unanswered func()
}

// Call is a visit that a box has taken. It does nothing until Run.
type Call struct {
	// Attempt is the box's.
	Attempt event.Attempt

	hall string
	id   id
	// window is a size that came before there was a box to tell.
	window *visit.Window
}

// Withdrawn explains a visit that got a signal before it had started.
func Withdrawn() *problem.Problem {
	return problem.Failed(visit.Abandoned, "interrupted while waiting for the box; the command was not started")
}

// Knock finds the run's box. A signal on steering, which may be nil, gives that up.
func (v Visitor) Knock(ctx context.Context, order visit.Order, steering <-chan visit.Steer) (call Call, err error) {
	asked := request{Verb: knock, Nonce: rand.Text(), Order: &order}
	if size := len(encode(asked)); size > visit.MaxOrder {
		return Call{}, problem.Invalid(visit.BadOrder, "the command and its variables take %d bytes, and the limit is %d", size, visit.MaxOrder).
			Fix("put them in a file in the workspace, or pass them on stdin")
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var given answer
	answered := make(chan error, 1)
	go func() {
		var err error
		given, _, err = v.insist(ctx, porch, asked, nil)
		answered <- err
	}()
	for {
		select {
		case err := <-answered:
			return Call{Attempt: given.Attempt, hall: given.Hall, id: given.Visit, window: call.window}, err
		case next, open := <-steering:
			if next.Signal != "" {
				return Call{}, Withdrawn()
			}
			if call.window = cmp.Or(next.Window, call.window); !open {
				steering = nil
			}
		}
	}
}

// Resize changes the terminal of the run's own program.
func (v Visitor) Resize(ctx context.Context, window visit.Window) error {
	_, _, err := v.insist(ctx, porch, request{Verb: resize, Steer: visit.Steer{Window: &window}}, nil)
	return err
}

// Run carries the visit out. An error ends it in the box too. It does not wait for a Read of streams.In.
func (v Visitor) Run(ctx context.Context, c Call, streams Streams) (End, error) {
	detach, err := v.Bus.Attach(event.Key{Tenant: v.Key.Tenant, Run: c.id}, func() uint64 { return 0 })
	if err != nil {
		return End{}, err
	}
	defer detach()
	// If this is lost, the perimeter notices that nobody is attached.
	defer v.Bus.Conn.Publish(v.Key.DoorSubject(c.hall), encode(request{Version: version, Verb: leave, Visit: c.id})) //nolint:errcheck // as said
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	if streams.In != nil {
		go func() {
			if err := v.feed(ctx, c, streams.In); err != nil {
				fail(err)
			}
		}()
	}
	if streams.Steering != nil {
		go v.steer(ctx, c, streams.Steering)
	}
	for had := uint64(0); ; had++ {
		batch, data, err := v.insist(ctx, c.hall, request{Verb: read, Visit: c.id, Batch: had}, nil)
		if err != nil {
			return End{}, err
		}
		split := min(max(batch.Stdout, 0), len(data))
		if err := deliver(streams.Out, data[:split], event.StreamStdout); err != nil {
			return End{}, err
		}
		if err := deliver(streams.Err, data[split:], event.StreamStderr); err != nil {
			return End{}, err
		}
		if batch.End != nil {
			return *batch.End, nil
		}
	}
}

func deliver(to io.Writer, data []byte, stream event.Stream) error {
	if to == nil || len(data) == 0 {
		return nil
	}
	if _, err := to.Write(data); err != nil {
		return fmt.Errorf("writing the %s: %w", stream, err)
	}
	return nil
}

// feed fails only with its input. What else goes wrong, the reading meets too.
func (v Visitor) feed(ctx context.Context, c Call, input io.Reader) error {
	var offset uint64
	send := func(data []byte) bool {
		_, _, err := v.insist(ctx, c.hall, request{Verb: write, Visit: c.id, Offset: offset}, data)
		offset += uint64(len(data))
		return err == nil
	}
	for buffer := make([]byte, batchSize); ctx.Err() == nil; {
		switch n, err := input.Read(buffer); {
		case n > 0 && !send(buffer[:n]):
			return nil
		case errors.Is(err, io.EOF):
			send(nil)
			return nil
		case err != nil:
			return fmt.Errorf("reading the input: %w", err)
		}
	}
	return nil
}

func (v Visitor) steer(ctx context.Context, c Call, steering <-chan visit.Steer) {
	// Once: a signal that came twice could do more harm than one that is lost.
	send := func(next visit.Steer) {
		_, _, _ = v.ask(ctx, c.hall, request{Verb: steer, Visit: c.id, Steer: next}, nil)
	}
	if c.window != nil {
		send(visit.Steer{Window: c.window})
	}
	for {
		select {
		case <-ctx.Done():
			return
		case next, open := <-steering:
			if !open {
				return
			}
			send(next)
		}
	}
}

// insist asks until it has an answer.
func (v Visitor) insist(ctx context.Context, place string, asked request, data []byte) (given answer, rest []byte, err error) {
	err = bus.Retry(ctx, func() (err error) {
		given, rest, err = v.ask(ctx, place, asked, data)
		// The perimeter has held such a request for a while, so it needs no pause.
		for err == nil && given.Later && place != porch {
			given, rest, err = v.ask(ctx, place, asked, data)
		}
		switch {
		case err == nil && given.Problem != nil:
			return given.Problem
		case ctx.Err() == nil && (err != nil || given.Later):
			v.Unanswered()
			return cmp.Or(err, errLater)
		}
		return err
	})
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return given, rest, err
}

func (v Visitor) ask(ctx context.Context, place string, asked request, data []byte) (answer, []byte, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	asked.Version = version
	subject, body := v.Key.DoorSubject(place), encode(asked, data)
	reply, err := v.Bus.Conn.RequestWithContext(ctx, subject, body)
	if err != nil {
		return answer{}, nil, err
	}
	claim := trust.Claim{Service: trust.Perimeter, At: trust.Ever}
	if err := trust.Signature(reply.Header.Get(trust.Header)).Check(v.Keys, claim, signedFor(subject, body), reply.Data); err != nil {
		return answer{}, nil, fmt.Errorf("the answer is no perimeter's: %w", err)
	}
	return decode[answer](reply.Data)
}
