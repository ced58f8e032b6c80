package fold

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

// Input is an authentic event, with what the bus knows about it.
type Input struct {
	Event event.Event
	// Stored is when the bus stored it. A client's own clock is not believed.
	Stored time.Time
	// Position is its place in the stream of runs.
	Position trust.Position
	// SHA256 is the hash of the bytes that were stored.
	SHA256 digest.Digest
}

// Apply returns the run after one more event. An error means that the event
// is void, and says why; the run then comes back unchanged.
func (r Run) Apply(in Input) (Run, error) {
	next := r
	if err := next.apply(in); err != nil {
		return r, err
	}
	return next, nil
}

func (r *Run) apply(in Input) error {
	switch data := in.Event.Data.(type) {
	case event.RunRequested:
		r.Request, r.Files = data, data.Workspace.Files
		return r.requested(in)
	case event.Malformed:
		r.Malformed = data.Err
		return r.requested(in)
	case event.RunStop:
		return r.stopped(data)
	case event.ToolRevoke:
		return r.revoked(data.Tool)
	case event.RunAdmitted:
		err := cmp.Or(r.expect(data.Attempt, Requested), r.sameRequest(data.Request), admissible(*r, data))
		r.Admission, r.Phase = &data, Admitted
		if capsule := r.Request.Program.Capsule; capsule != nil && capsule.InstallOnly {
			r.Phase = Ending
		}
		return err
	case event.RunRefused:
		return r.refused(in.Event.Writer, data)
	case event.RunQueued:
		return r.queued(data)
	case event.RunPlaced:
		r.PlacedAt = in.Position
		return r.placed(data)
	case event.BoxStarting:
		return r.starting(data, in.Event.Time)
	case event.EffectAllowed:
		return r.allowed(data)
	case event.EffectDenied:
		return r.denied(data)
	case event.BudgetCharged:
		return r.charged(data)
	case event.ChildRecalled:
		return r.recalled(data)
	case event.CheckpointSaved:
		r.Files = data.Files
		r.Checkpoints++
		return r.step(data.Step, Running)
	case event.BoxExited:
		err := r.expectBox(data.Box, Running)
		r.Exit, r.Phase = &data, Ending
		return err
	case event.BoxDied:
		r.Planned = data.Planned
		return r.died(data.Box, data.Problem, in.Event.Time)
	case event.BoxLost:
		r.Planned = false
		return r.died(data.Box, data.Problem, in.Event.Time)
	case event.RunReprovisioning:
		return r.reprovisioning(data)
	case event.RunEnded:
		// Not Running: a run ends only after its last box has.
		err := r.expect(data.Attempt, Requested, Admitted, Queued, Placed, Down, Ending)
		r.End, r.EndedAt, r.Phase = &data, in.Event.Time, Ended
		return err
	default:
		return fmt.Errorf("%s is not a run's event", event.TypeOf(data))
	}
}

func (r *Run) requested(in Input) error {
	if r.Phase != Unknown {
		return errors.New("the run was already requested")
	}
	r.Phase, r.Attempt, r.RequestDigest, r.RequestedAt = Requested, 1, event.RequestDigest(r.Key, in.SHA256), in.Stored
	r.Trace = cmp.Or(in.Event.Trace, event.TraceOf(r.RequestDigest))
	return nil
}

func (r *Run) stopped(data event.RunStop) error {
	if r.Stop != nil && (r.Stop.Force || !data.Force) {
		return errors.New("the run is already being stopped")
	}
	r.Stop = &data
	return r.expect(r.Attempt, Requested, Admitted, Queued, Placed, Running, Down)
}

func admissible(r Run, data event.RunAdmitted) error {
	switch {
	case r.Malformed != nil:
		return errors.New("the request is malformed")
	case data.Effective.Budget.WallClockSecs == nil || data.Effective.Recovery.MaxReprovisions == nil:
		return errors.New("the effective manifest is incomplete")
	}
	return nil
}

func (r *Run) refused(by trust.Service, data event.RunRefused) error {
	phases := []Phase{Admitted, Queued}
	if by == trust.Checker {
		phases = []Phase{Requested}
	}
	err := cmp.Or(r.expect(data.Attempt, phases...), r.sameRequest(data.Request), explained(data.Problem))
	r.Refused, r.Refusal, r.Phase = &data, data.Problem, Ending
	return err
}

