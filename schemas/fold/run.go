// Package fold says what a run's events mean. It is pure: every service, and
// every reader of the chain, folds the same events into the same Run.
package fold

import (
	"time"

	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

// Phase is where a run stands.
type Phase string

// The phases.
const (
	// Unknown is the phase before any request.
	Unknown Phase = ""
	// Requested waits for the checker.
	Requested Phase = "requested"
	// Admitted waits for the resolver.
	Admitted Phase = "admitted"
	// Queued waits for a host.
	Queued Phase = "queued"
	// Placed waits for the perimeter.
	Placed Phase = "placed"
	// Running has a box.
	Running Phase = "running"
	// Down lost its box, and waits for the supervisor to rebuild or end it.
	Down Phase = "down"
	// Ending exited, was refused or needs no box, and waits for the supervisor's outcome.
	Ending Phase = "ending"
	// Ended is final.
	Ended Phase = "ended"
)

// Run is the state of one run. It is a value: Apply returns a new one, and
// never changes what an older one points to.
type Run struct {
	Key     event.Key
	Phase   Phase
	Attempt event.Attempt

	Request event.RunRequested
	// Malformed is set in place of Request if that could not be read.
	Malformed     error
	RequestDigest digest.Digest
	RequestedAt   time.Time
	// Trace is the request's, or else one made from its digest.
	Trace event.Trace

	// Admission is the checker's verdict.
	Admission *event.RunAdmitted
	// Refused is the verdict of a checker or resolver that refused the run.
	Refused *event.RunRefused
	// Waiting is why the run was last queued, and Waited holds every reason since it was last placed.
	Waiting event.RunQueued
	Waited  []event.Wait
	// Placement is the resolver's latest verdict, and PlacedAt its place in the stream.
	Placement *event.RunPlaced
	PlacedAt  trust.Position
	// Gone lists the holders that were lost before they started this attempt.
	Gone []host.Holder
	// Started is the latest box.
	Started *event.BoxStarting
	// StartedAt is when the first box started, and with it the wall clock.
	StartedAt time.Time
	// Step is the number of the current box's latest step.
	Step uint64

	// Files is the last checkpoint, or else what the run was given.
	Files       event.Files
	Checkpoints uint64
	// Used includes what is reserved for effects that have not been charged.
	Used event.Usage
	// Sent holds the bounded commands of every attempt.
	Sent Sent
	// Children are those of every attempt that are not settled. Spawned counts all that there were.
	Children []Child
	Spawned  uint64
	Revoked  []manifest.ToolName

	Stop    *event.RunStop
	Refusal *problem.Problem
	Exit    *event.BoxExited
	// Death is why the latest box died or was lost.
	Death  *problem.Problem
	DiedAt time.Time
	// Planned is true if that death was; Reprovisions counts the rebuilds after others.
	Planned      bool
	Reprovisions uint64

	End     *event.RunEnded
	EndedAt time.Time
}

// Open reports whether the run was requested and has not ended.
func (r Run) Open() bool { return r.Phase != Unknown && r.Phase != Ended }

// About is what every event of the run says of it.
func (r Run) About() event.About { return event.About{Key: r.Key, Trace: r.Trace} }

// Held reports whether the run has a box, or is about to.
func (r Run) Held() bool { return r.Phase == Placed || r.Phase == Running }

// Box names the box of the latest placement. There must have been one.
func (r Run) Box() event.Box {
	return event.Box{Attempt: r.Placement.Attempt, Holder: r.Placement.Holder}
}

// Manifest is the manifest in force once the run is admitted, and the
// requested one before.
func (r Run) Manifest() manifest.Manifest {
	if r.Admission == nil {
		return r.Request.Manifest
	}
	return r.Admission.Effective
}

// Deadline is when the wall clock runs out. It has none before its first box.
func (r Run) Deadline() (time.Time, bool) {
	if r.Started == nil {
		return time.Time{}, false
	}
	return r.StartedAt.Add(r.Manifest().Budget.WallClock()), true
}

// OutOfTime explains the end of a run that has passed its Deadline.
func (r Run) OutOfTime() *problem.Problem {
	return problem.Failed("wall_clock", "the run used up its wall clock of %s", r.Manifest().Budget.WallClock()).
		Fix("go on from its last checkpoint with `bailey run --from %s --timeout DURATION`", r.Key.Run)
}

// Exit statuses that are Bailey's and not the program's.
const (
	ExitBudget = 124
	ExitBailey = 125
)

// ExitStatus is what the command that waits for a run exits with, once that has ended.
func (r Run) ExitStatus() int {
	switch end := r.End; {
	case end == nil:
	case end.Refused && end.Problem != nil:
		return end.Problem.Code.ExitStatus()
	case end.Outcome == event.BudgetExhausted:
		return ExitBudget
	case end.ExitCode != nil:
		return *end.ExitCode
	}
	return ExitBailey
}
