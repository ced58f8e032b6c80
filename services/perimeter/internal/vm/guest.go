package vm

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/bailey-runtime/bailey/internal/lazy"
	"github.com/bailey-runtime/bailey/internal/machine"
	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/link"
)

// orderLimit bounds an order whose guest is never quite silent.
const orderLimit = 30 * time.Minute

// guest gives orders to a machine's guest, and believes none of its answers
// beyond what they say about that one box.
type guest struct {
	machine Machine
	session *wire.Host
	// patience is how long the guest may be silent while it has an order.
	patience time.Duration
}

func (g *guest) silent() *problem.Problem {
	return problem.Failed(box.ReasonChannelLost, "the machine's guest did not answer for %s", g.patience).
		Fix("On a slow host, raise BAILEY_BOOT_TIMEOUT.")
}

// order has the guest carry out one order, with the blobs that it may get and put.
func (g *guest) order(ctx context.Context, order machine.Order, blobs *ledger) (done machine.Done, err error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	ctx, cancel := context.WithTimeoutCause(ctx, orderLimit, g.silent())
	defer cancel()
	silence := time.AfterFunc(g.patience, func() { fail(g.silent()) })
	defer silence.Stop()

	// Opening or writing can block for as long as the guest does not read, so
	// the conversation is left to a goroutine, which ends with the channel.
	steps := make(chan step)
	go g.converse(ctx, order, steps)
	for {
		select {
		case <-ctx.Done():
			return done, context.Cause(ctx)
		case next := <-steps:
			silence.Stop()
			if next.err != nil {
				return done, g.explain(next.err)
			}
			if next.Done != nil {
				return *next.Done, claimed(next.Done.Problem)
			}
			if err := blobs.serve(ctx, next); err != nil {
				return done, g.explain(err)
			}
			silence.Reset(g.patience)
		}
	}
}

// step is one of the guest's, with its data and the way to answer it.
type step struct {
	machine.Step
	data   []byte
	answer chan<- []byte
	err    error
}

func (g *guest) converse(ctx context.Context, order machine.Order, steps chan<- step) {
	stream, err := g.session.Open(machine.Purpose)
	if err == nil {
		// To close withdraws the order. What is then still on its way must be read, or the guest would wait.
		defer func() { _, _ = io.CopyN(io.Discard, stream, 8*tree.MaxBlobSize) }()
		context.AfterFunc(ctx, func() { stream.Close() })
		err = wire.WriteFrame(stream, order)
	}
	answer := make(chan []byte, 1)
	for {
		next := step{answer: answer, err: err}
		if err == nil {
			next.Step, next.data, next.err = readStep(stream)
		}
		select {
		case steps <- next:
		case <-ctx.Done():
			return
		}
		if next.err != nil || next.Done != nil {
			return
		}
		if !next.Get.IsZero() {
			select {
			case framed := <-answer:
				_, err = stream.Write(framed)
			case <-ctx.Done():
				return
			}
		}
	}
}

func readStep(stream io.Reader) (s machine.Step, data []byte, err error) {
	if err := wire.ReadFrame(stream, wire.MaxGuestFrame, &s); err != nil {
		return s, nil, err
	}
	if s.Put < 0 || s.Put > tree.MaxBlobSize {
		return s, nil, wire.Violation("a blob of %d bytes", s.Put)
	}
	data = make([]byte, s.Put)
	_, err = io.ReadFull(stream, data)
	return s, data, err
}

// explain names an error of the channel. A guest that broke the protocol gets no second chance.
func (g *guest) explain(err error) error {
	violation := g.session.Violation()
	if errors.Is(err, wire.ErrViolation) {
		violation = err
	}
	_, named := errors.AsType[*problem.Problem](err)
	switch {
	case violation != nil:
		g.machine.Kill()
		return link.Broke(violation)
	case problem.Is(err, box.ReasonChannelLost), !named && !errors.Is(err, context.Canceled) && !errors.Is(err, errStore):
		return lost(g.machine)
	default:
		return err
	}
}

func lost(m Machine) *problem.Problem {
	return problem.Failed(box.ReasonChannelLost, "the machine ended with no status (its console: %s)", lastWords(m)).
		Fix("If this keeps happening, check the host's memory and `bailey doctor --probe`.")
}

var plainReason = lazy.Regexp(`^[a-z_]{1,40}$`)

// claimed makes a guest's own account of a failure fit for the record.
func claimed(p *problem.Problem) error {
	if p == nil {
		return nil
	}
	told := problem.Failed(box.ReasonSetupFailed, "%s", link.Quote(p.Message)).Fix("%s", link.Quote(p.Hint))
	if plainReason().MatchString(string(p.Reason)) {
		told.Reason = p.Reason
	}
	if p.Code == problem.PreconditionFailed {
		told.Code = p.Code
	}
	return told
}