func (r *Run) queued(data event.RunQueued) error {
	if r.Phase == Queued && slices.Contains(r.Waited, data.Reason) {
		return errors.New("the run has already been queued for that")
	}
	err := r.expect(data.Attempt, Admitted, Queued)
	r.Waiting, r.Waited, r.Phase = data, append(slices.Clip(r.Waited), data.Reason), Queued
	return err
}

func (r *Run) placed(data event.RunPlaced) error {
	if slices.Contains(r.Gone, data.Holder) {
		return errors.New("that holder is gone")
	}
	err := cmp.Or(r.expect(data.Attempt, Admitted, Queued), r.sameRequest(data.Request), r.notStopped())
	r.Placement, r.Phase, r.Step, r.Waited = &data, Placed, 0, nil
	return err
}

func (r *Run) starting(data event.BoxStarting, at time.Time) error {
	if err := cmp.Or(r.expectBox(data.Box, Placed), r.sameRequest(data.Request), r.notStopped()); err != nil {
		return err
	}
	if data.Rung != r.Placement.Rung {
		return fmt.Errorf("the run was placed on the %s rung", r.Placement.Rung)
	}
	if r.Started == nil {
		r.StartedAt = at
	}
	r.Started, r.Phase = &data, Running
	return nil
}

func (r *Run) denied(data event.EffectDenied) error {
	if data.Effect.Kind != event.EffectStart {
		return r.step(data.Step, Running)
	}
	// A box can also be refused while it is being built, before its program runs.
	err := cmp.Or(r.step(data.Step, Placed, Running), explained(data.Problem))
	r.Refusal, r.Phase = data.Problem, Ending
	return err
}

func (r *Run) died(box event.Box, why *problem.Problem, at time.Time) error {
	if err := cmp.Or(r.expectBox(box, Placed, Running), explained(why)); err != nil {
		return err
	}
	if r.Phase == Placed {
		// Nothing ran, so the attempt is not spent: it is placed again.
		// A holder that gave it back in good order may have it again.
		if r.Phase = Admitted; !r.Planned {
			r.Gone = append(slices.Clip(r.Gone), box.Holder)
		}
		return nil
	}
	r.Death, r.DiedAt, r.Phase = why, at, Down
	return nil
}

func (r *Run) reprovisioning(data event.RunReprovisioning) error {
	err := cmp.Or(r.expect(data.Attempt, Down), r.notStopped())
	if !r.Planned {
		r.Reprovisions++
	}
	r.Attempt, r.Phase, r.Gone = r.Attempt+1, Admitted, nil
	return err
}

func (r *Run) step(step event.Step, phases ...Phase) error {
	if err := r.expectBox(step.Box, phases...); err != nil {
		return err
	}
	if step.Number <= r.Step {
		return fmt.Errorf("step %d does not follow step %d", step.Number, r.Step)
	}
	r.Step = step.Number
	return nil
}

// expectBox is the fence against a perimeter that was frozen or cut off.
func (r *Run) expectBox(box event.Box, phases ...Phase) error {
	if err := r.expect(box.Attempt, phases...); err != nil {
		return err
	}
	if box != r.Box() {
		return errors.New("the attempt is placed with another holder")
	}
	return nil
}

func (r *Run) expect(attempt event.Attempt, phases ...Phase) error {
	switch {
	case r.Phase == Unknown:
		return errors.New("no such run was requested")
	case attempt != r.Attempt:
		return fmt.Errorf("it names attempt %d, and the run is at attempt %d", attempt, r.Attempt)
	case !slices.Contains(phases, r.Phase):
		return fmt.Errorf("the run is %s", r.Phase)
	}
	return nil
}

func (r *Run) sameRequest(request digest.Digest) error {
	if request != r.RequestDigest {
		return errors.New("it is about another request")
	}
	return nil
}

func (r *Run) notStopped() error {
	if r.Stop != nil {
		return errors.New("the run is being stopped")
	}
	return nil
}

func explained(why *problem.Problem) error {
	if why == nil {
		return errors.New("it gives no reason")
	}
	return nil
}
