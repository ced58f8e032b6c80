package link

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"sync/atomic"

	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/lexicon"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

// maxFindings bounds the findings of one result, in bytes.
const maxFindings = 256 << 10

// serveErrands is serveLane for errands.
func (l *Link) serveErrands(alive context.Context) {
	lane, err := l.session.Open(wire.ErrandLane)
	for err == nil {
		err = l.serveErrand(alive, lane)
	}
	l.punish(err)
}

// serveErrand is the lane's only writer. The port never touches the lane, so
// that a guest which stops reading cannot keep it from returning.
func (l *Link) serveErrand(alive context.Context, lane wire.Stream) error {
	errand, err := wire.ReadErrand(lane)
	if err != nil {
		return err
	}
	ctx, end := context.WithCancel(alive)
	defer end()
	a := &asker{ctx: ctx, outbox: make(chan wire.Chunk), inbox: make(chan []byte, 1)}
	left, done := make(chan error, 1), make(chan wire.Result, 1)
	go func() {
		err := a.listen(lane)
		end()
		l.punish(err) // The writer may be waiting on the guest.
		left <- err
	}()
	go func() {
		report, err := l.errand(ctx, errand, box.Stdio{In: a, Out: outlet{a, wire.Out}, Err: outlet{a, wire.Err}})
		end()
		done <- result(report, err)
	}()
	for {
		select {
		case chunk := <-a.outbox:
			if err := wire.WriteChunk(lane, chunk); err != nil {
				return err
			}
		case result := <-done:
			if err := wire.WriteJSONChunk(lane, wire.Done, result); err != nil {
				return err
			}
			return <-left
		}
	}
}

func (l *Link) errand(ctx context.Context, errand wire.Errand, stdio box.Stdio) (wire.Report, error) {
	l.calling.RLock()
	defer l.calling.RUnlock()
	if err := errors.Join(ctx.Err(), errand.Check()); err != nil {
		return wire.Report{}, err
	}
	if l.ports.Errand == nil {
		return wire.Report{}, problem.Refused(box.ReasonBadCommand, "this box can start no child run and call no tool").
			Fix("Ask from a program that `bailey run` started.")
	}
	return l.ports.Errand(ctx, errand, stdio)
}

func result(report wire.Report, err error) wire.Result {
	if err == nil {
		report.Problem, report.Findings = report.Problem.Clipped(), lexicon.Fit(report.Findings, maxFindings)
		return wire.Result{Report: &report}
	}
	failure := wire.Result{Problem: problem.From(err).Clipped()}
	if found, ok := errors.AsType[*lexicon.Error](err); ok {
		failure.Findings = lexicon.Fit(found.Findings, maxFindings)
	}
	return failure
}

// asker is the process that sent an errand. To read it is to read its stdin.
type asker struct {
	ctx    context.Context
	outbox chan wire.Chunk
	// wanted is set while the guest owes an Input, for which inbox then has room.
	wanted atomic.Bool
	inbox  chan []byte

	// Only the one reader uses these.
	unread []byte
	ended  bool
}

// listen returns nil once the guest has left the errand. It never waits for the port.
func (a *asker) listen(lane io.Reader) error {
	for {
		switch chunk, err := wire.ReadChunk(lane, wire.Input, wire.Leave); {
		case err != nil || chunk.Kind == wire.Leave:
			return err
		case !a.wanted.Swap(false):
			return wire.Violation("input that was not asked for")
		default:
			a.inbox <- chunk.Data
		}
	}
}

func (a *asker) send(chunk wire.Chunk) error {
	if err := a.ctx.Err(); err != nil {
		return err
	}
	select {
	case a.outbox <- chunk:
		return nil
	case <-a.ctx.Done():
		return a.ctx.Err()
	}
}

// Read gives io.EOF only at the true end, so that an input which was cut short cannot pass for a whole one.
func (a *asker) Read(p []byte) (int, error) {
	if err := a.ctx.Err(); err != nil {
		return 0, err
	}
	if len(a.unread) == 0 && !a.ended {
		a.wanted.Store(true)
		if err := a.send(wire.Chunk{Kind: wire.Want}); err != nil {
			return 0, err
		}
		select {
		case a.unread = <-a.inbox:
			a.ended = len(a.unread) == 0
		case <-a.ctx.Done():
			return 0, a.ctx.Err()
		}
	}
	if a.ended {
		return 0, io.EOF
	}
	n := copy(p, a.unread)
	a.unread = a.unread[n:]
	return n, nil
}

// outlet is the stdout or the stderr of an asker.
type outlet struct {
	asker *asker
	kind  wire.ChunkKind
}

func (o outlet) Write(p []byte) (written int, err error) {
	for piece := range slices.Chunk(p, wire.MaxData) {
		if err := o.asker.send(wire.Chunk{Kind: o.kind, Data: bytes.Clone(piece)}); err != nil {
			return written, err
		}
		written += len(piece)
	}
	return written, nil
}
