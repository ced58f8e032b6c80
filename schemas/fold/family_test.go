package fold_test

import (
	"fmt"
	"testing"

	"github.com/bailey-runtime/bailey/internal/runtest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

func withCents(cents uint64) manifest.Manifest {
	return manifest.Manifest{Budget: manifest.Budget{MaxMoneyCents: &cents}}
}

func aParent(t *testing.T) fold.Run {
	m := withCents(100)
	m.Tools = map[manifest.ToolName]manifest.Tool{"cat": {Command: []string{"cat"}}}
	return runtest.At(t, "parent", m, fold.Running)
}

func vouch(child fold.Run, above ...*fold.Run) error {
	_, err := fold.FamilyOf(append(above, &child)).Vouch(&child)
	return err
}

func nextStep(run fold.Run) event.Step { return event.Step{Box: run.Box(), Number: run.Step + 1} }

func TestOnlyWhatAParentAskedAndPaidForIsItsChild(t *testing.T) {
	before := aParent(t)
	parent, child := runtest.Spawn(t, before, "child", withCents(40))
	if err := vouch(child, &parent); err != nil || parent.Used != (event.Usage{Commands: 1, MoneyMillionths: 400_000}) {
		t.Fatalf("%v, with %+v used", err, parent.Used)
	}
	changed, elsewhere, wider := child, child, child.Request
	changed.Request.Program.Argv = []string{"false"}
	elsewhere.Key.Tenant = "other"
	wider.Manifest.Grant.Exec = grant.ExecSandboxed
	faulty, widened := runtest.Beget(t, before, "child", wider)
	unpaid := runtest.Then(t, before, event.EffectAllowed{Step: nextStep(before), Child: &event.Child{Run: "child", Request: child.Request}})
	dead := runtest.Then(t, parent, event.BoxDied{Box: parent.Box(), Problem: runtest.Why})
	for name, c := range map[string]struct {
		parent, child fold.Run
		want          problem.Reason
	}{
		"never asked for":        {before, child, fold.ReasonNotItsChild},
		"another program":        {parent, changed, fold.ReasonNotItsChild},
		"another tenant's":       {parent, elsewhere, fold.ReasonParentGone},
		"widened by a perimeter": {faulty, widened, manifest.ReasonWidens},
		"not paid for":           {unpaid, child, fold.ReasonNotItsChild},
		"of a dead box":          {dead, child, fold.ReasonParentGone},
		"of an earlier box":      {runtest.Until(t, dead, fold.Running), child, fold.ReasonParentGone},
		"recalled":               {runtest.Then(t, parent, event.ChildRecalled{Step: nextStep(parent), Child: "child", Problem: runtest.Why}), child, runtest.Why.Reason},
	} {
		if err := vouch(c.child, &c.parent); !problem.Is(err, c.want) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestARevocationReachesEveryDescendant(t *testing.T) {
	root := aParent(t)
	request, err := root.ChildRequest(fold.Proposal{Program: root.Request.Program, Tools: []manifest.ToolName{"cat"}})
	if err != nil {
		t.Fatal(err)
	}
	root, middle := runtest.Beget(t, root, "middle", request)
	middle = runtest.Until(t, middle, fold.Running)
	if request, err = middle.ToolRequest("cat"); err != nil {
		t.Fatal(err)
	}
	middle, call := runtest.Beget(t, middle, "call", request)
	if err := vouch(call, &root, &middle); err != nil {
		t.Fatal(err)
	}
	root = runtest.Then(t, root, event.ToolRevoke{Tool: "cat"})
	if err := vouch(call, &root, &middle); !problem.Is(err, fold.ReasonRevoked) || vouch(middle, &root) != nil {
		t.Errorf("the call: %v; its caller: %v", err, vouch(middle, &root))
	}
	for _, name := range []manifest.ToolName{"cat", "dog"} {
		if _, err := root.Apply(runtest.Input(event.ToolRevoke{Tool: name})); err == nil {
			t.Errorf("revoking %s was accepted", name)
		}
	}
}

func TestGenerationsAreBounded(t *testing.T) {
	var above []*fold.Run
	run := aParent(t)
	for generation := 1; generation <= event.MaxGenerations+1; generation++ {
		parent, child := runtest.Spawn(t, run, event.RunID(fmt.Sprint("g", generation)), manifest.Manifest{})
		above = append(above, &parent)
		if err := vouch(child, above...); (err != nil) != (generation > event.MaxGenerations) {
			t.Errorf("generation %d: %v", generation, err)
		}
		run = runtest.Until(t, child, fold.Running)
	}
	run.Request.Parent.Run = run.Key.Run
	if vouch(run) == nil {
		t.Error("a run is its own parent")
	}
}

func TestAChildIsRefundedOnceByAnyLaterBox(t *testing.T) {
	parent, _ := runtest.Spawn(t, aParent(t), "child", withCents(40))
	reserved, cost := parent.Used, event.Usage{Commands: 1, MoneyMillionths: 7}
	parent = runtest.Until(t, runtest.Then(t, parent, event.BoxDied{Box: parent.Box(), Problem: runtest.Why}), fold.Placed)
	refund := func(released event.Usage) (fold.Run, error) {
		return parent.Apply(runtest.Input(event.BudgetCharged{Step: nextStep(parent), Released: released, Cost: cost, Child: &event.ChildEnded{Run: "child"}}))
	}
	if _, err := refund(reserved.Plus(cost)); err == nil {
		t.Error("more was released than reserved")
	}
	parent, err := refund(reserved)
	if err != nil || parent.Used != cost || len(parent.Children) != 0 {
		t.Fatalf("%v, with %+v used", err, parent.Used)
	}
	if _, err := refund(reserved); err == nil {
		t.Error("it was refunded twice")
	}
}

func TestAHugeChildCannotOverflowTheCount(t *testing.T) {
	huge := new(manifest.Unlimited - 1)
	if got := aParent(t).Reservation(manifest.Budget{MaxCommands: huge, MaxAPICalls: huge, MaxMoneyCents: new(uint64)}); got != (event.Usage{Commands: 1}) {
		t.Errorf("%+v", got)
	}
}
