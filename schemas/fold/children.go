package fold

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Child is a run that this one asked for, and whose cost is not yet settled.
type Child struct {
	event.Child
	Reserved event.Usage
	// Recalled is why it is to be killed, if it is.
	Recalled *problem.Problem
}

func (r Run) child(id event.RunID) int {
	return slices.IndexFunc(r.Children, func(c Child) bool { return c.Run == id })
}

func (r *Run) allowed(data event.EffectAllowed) error {
	if data.Effect.Kind == event.EffectPull {
		return r.step(data.Step, Placed)
	}
	r.Used, r.Sent = r.Used.Plus(data.Reserved), r.Sent.with(data)
	if err := r.step(data.Step, Running); err != nil || data.Child == nil {
		return err
	}
	if r.child(data.Child.Run) >= 0 || len(r.Children) >= event.MaxOpenChildren || r.Spawned >= event.MaxChildren {
		return errors.New("the run can have no such further child")
	}
	r.Children = append(slices.Clip(r.Children), Child{Child: *data.Child, Reserved: data.Reserved})
	r.Spawned++
	return data.Child.Run.Validate()
}

func (r *Run) charged(data event.BudgetCharged) error {
	r.Used, r.Sent = r.Used.Minus(data.Released).Plus(data.Cost), r.Sent.finished(data)
	if data.Child == nil {
		return r.step(data.Step, Running)
	}
	at := r.child(data.Child.Run)
	if at < 0 || r.Children[at].Reserved != data.Released {
		return errors.New("no open child has that reservation")
	}
	r.Children = slices.Delete(slices.Clone(r.Children), at, at+1)
	// A box settles for the children of a dead one before it starts.
	return r.step(data.Step, Placed, Running)
}

func (r *Run) recalled(data event.ChildRecalled) error {
	at := r.child(data.Child)
	if at < 0 {
		return errors.New("the run has no such open child")
	}
	r.Children = slices.Clone(r.Children)
	r.Children[at].Recalled = data.Problem
	return cmp.Or(r.step(data.Step, Running), explained(data.Problem))
}

func (r *Run) revoked(tool manifest.ToolName) error {
	if _, listed := r.Request.Manifest.Tools[tool]; !listed {
		return fmt.Errorf("the run has no tool named %.40q", tool)
	}
	if slices.Contains(r.Revoked, tool) {
		return errors.New("that tool is already revoked")
	}
	r.Revoked = append(slices.Clip(r.Revoked), tool)
	return r.expect(r.Attempt, Requested, Admitted, Queued, Placed, Running, Down)
}
