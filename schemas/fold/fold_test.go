package fold_test

import (
	"flag"
	"math"
	"reflect"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/bailey-runtime/bailey/internal/runtest"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/manifest"
)

func init() {
	_ = flag.Set("rapid.seed", "1") // a flag on the command line overrides these
	_ = flag.Set("rapid.checks", "1000")
}

var stranger = host.Holder{Host: "host-a", Process: "second"}

func at(t *testing.T, phase fold.Phase) fold.Run {
	return runtest.At(t, "r", manifest.Default(), phase)
}

func TestVoidEvents(t *testing.T) {
	requested, admitted, placed, running := at(t, fold.Requested), at(t, fold.Admitted), at(t, fold.Placed), at(t, fold.Running)
	box, request, other := running.Box(), running.RequestDigest, digest.Of([]byte("other"))
	saved := event.CheckpointSaved{Step: event.Step{Box: box, Number: 1}}
	rebuilt := runtest.Until(t, runtest.Then(t, running, event.BoxLost{Box: box, Problem: runtest.Why}), fold.Running)
	wrongAdmission := runtest.Next(requested).(event.RunAdmitted)
	wrongAdmission.Request = other
	malformed := runtest.Then(t, fold.Run{Key: requested.Key}, event.Malformed{Err: runtest.Why})
	for name, c := range map[string]struct {
		run  fold.Run
		data event.Data
	}{
		"a second request":               {running, runtest.Request(manifest.Sample())},
		"a stop before the request":      {fold.Run{}, event.RunStop{}},
		"a second stop":                  {runtest.Then(t, running, event.RunStop{}), event.RunStop{}},
		"admitting another request":      {requested, wrongAdmission},
		"admitting a malformed request":  {malformed, runtest.Next(requested)},
		"placing without the checker":    {requested, runtest.Next(admitted)},
		"placing another request":        {admitted, event.RunPlaced{Attempt: 1, Request: other, Holder: runtest.Holder}},
		"placing twice":                  {placed, event.RunPlaced{Attempt: 1, Request: request, Holder: stranger}},
		"starting without the resolver":  {admitted, runtest.Next(placed)},
		"starting by another holder":     {placed, event.BoxStarting{Box: event.Box{Attempt: 1, Holder: stranger}, Request: request, Rung: manifest.RungNamespace}},
		"starting on another rung":       {placed, event.BoxStarting{Box: box, Request: request, Rung: manifest.RungProcess}},
		"starting a stopped run":         {runtest.Then(t, placed, event.RunStop{}), runtest.Next(placed)},
		"a checkpoint published again":   {runtest.Then(t, running, saved), saved},
		"a stale box's checkpoint":       {rebuilt, saved},
		"a stale box's exit":             {rebuilt, runtest.Next(running)},
		"ending while a box runs":        {running, event.RunEnded{Attempt: 1, Outcome: event.Stopped}},
		"rebuilding a box that is alive": {running, event.RunReprovisioning{Attempt: 1}},
		"a second outcome":               {at(t, fold.Ended), event.RunEnded{Attempt: 1, Outcome: event.Failed}},
	} {
		if after, err := c.run.Apply(runtest.Input(c.data)); err == nil || !reflect.DeepEqual(after, c.run) {
			t.Errorf("%s: got phase %q, %v", name, after.Phase, err)
		}
	}
}

func TestLosingAHolderBeforeItStartsSpendsNoAttempt(t *testing.T) {
	placed := at(t, fold.Placed)
	run := runtest.Then(t, placed, event.BoxLost{Box: placed.Box(), Problem: runtest.Why})
	if run.Phase != fold.Admitted || run.Reprovisions != 0 {
		t.Fatalf("got %s after %d reprovisions", run.Phase, run.Reprovisions)
	}
	if _, err := run.Apply(runtest.Input(*placed.Placement)); err == nil {
		t.Error("the old placement counts again")
	}
	run = runtest.Then(t, run, event.RunPlaced{Attempt: 1, Request: run.RequestDigest, Holder: stranger, Rung: manifest.RungNamespace})
	if _, err := run.Apply(runtest.Input(runtest.Next(placed))); err == nil {
		t.Error("the lost holder can still start a box")
	}
}

func TestARebuildKeepsFilesSpendingAndTheClock(t *testing.T) {
	run := at(t, fold.Running)
	deadline, _ := run.Deadline()
	files := event.Files{Home: digest.Of([]byte("home"))}
	run = runtest.Until(t, runtest.Then(t, run,
		event.CheckpointSaved{Step: event.Step{Box: run.Box(), Number: 1}, Files: files},
		event.BudgetCharged{Step: event.Step{Box: run.Box(), Number: 2}, Cost: event.Usage{Commands: 2, APICalls: math.MaxUint64}},
		event.BudgetCharged{Step: event.Step{Box: run.Box(), Number: 3}, Cost: event.Usage{Commands: 3, APICalls: 1}},
		event.BoxDied{Box: run.Box(), Problem: runtest.Why}), fold.Placed)
	later := runtest.Input(runtest.Next(run))
	later.Event.Time = runtest.Now.Add(time.Minute)
	run, err := run.Apply(later)
	after, _ := run.Deadline()
	if err != nil || run.Attempt != 2 || run.Files != files || !after.Equal(deadline) || run.Used != (event.Usage{Commands: 5, APICalls: math.MaxUint64}) {
		t.Fatalf("got %+v, %v", run, err)
	}
}

