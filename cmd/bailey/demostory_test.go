package main

import (
	"slices"
	"testing"

	"github.com/bailey-runtime/bailey/client"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

func TestTheDemoClaimsNothingForEventsThatOnlyLookRight(t *testing.T) {
	other := problem.Refused("other", "for another reason")
	var story demoStory
	for i, data := range []event.Data{
		event.BudgetCharged{Child: &event.ChildEnded{Outcome: event.Failed}, Result: event.Result{Problem: other}},
		event.EffectAllowed{Effect: event.Effect{Kind: event.EffectConnect}},
		event.EffectDenied{Effect: event.Effect{Kind: event.EffectCall}, Problem: other},
		event.EffectDenied{Effect: event.Effect{Kind: event.EffectSpawn}, Problem: other},
		event.CheckpointSaved{Trigger: event.TriggerProgram, Files: event.Files{Workspace: digest.Of([]byte("notes"))}},
		event.BoxLost{Problem: other},
		event.BoxStarting{Box: event.Box{Attempt: 2}},
		event.RunEnded{Outcome: event.GoalMet},
	} {
		if step, told := story.add(data, client.Status{AuditEntries: uint64(i + 1)}); !told || step.Entry != uint64(i) {
			t.Errorf("%T became %+v", data, step)
		}
	}
	want := []demoClaim{programRefused, networkDenied, commandRefused, wideningRefused, boxDestroyed, boxRebuilt, goalMet, chainVerified}
	if got := story.missing(client.Status{Rung: manifest.RungQEMUEmulated}); !slices.Equal(got, want) {
		t.Errorf("missing: %v", got)
	}
	if got := story.missing(client.Status{Rung: manifest.RungProcess}); !slices.Equal(got, slices.Delete(want, 1, 2)) {
		t.Errorf("missing when simulated: %v", got)
	}
}

func TestTheDemoKeepsAnEventsTextAsText(t *testing.T) {
	if got := wrapped("> ", "  ", "a\x1b[2J\nb"); got != `> a\x1b[2J\nb`+"\n" {
		t.Errorf("got %q", got)
	}
}
