package perimeter

import (
	"cmp"

	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

// killedStatus is what a shell reports for a process ended by SIGKILL.
const killedStatus = 137

// lastWord is the event that ends a box: how its program ended, seen in the
// light of why the perimeter was halting it, if it was.
func lastWord(id event.Box, end box.End, h *halt, printed printed, unsaved error) event.Data {
	ownStatus := end.Kind != box.Killed && end.Kind != box.Died && (end.Kind != box.OutOfDisk || end.Status != killedStatus)
	if h != nil && h.death != nil {
		if !ownStatus {
			return event.BoxDied{Box: id, Problem: h.death, Planned: h.planned, Output: printed.output}
		}
		// It finished by itself first, and must not run again.
		h = nil
	}
	if h == nil && (end.Kind == box.Died || end.Kind == box.Killed) {
		why := cmp.Or(end.Problem, problem.Failed("box_killed", "the box was killed"))
		return event.BoxDied{Box: id, Problem: why.Clipped(), Output: printed.output}
	}
	exit := event.BoxExited{Box: id, Problem: end.Problem.Clipped(), DoneSignal: printed.doneSignal, Output: printed.output}
	if ownStatus {
		exit.ExitCode = &end.Status
	}
	if unsaved != nil {
		exit.Unsaved = problem.From(unsaved).Clipped()
	}
	switch {
	case h != nil:
		exit.Cause, exit.Problem = h.cause, h.why
	case end.Kind == box.NotStarted:
		exit.Cause = event.CauseNotStarted
	case end.Kind == box.OutOfMemory:
		exit.Cause = event.CauseOutOfMemory
	case end.Kind == box.OutOfDisk:
		exit.Cause = event.CauseOutOfDisk
	default:
		exit.Cause = event.CauseExited
	}
	return exit
}