func drawEvent(t *rapid.T, run fold.Run) event.Data {
	if run.Phase != fold.Unknown && rapid.Bool().Draw(t, "make progress") {
		return runtest.Next(run)
	}
	attempt := event.Attempt(rapid.IntRange(1, 3).Draw(t, "attempt"))
	box := event.Box{Attempt: attempt, Holder: rapid.SampledFrom([]host.Holder{runtest.Holder, stranger}).Draw(t, "holder")}
	step := event.Step{Box: box, Number: rapid.Uint64Range(1, 3).Draw(t, "step")}
	return rapid.SampledFrom([]event.Data{
		runtest.Request(manifest.Default()), event.RunStop{}, event.RunQueued{Attempt: attempt},
		event.RunRefused{Attempt: attempt, Request: run.RequestDigest, Problem: runtest.Why},
		event.RunPlaced{Attempt: attempt, Request: run.RequestDigest, Holder: box.Holder, Rung: manifest.RungNamespace},
		event.BoxStarting{Box: box, Request: run.RequestDigest, Rung: manifest.RungNamespace},
		event.EffectAllowed{Step: step}, event.BudgetCharged{Step: step, Cost: event.Usage{Commands: 1}}, event.CheckpointSaved{Step: step},
		event.EffectDenied{Step: step, Effect: event.Effect{Kind: event.EffectStart}, Problem: runtest.Why},
		event.BoxExited{Box: box}, event.BoxDied{Box: box, Problem: runtest.Why}, event.BoxLost{Box: box, Problem: runtest.Why},
		event.RunReprovisioning{Attempt: attempt}, event.RunEnded{Attempt: attempt},
	}).Draw(t, "event")
}

// In any order of events, at most one box is live, it had both verdicts, only
// it has effects, nothing counts twice, and nothing follows the outcome.
func TestNoOrderOfEventsBreaksTheFence(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var (
			run             fold.Run
			live            *event.Box
			admitted, ended bool
		)
		for range 40 {
			data := drawEvent(t, run)
			next, err := run.Apply(runtest.Input(data))
			if err != nil {
				continue
			}
			ok := !ended
			switch data := data.(type) {
			case event.RunAdmitted:
				admitted = true
			case event.BoxStarting:
				ok, live = ok && admitted && live == nil && data.Box == run.Box() && run.Stop == nil, &data.Box
			case event.EffectAllowed:
				ok = ok && live != nil && *live == data.Box
			case event.BoxExited, event.BoxDied, event.BoxLost, event.EffectDenied:
				live = nil
			case event.RunEnded:
				ok, ended = ok && live == nil, true
			}
			if _, err := next.Apply(runtest.Input(data)); !ok || err == nil {
				t.Fatalf("%+v was accepted in phase %q (again: %v)", data, run.Phase, err == nil)
			}
			run = next
		}
	})
}

func TestAReservationStaysSpentUntilItIsCharged(t *testing.T) {
	run := at(t, fold.Running)
	step := func(n uint64) event.Step { return event.Step{Box: run.Box(), Number: n} }
	worst, result := event.Usage{APICalls: 1, MoneyMillionths: 900}, event.Result{Output: "sent"}
	reserved := runtest.Then(t, run,
		event.EffectAllowed{Step: step(1), Effect: event.Effect{Kind: event.EffectCall, Key: "a"}, Reserved: worst},
		event.EffectAllowed{Step: step(2), Effect: event.Effect{Kind: event.EffectCall, Key: "b"}, Reserved: worst})
	charged := runtest.Then(t, reserved,
		event.BudgetCharged{Step: step(3), Of: 2, Released: worst, Cost: event.Usage{APICalls: 1, MoneyMillionths: 7}, Result: result})
	rebuilt := runtest.Until(t, runtest.Then(t, charged, event.BoxLost{Box: run.Box(), Problem: runtest.Why}), fold.Running)
	if want := (event.Usage{APICalls: 2, MoneyMillionths: 907}); rebuilt.Used != want {
		t.Errorf("the next box starts at %+v", rebuilt.Used)
	}
	if sent := rebuilt.Sent; len(sent) != 2 || sent[0].Result != nil || *sent[1].Result != result || reserved.Sent[1].Result != nil {
		t.Errorf("sent %+v, and before that %+v", sent, reserved.Sent)
	}
}
