package client

import (
	"fmt"
	"testing"

	"github.com/bailey-runtime/bailey/schemas/event"
)

func TestAFamilyStaysSmallAndKeepsItsOpenChildren(t *testing.T) {
	ask := func(f Family, id event.RunID, parent event.Parent) Family {
		return f.with(event.EffectAllowed{Child: &event.Child{Run: id, Request: event.RunRequested{Parent: &parent}}})
	}
	first := ask(Family{}, "slow", event.Parent{})
	f := first
	for i := range event.MaxChildren - 1 {
		id := event.RunID(fmt.Sprint(i))
		f = ask(f, id, event.Parent{Tool: "t"}).with(event.BudgetCharged{Child: &event.ChildEnded{Run: id, Outcome: event.GoalMet}})
	}
	f = f.with(event.BudgetCharged{Cost: event.Usage{APICalls: 7}, Child: &event.ChildEnded{Run: "slow", Outcome: event.Failed}})
	if len(f.Children) != MaxChildrenListed || f.ChildrenOmitted != event.MaxChildren-MaxChildrenListed || f.Spawns != 1 || f.ToolCalls != event.MaxChildren-1 {
		t.Fatalf("%d listed, %d omitted, %d spawns, %d calls", len(f.Children), f.ChildrenOmitted, f.Spawns, f.ToolCalls)
	}
	if slow, last := f.Children[0], f.Children[MaxChildrenListed-1]; slow.Outcome != event.Failed || slow.Cost.APICalls != 7 || last.RunID != "9998" {
		t.Errorf("got %+v and %+v", slow, last)
	}
	if first.Children[0].Outcome != "" {
		t.Error("an earlier status changed")
	}
}
