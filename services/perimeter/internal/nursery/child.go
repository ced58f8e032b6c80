package nursery

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/bailey-runtime/bailey/internal/blob"
	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/trail"
	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/purse"
)

// child is one errand, from its gates to its settlement.
type child struct {
	n       *Nursery
	effect  event.Effect
	key     event.Key
	request event.RunRequested

	leave func(started bool)
	hold  *purse.Hold
	// input is shielded from gc for as long as its writer is open.
	input *blob.Writer
	// step is that of its effect.allowed event, once there is one.
	step uint64
}

// prepare takes the child through the gates. Nothing is stored for one that they refuse.
func (c *child) prepare(ctx context.Context, errand wire.Errand, stdin io.Reader) (err error) {
	config := c.n.config
	if c.request, err = c.n.request(errand); err != nil {
		return err
	}
	if c.leave, err = c.n.enrol(); err != nil {
		return err
	}
	// Before any budget is held: what writes the input may need that budget to finish.
	input, err := io.ReadAll(io.LimitReader(stdin, event.MaxInput+1))
	if err != nil {
		return err
	}
	if len(input) > event.MaxInput {
		return problem.Refused(ReasonInputTooLarge, "the input is over %s, which is the limit", manifest.Bytes(event.MaxInput)).Fix("send it in parts")
	}
	if c.hold, err = config.Books.Lend(config.Run.Reservation(c.request.Manifest.Budget)); err != nil {
		return err
	}
	if errand.Spawn != nil && errand.Spawn.Workspace {
		if c.request.Workspace.Files.Workspace, err = config.Workspace(ctx); err != nil {
			return err
		}
	}
	c.input = config.NewWriter()
	content, err := tree.Write(ctx, c.input, bytes.NewReader(input))
	if c.request.Input = event.Content(content); err == nil && content.Size > 0 {
		err = c.input.Flush(ctx)
	}
	return cmp.Or(err, c.request.Validate())
}

func (c *child) release() {
	if c.input != nil {
		_ = c.input.Close(context.WithoutCancel(c.n.life)) // Its lock lapses by itself.
	}
	if c.hold != nil && c.step == 0 {
		c.hold.Settle(event.Usage{})
	}
	if c.leave != nil {
		c.leave(c.step != 0)
	}
}

// live asks for the child, passes its output on while ctx lasts, and settles for it.
func (c *child) live(ctx context.Context, stdio box.Stdio) (report wire.Report, err error) {
	config, life := c.n.config, c.n.life
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var position atomic.Uint64
	out := trail.NewOutput(config.Bus.For(c.key.Tenant), config.Keys, c.key, trail.Sinks{Stdout: stdio.Out, Stderr: stdio.Err, Gap: func(stream event.Stream, bytes uint64) {
		fail(problem.Failed(ReasonOutputLost, "%d bytes of the %s of run %s are no longer on the bus", bytes, stream, c.key.Run).Fix("ask again"))
	}}, &position)
	detach, err := config.Bus.For(c.key.Tenant).Attach(c.key, position.Load)
	if err != nil {
		return report, err
	}
	defer detach()
	asked := fold.Child{Child: event.Child{Run: c.key.Run, Request: c.request}, Reserved: c.hold.Reserved()}
	if c.step, err = config.Recorder.Allow(life, event.EffectAllowed{Effect: c.effect, Reserved: asked.Reserved, Child: &asked.Child}); err != nil {
		return report, fmt.Errorf("recording the child: %w", err)
	}

	recalled := make(chan struct{})
	keep := context.AfterFunc(ctx, func() {
		defer close(recalled)
		position.Store(^uint64(0))
		config.Recorder.Recall(event.ChildRecalled{
			Child: c.key.Run, Problem: problem.Failed(ReasonCallerGone, "the process that waited for it in run %s is gone", config.Run.Key.Run),
		})
	})
	stopOutput := func() {}
	record, err := await(life, config, c.key, func(data event.Data, run fold.Run) {
		out.Note(data)
		if starting, ok := data.(event.BoxStarting); ok && starting.Attempt == 1 && fold.SameRequest(run.Request, c.request) {
			stopOutput = out.Follow(ctx, fail)
		}
	})
	if err != nil {
		fail(err)
		<-recalled
		stopOutput()
		return report, err
	}
	if !keep() {
		<-recalled
	}
	charged := settlement(config.Run, asked, record)
	charged.Of = c.step
	// The record comes first, so that it never shows more in use than the purse allowed.
	config.Recorder.Charge(charged)
	c.hold.Settle(charged.Cost)
	stopOutput()
	if !fold.SameRequest(record.Run.Request, c.request) {
		return report, charged.Result.Problem
	}
	if revoked(charged.Result.Problem) {
		return reportOf(charged, record.Run), nil // What it had yet to deliver is withheld.
	}
	if err := out.Finish(ctx); err != nil || ctx.Err() != nil {
		return report, cmp.Or(context.Cause(ctx), err)
	}
	return reportOf(charged, record.Run), nil
}

// childRecord is a child's chain, with the count of what it and those below it were denied.
type childRecord struct {
	*trail.Record
	denials uint64
}

func (r *childRecord) count(data event.Data) {
	switch data := data.(type) {
	case event.EffectDenied:
		if kind := data.Effect.Kind; !data.Expected && kind != event.EffectStart && kind != event.EffectCheckpoint {
			r.denials += max(data.Count, 1)
		}
	case event.BudgetCharged:
		if data.Child != nil {
			r.denials += data.Child.Denials
		}
	}
}

// await reads a child's chain up to its seal.
func await(ctx context.Context, config Config, key event.Key, see func(event.Data, fold.Run)) (*childRecord, error) {
	record := &childRecord{Record: trail.NewRecord(config.Keys, key)}
	return record, config.Bus.Follow(ctx, record.Query(), func(m bus.Message) error {
		line, err := record.Add(m)
		if line.Event != nil {
			record.count(line.Event)
			see(line.Event, record.Run)
		}
		if err == nil && record.Sealed() {
			return bus.ErrStop
		}
		return err
	})
}
