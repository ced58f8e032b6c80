// Package nursery runs the children of one box: those that it spawns, and the
// calls of its tools. Each meets the gates in the gateway's order, and is paid
// for in advance out of the box's own budget.
package nursery

import (
	"context"
	"slices"
	"sync"

	"github.com/bailey-runtime/bailey/internal/blob"
	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/trust"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/purse"
)

// The reasons of this package's problems, beside those of package fold.
const (
	ReasonHandleInvalid problem.Reason = "handle_invalid"
	ReasonHandleForeign problem.Reason = "handle_foreign"
	ReasonTooMany       problem.Reason = "too_many_children"
	ReasonInputTooLarge problem.Reason = "input_too_large"
	ReasonCallerGone    problem.Reason = "caller_gone"
	ReasonOutputLost    problem.Reason = "output_lost"
)

// Books is the box's budget, and its count of denials.
type Books interface {
	Lend(want event.Usage) (*purse.Hold, error)
	Deny(ctx context.Context, effect event.Effect, why *problem.Problem)
}

// Recorder writes the box's events, as gateway.Recorder does.
type Recorder interface {
	Allow(ctx context.Context, allowed event.EffectAllowed) (step uint64, err error)
	Charge(charged event.BudgetCharged)
	Recall(recalled event.ChildRecalled)
}

// Config is what one box's nursery works with.
type Config struct {
	// Run is the run as it was when the box was placed.
	Run fold.Run
	// Generation counts the runs above it.
	Generation int
	Bus        *bus.Bus
	Keys       trust.Verifier
	Books      Books
	Recorder   Recorder
	// NewWriter stores a child's input.
	NewWriter func() *blob.Writer
	// Workspace takes a checkpoint of the box, and returns its /workspace.
	Workspace func(ctx context.Context) (digest.Digest, error)
	// Revoked lists the tools that the box may no longer use.
	Revoked func() []manifest.ToolName
}

// Nursery is safe for concurrent use.
type Nursery struct {
	config  Config
	handles handles
	// life outlasts the box, for as long as its children are being settled.
	life context.Context
	end  context.CancelFunc
	work sync.WaitGroup

	mu      sync.Mutex
	shut    bool
	open    int
	spawned uint64
}

// New returns a nursery that must be closed.
func New(config Config) *Nursery {
	n := &Nursery{config: config, handles: newHandles(config.Run.Key.Run, config.Run.Manifest().Tools), spawned: config.Run.Spawned}
	n.life, n.end = context.WithCancel(context.Background())
	return n
}

// Env gives the box its handles.
func (n *Nursery) Env() []string { return n.handles.env() }

// Errand is box.Ports.Errand.
func (n *Nursery) Errand(ctx context.Context, errand wire.Errand, stdio box.Stdio) (wire.Report, error) {
	type reply struct {
		report wire.Report
		err    error
	}
	replied := make(chan reply, 1)
	n.mu.Lock()
	if n.shut {
		n.mu.Unlock()
		return wire.Report{}, context.Canceled
	}
	// A child is settled after its caller has gone, and must not keep the box from ending.
	n.work.Go(func() {
		report, err := n.serve(ctx, errand, stdio)
		replied <- reply{report, err}
	})
	n.mu.Unlock()
	select {
	case r := <-replied:
		return r.report, r.err
	case <-ctx.Done():
		return wire.Report{}, context.Cause(ctx)
	}
}

// CallTool is Errand for the run's own client, which needs no handle.
func (n *Nursery) CallTool(ctx context.Context, name string, stdio box.Stdio) (wire.Report, error) {
	call := wire.ToolCall{Name: wire.Raw(name), Handle: wire.Raw(n.handles.byName[manifest.ToolName(name)])}
	return n.Errand(ctx, wire.Errand{Tool: &call}, stdio)
}

func (n *Nursery) serve(ctx context.Context, errand wire.Errand, stdio box.Stdio) (wire.Report, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(n.life, cancel)()
	c := &child{n: n, effect: effectOf(errand), key: event.Key{Tenant: n.config.Run.Key.Tenant, Run: event.NewRunID()}}
	defer c.release()
	if err := c.prepare(ctx, errand, stdio.In); err != nil {
		if ctx.Err() == nil {
			n.config.Books.Deny(ctx, c.effect, problem.From(err))
		}
		return wire.Report{}, err
	}
	return c.live(ctx, stdio)
}

// enrol takes one of the box's places for a child.
func (n *Nursery) enrol() (leave func(started bool), err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case n.config.Generation >= event.MaxGenerations:
		return nil, fold.TooDeep()
	case n.open >= event.MaxOpenChildren:
		return nil, problem.Refused(ReasonTooMany, "the run has %d children and tool calls at once, which is the limit", event.MaxOpenChildren).
			Fix("wait for one to end")
	case n.spawned >= event.MaxChildren:
		return nil, problem.Refused(ReasonTooMany, "the run has had %d children and tool calls, which is the limit", event.MaxChildren).
			Fix("do more in each")
	}
	n.open++
	n.spawned++
	return func(started bool) {
		n.mu.Lock()
		defer n.mu.Unlock()
		if n.open--; !started {
			n.spawned--
		}
	}, nil
}

func (n *Nursery) checkHandle(call wire.ToolCall) (manifest.ToolName, error) {
	name, err := n.handles.check(call)
	if err == nil && slices.Contains(n.config.Revoked(), name) {
		return name, fold.Revocation(name)
	}
	return name, err
}

// Close is called once the box has ended, which recalls its children. It waits
// for them to be settled until ctx ends. What is left stays reserved, for Settle.
func (n *Nursery) Close(ctx context.Context) {
	n.mu.Lock()
	n.shut = true
	n.mu.Unlock()
	defer n.end()
	defer context.AfterFunc(ctx, n.end)()
	n.work.Wait()
}
