package supervisor

import (
	"cmp"
	"time"

	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

const (
	firstBackoff = 250 * time.Millisecond
	maxBackoff   = 30 * time.Second
)

// facts are what a run's own events do not say.
type facts struct {
	holderLost bool
	// orphaned is why a child must end, if it must.
	orphaned *problem.Problem
}

// decide returns the event that the run needs now, or when to look again.
func decide(run *fold.Run, known facts, now time.Time) (event.Data, time.Time) {
	end := func(outcome event.Outcome, why *problem.Problem) (event.Data, time.Time) {
		return event.RunEnded{Attempt: run.Attempt, Outcome: outcome, Problem: why}, time.Time{}
	}
	switch {
	case run.Phase == fold.Ending:
		return outcome(run), time.Time{}
	case known.holderLost:
		why := problem.Failed("host_lost", "the host %s stopped renewing its lease", run.Placement.Holder.Host)
		return event.BoxLost{Box: run.Box(), Problem: why}, time.Time{}
	case run.Phase == fold.Running:
		// A live box is its perimeter's to stop.
		return nil, time.Time{}
	}
	deadline, started := run.Deadline()
	switch {
	case run.Stop != nil:
		return end(event.Stopped, nil)
	case known.orphaned != nil && run.Phase != fold.Requested:
		// One that is only requested is the checker's to refuse.
		return end(event.Stopped, known.orphaned)
	case started && !now.Before(deadline):
		return end(event.BudgetExhausted, run.OutOfTime())
	case run.Phase != fold.Down:
		return nil, deadline
	case run.Planned:
		return event.RunReprovisioning{Attempt: run.Attempt, Files: run.Files}, time.Time{}
	case run.Reprovisions >= *run.Manifest().Recovery.MaxReprovisions:
		return end(event.MaxReprovisionsExceeded,
			problem.Failed("max_reprovisions", "the box died with no rebuild left (%d allowed): %s", run.Reprovisions, run.Death.Message).
				Fix("go on from the last checkpoint with `bailey run --from %s`, and allow more with --max-reprovisions", run.Key.Run))
	}
	if due := run.DiedAt.Add(backoff(run.Reprovisions)); now.Before(due) {
		return nil, now.Add(min(due.Sub(now), deadline.Sub(now)))
	}
	return event.RunReprovisioning{Attempt: run.Attempt, Files: run.Files}, time.Time{}
}

// stoppable leaves a run that is only requested to the checker, which says why it refuses.
func stoppable(run *fold.Run) bool {
	return run.Phase != fold.Requested && run.Phase != fold.Ending && (run.Stop == nil || !run.Stop.Force)
}

func backoff(reprovisions uint64) time.Duration {
	return min(firstBackoff<<min(reprovisions, 16), maxBackoff)
}

// outcome judges a run whose program exited, or that had no box.
func outcome(run *fold.Run) event.RunEnded {
	end := event.RunEnded{Attempt: run.Attempt, Outcome: event.Failed}
	if run.Refusal != nil {
		end.Refused, end.Problem = true, run.Refusal
		return end
	}
	if run.Exit == nil {
		// A capsule was installed, and not run.
		end.Outcome = event.GoalMet
		return end
	}
	exit, signal := run.Exit, run.Manifest().Goal.DoneSignal
	end.ExitCode, end.Problem = exit.ExitCode, cmp.Or(exit.Problem, exit.Unsaved)
	switch {
	case exit.Cause == event.CauseBudget:
		end.Outcome = event.BudgetExhausted
	case exit.Cause == event.CauseStopped:
		end.Outcome = event.Stopped
	case exit.Unsaved != nil:
		// The work is lost, so the program's status must not pass for the run's.
		end.ExitCode = nil
	case exit.Cause != event.CauseExited || exit.ExitCode == nil || *exit.ExitCode != 0:
	case signal != nil && !exit.DoneSignal:
		end.Problem = problem.Failed("no_done_signal", "the program exited with 0, but never printed the goal's done_signal %.200q", *signal).
			Fix("have it print that on stdout when the goal is met, or remove done_signal from the manifest")
	default:
		end.Outcome = event.GoalMet
	}
	return end
}
