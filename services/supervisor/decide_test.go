package supervisor

import (
	"testing"
	"time"

	"github.com/bailey-runtime/bailey/internal/runtest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/manifest"
)

func at(t *testing.T, phase fold.Phase) fold.Run {
	return runtest.At(t, "r", manifest.Default(), phase)
}

func kill(t *testing.T, run fold.Run) fold.Run {
	run = runtest.Until(t, run, fold.Running)
	return runtest.Then(t, run, event.BoxDied{Box: run.Box(), Problem: runtest.Why})
}

func TestOutcomes(t *testing.T) {
	signalled := manifest.Default()
	signalled.Goal.DoneSignal = new("DONE")
	exit := func(m manifest.Manifest, data event.BoxExited) fold.Run {
		run := runtest.At(t, "r", m, fold.Running)
		data.Box = run.Box()
		return runtest.Then(t, run, data)
	}
	plain, zero, requested := manifest.Default(), new(0), at(t, fold.Requested)
	for name, c := range map[string]struct {
		run     fold.Run
		after   time.Duration
		outcome event.Outcome
		status  bool
	}{
		"exit 0":              {exit(plain, event.BoxExited{Cause: event.CauseExited, ExitCode: zero}), 0, event.GoalMet, true},
		"exit 3":              {exit(plain, event.BoxExited{Cause: event.CauseExited, ExitCode: new(3)}), 0, event.Failed, true},
		"signal seen":         {exit(signalled, event.BoxExited{Cause: event.CauseExited, ExitCode: zero, DoneSignal: true}), 0, event.GoalMet, true},
		"signal not seen":     {exit(signalled, event.BoxExited{Cause: event.CauseExited, ExitCode: zero}), 0, event.Failed, true},
		"work not saved":      {exit(plain, event.BoxExited{Cause: event.CauseExited, ExitCode: zero, Unsaved: runtest.Why}), 0, event.Failed, false},
		"out of memory":       {exit(plain, event.BoxExited{Cause: event.CauseOutOfMemory, ExitCode: new(137)}), 0, event.Failed, true},
		"exit 0 on budget":    {exit(plain, event.BoxExited{Cause: event.CauseBudget, ExitCode: zero}), 0, event.BudgetExhausted, true},
		"exit 0 on stop":      {exit(plain, event.BoxExited{Cause: event.CauseStopped, ExitCode: zero}), 0, event.Stopped, true},
		"stopped in queue":    {runtest.Then(t, at(t, fold.Admitted), event.RunStop{}), 0, event.Stopped, false},
		"stopped, then died":  {runtest.Then(t, kill(t, requested), event.RunStop{}), time.Minute, event.Stopped, false},
		"time ran out, down":  {kill(t, requested), time.Hour, event.BudgetExhausted, false},
		"time ran out, again": {runtest.Until(t, kill(t, requested), fold.Admitted), time.Hour, event.BudgetExhausted, false},
		"died once too often": {kill(t, kill(t, kill(t, kill(t, requested)))), time.Minute, event.MaxReprovisionsExceeded, false},
		"refused": {
			runtest.Then(t, requested, event.RunRefused{Attempt: 1, Request: requested.RequestDigest, Problem: runtest.Why}), 0, event.Failed, false,
		},
	} {
		data, _ := decide(&c.run, facts{}, runtest.Now.Add(c.after))
		end, _ := data.(event.RunEnded)
		if end.Outcome != c.outcome || (end.ExitCode != nil) != c.status || end.Refused != (name == "refused") {
			t.Fatalf("%s: got %+v", name, data)
		}
		runtest.Then(t, c.run, end)
	}
}

func TestRebuildsBackOff(t *testing.T) {
	run := at(t, fold.Requested)
	for _, wait := range []time.Duration{firstBackoff, 2 * firstBackoff, 4 * firstBackoff} {
		run = kill(t, run)
		data, wake := decide(&run, facts{}, runtest.Now)
		if data != nil || !wake.Equal(runtest.Now.Add(wait)) {
			t.Fatalf("got %v, wake at %v; want to wait %s", data, wake, wait)
		}
		if data, _ = decide(&run, facts{}, wake); data != (event.RunReprovisioning{Attempt: run.Attempt}) {
			t.Fatalf("got %+v", data)
		}
	}
	if got := backoff(manifest.MaxReprovisions); got != maxBackoff {
		t.Errorf("the last back-off is %s", got)
	}
}

func TestWhatIsLeftAlone(t *testing.T) {
	// The clock does not run in the first queue, and a live box is the perimeter's to stop.
	for _, run := range []fold.Run{at(t, fold.Admitted), runtest.Then(t, at(t, fold.Running), event.RunStop{})} {
		if data, _ := decide(&run, facts{}, runtest.Now.Add(100*time.Hour)); data != nil {
			t.Errorf("%s: got %+v", run.Phase, data)
		}
	}
}

func TestALostHolderLosesItsBox(t *testing.T) {
	run := at(t, fold.Running)
	data, _ := decide(&run, facts{holderLost: true}, runtest.Now)
	if run = runtest.Then(t, run, data); run.Phase != fold.Down {
		t.Fatalf("the run is %s after %+v", run.Phase, data)
	}
}
