package perimeter

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"time"

	"github.com/bailey-runtime/bailey/internal/boot"
	"github.com/bailey-runtime/bailey/internal/door"
	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/visit"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/head"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/nursery"
)

// porter takes clients' visits through the gates and into one box. It implements door.Host.
type porter struct {
	a *attempt
	// attempt bounds each write, as a recorder's does.
	attempt context.Context
	grant   grant.Grant
	door    *door.Door
	// ready is closed once the fields below it are set.
	ready    chan struct{}
	box      box.Box
	saver    *saver
	children *nursery.Nursery
}

// openDoor comes before box.starting, so that whoever has seen that event finds a door.
func (a *attempt) openDoor(ctx context.Context, given grant.Grant) (p *porter, err error) {
	p = &porter{a: a, attempt: ctx, grant: given, ready: make(chan struct{})}
	p.door, err = door.Open(door.Config{Bus: a.p.env.Bus, Signer: a.p.env.Signer, Key: a.run.Key, Attempt: a.run.Attempt, Host: p})
	return p, err
}

func (p *porter) start(b box.Box, saver *saver, children *nursery.Nursery) {
	p.box, p.saver, p.children = b, saver, children
	close(p.ready)
}

// shut returns once every visit's end is on the record. why may be nil.
func (p *porter) shut(why *problem.Problem) {
	if h := p.a.halted(); h != nil {
		why = cmp.Or(h.why, h.death, problem.Failed("stopped", "the run was stopped"))
	}
	p.door.Shut(p.a.run.Interruption(why))
}

func (p *porter) Resize(window visit.Window) {
	select {
	case <-p.ready:
		p.box.Resize(window)
	case <-p.a.killed.Done():
	}
}

func (p *porter) Serve(ctx context.Context, order visit.Order, streams door.Streams) (end door.End) {
	if err := p.awaitBox(ctx, order.Exec, streams.Steering); err != nil {
		return cutShort(ctx, err)
	}
	if h := p.a.halted(); h != nil && h.death == nil {
		return door.End{Problem: p.a.run.NotRunning(h.why)}
	}
	effect, why := judgeVisit(p.a.run, order, p.grant)
	if why != nil {
		if why.Code == problem.PreconditionFailed {
			p.a.gateway.Deny(ctx, effect, why)
		}
		return door.End{Problem: why}
	}
	denials := p.a.gateway.WatchDenials()
	defer func() { end.Denials = denials() }()
	switch {
	case order.Checkpoint:
		if err := p.saver.onRequest(ctx); err != nil {
			return cutShort(ctx, err)
		}
		return door.End{ExitCode: new(0)}
	case order.Tool != "":
		stdio := box.Stdio{In: cmp.Or[io.Reader](streams.In, bytes.NewReader(nil)), Out: streams.Out, Err: streams.Err}
		report, err := p.children.CallTool(ctx, order.Tool, stdio)
		if err != nil {
			return cutShort(ctx, err)
		}
		return door.End{ExitCode: new(int(report.Status)), Problem: report.Problem, Tool: &report}
	}
	charge, err := p.a.gateway.Visit(ctx, effect, p.a.run.Request.Program.Idle)
	if err != nil {
		return cutShort(ctx, err)
	}
	gauges := gaugeAll(&streams)
	if order.File != nil {
		end = p.move(ctx, *order.File, effect.Target, streams)
	} else {
		end = p.enter(ctx, *order.Exec, streams)
	}
	charge.Result = event.Result{ExitCode: end.ExitCode, Problem: end.Problem, Streams: gauges.read()}
	if err := p.conclude(ctx, charge); err != nil && end.ExitCode != nil {
		return cutShort(ctx, err)
	}
	return end
}

// conclude returns once a visit's end is in the chain, so that no client hears of a status that the record lacks.
func (p *porter) conclude(ctx context.Context, charge event.BudgetCharged) error {
	receipt, err := p.a.journal.step(p.attempt, func(step event.Step) event.Data {
		charge.Step = step
		return charge
	})
	if err != nil {
		return err
	}
	// The command may have been the last of its box. The auditor may be gone too, so this has an end.
	patient, stop := context.WithCancel(p.attempt)
	defer stop()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(lastAnswer, stop) })()
	return receipt.wait(patient)
}

// awaitBox gives up at a signal, so that a command which was cancelled does not start later.
func (p *porter) awaitBox(ctx context.Context, command *visit.Exec, steering <-chan visit.Steer) error {
	for {
		select {
		case <-p.ready:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		case next := <-steering:
			if next.Signal != "" {
				return door.Withdrawn()
			}
			if command != nil && command.Terminal != nil {
				command.Terminal = cmp.Or(next.Window, command.Terminal)
			}
		}
	}
}

func (p *porter) enter(ctx context.Context, command visit.Exec, streams door.Streams) door.End {
	end, err := p.box.Visit(ctx, box.Visit{Exec: command, Stdio: box.Stdio{In: streams.In, Out: streams.Out, Err: streams.Err}, Steering: streams.Steering})
	if err == nil {
		return door.End{ExitCode: &end.Status, Problem: end.Problem.Clipped()}
	}
	if _, described := errors.AsType[*problem.Problem](err); !described || problem.Is(err, visit.Interrupted) {
		p.awaitCause(ctx)
	}
	return cutShort(ctx, err)
}

// move has the box's own guest do the work, as the program's user, so that the host opens no path that a box made.
func (p *porter) move(ctx context.Context, file visit.File, path string, streams door.Streams) door.End {
	file.Path = path
	order, _ := json.Marshal(file) // It always can be.
	complaint := &head.Buffer{Limit: 16 << 10}
	streams.Err, streams.Steering = complaint, nil
	end := p.enter(ctx, visit.Exec{Argv: []string{boot.GuestPath, wire.FilesCommand, string(order)}}, streams)
	if end.ExitCode == nil || *end.ExitCode == 0 {
		return end
	}
	why := cmp.Or(end.Problem, problem.Failed("transfer_failed", "moving %.200q ended with status %d", path, *end.ExitCode).
		Fix("check that the box has memory and processes to spare"))
	var told problem.Problem
	if json.Unmarshal(complaint.Data, &told) == nil && told.Message != "" {
		why = &problem.Problem{
			Code: knownCode(told.Code), Reason: problem.Reason(printable.Clip(printable.Line(string(told.Reason)), 64)),
			Message: printable.Line(told.Message), Hint: printable.Line(told.Hint),
		}
	}
	return door.End{Problem: why.Clipped()}
}

func knownCode(code problem.Code) problem.Code {
	if code.ExitStatus() == problem.General.ExitStatus() {
		return problem.General
	}
	return code
}

// awaitCause gives the attempt time to say why a box that failed a visit has ended.
func (p *porter) awaitCause(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, lastAnswer)
	defer cancel()
	<-ctx.Done()
}

func cutShort(ctx context.Context, err error) door.End {
	why := problem.From(cmp.Or(context.Cause(ctx), err)).Clipped()
	why.Reason = cmp.Or(why.Reason, visit.Interrupted)
	return door.End{Problem: why}
}
