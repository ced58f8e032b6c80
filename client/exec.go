package client

import (
	"cmp"
	"context"
	"io"
	"time"

	"github.com/bailey-runtime/bailey/internal/door"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/lexicon"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/visit"
)

// Stdio are the streams of a command or a tool. Any may be nil. While a Write
// blocks, nothing is dropped: the command is slowed instead.
type Stdio struct {
	// Stdin is read ahead of the command, and nothing waits for a Read to return.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Exec is a command for a box that is running.
type Exec struct {
	visit.Exec
	Stdio
	// Timeout, unless zero, ends the command with the reason visit.TimedOut.
	Timeout time.Duration
	// Steering, if set, carries signals and new sizes of the terminal. A signal
	// that comes while there is no box yet withdraws the command.
	Steering <-chan visit.Steer
}

// Exit is how a command or a tool ended.
type Exit struct {
	// Code is the exit status, or 128 plus the signal. It means nothing beside an error.
	Code int `json:"exit_code"`
	// Problem explains a status that is not the command's own, such as 127 for one that is missing.
	Problem *problem.Problem `json:"problem,omitempty"`
	// Denials are the first 16 different things that the box was refused meanwhile, whichever of its processes asked.
	Denials []event.EffectDenied `json:"denials,omitempty"`
	// Tool is set by CallTool.
	Tool *ToolRun `json:"tool,omitempty"`
}

// ToolRun is the child run that answered a tool's call.
type ToolRun struct {
	RunID            event.RunID       `json:"run_id"`
	Outcome          event.Outcome     `json:"outcome"`
	Rung             manifest.Rung     `json:"rung,omitempty"`
	SecurityBoundary bool              `json:"security_boundary"`
	Findings         []lexicon.Finding `json:"findings,omitempty"`
}

// Exec runs a command in the run's box, under its grant, as one of its commands.
// It waits for a box that is being started or rebuilt, and returns once the
// command's end is in the chain. Several may run at once.
//
// If ctx ends, or this process dies, the command is killed. If the box dies, the
// error has the reason visit.Interrupted, and the command is not run again.
func (r *Run) Exec(ctx context.Context, command Exec) (Exit, error) {
	if err := (event.Program{Argv: command.Argv, Env: command.Env}).Validate(); err != nil {
		return Exit{}, err
	}
	return r.visit(ctx, visit.Order{Exec: &command.Exec, Timeout: command.Timeout}, command.Stdio, command.Steering)
}

// CallTool calls one of the manifest's tools, as the box's own program could.
func (r *Run) CallTool(ctx context.Context, name manifest.ToolName, stdio Stdio) (Exit, error) {
	return r.visit(ctx, visit.Order{Tool: string(name)}, stdio, nil)
}

// Checkpoint saves the box's files now, so that a later Status has them.
func (r *Run) Checkpoint(ctx context.Context) error {
	_, err := r.visit(ctx, visit.Order{Checkpoint: true}, Stdio{}, nil)
	return err
}

// Resize changes the terminal of a job that has one.
func (r *Run) Resize(ctx context.Context, window visit.Window) error {
	if err := r.mayVisit(); err != nil {
		return err
	}
	ctx, visitor, stop := r.visitor(ctx, 0)
	defer stop()
	return r.c.explain(visitor.Resize(ctx, window))
}

func (r *Run) mayVisit() error {
	return cmp.Or(r.key.Validate(), r.c.forOneTenant("enter a box"))
}

func (r *Run) visit(ctx context.Context, order visit.Order, stdio Stdio, steering <-chan visit.Steer) (Exit, error) {
	order.Input = stdio.Stdin != nil
	if err := cmp.Or(r.mayVisit(), order.Check()); err != nil {
		return Exit{}, err
	}
	knocking, visitor, stop := r.visitor(ctx, 0)
	call, err := visitor.Knock(knocking, order, steering)
	if stop(); err != nil {
		return Exit{}, r.c.explain(err)
	}
	ctx, visitor, stop = r.visitor(ctx, call.Attempt)
	defer stop()
	end, err := visitor.Run(ctx, call, door.Streams{In: stdio.Stdin, Out: stdio.Stdout, Err: stdio.Stderr, Steering: steering})
	if err != nil {
		return Exit{}, r.c.explain(err)
	}
	exit := Exit{Denials: end.Denials}
	if t := end.Tool; t != nil {
		exit.Tool = &ToolRun{event.RunID(t.Run), event.Outcome(t.Outcome), manifest.Rung(t.Rung), t.SecurityBoundary, t.Findings}
	}
	if end.ExitCode == nil {
		return exit, cmp.Or(end.Problem, problem.Failed(visit.Interrupted, "the perimeter gave no status"))
	}
	exit.Code, exit.Problem = *end.ExitCode, end.Problem
	return exit, nil
}
