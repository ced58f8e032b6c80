package gateway

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/commands"
)

func (r *rig) asks(function, target string) error {
	arguments, err := json.Marshal(wire.LexEffect{Function: function, Target: wire.Raw(target)})
	must(r.t, err)
	_, err = r.calls(wire.LexCall, "", string(arguments))
	return err
}

func TestALexEffectMeetsTheGrantAndThenTheBudget(t *testing.T) {
	r, _ := withCommands(t)
	r.config.Lex = true
	r.open("grant: {filesystem: ReadOnly}\nbudget: {max_commands: 1}")
	for function, reason := range map[string]problem.Reason{
		"io.write": ReasonEffectNotGranted, "net.get": ReasonEffectNotGranted, "process.run": ReasonEffectNotGranted,
		"fs.format": ReasonUnknownEffect, "": ReasonUnknownEffect,
	} {
		before := len(r.denied)
		if err := r.asks(function, "x"); !problem.Is(err, reason) || len(r.denied) != before+1 || r.denied[before].Effect.Function != function {
			t.Errorf("%s: %v", function, err)
		}
	}
	if _, err := r.calls(wire.LexCall, "", `{"function":"io.read","target":7}`); !problem.Is(err, ReasonUnknownEffect) {
		t.Errorf("a malformed call: %v", err)
	}
	must(t, r.asks("io.read", "\xff"+strings.Repeat("a", 9000)))
	if got := r.allowed[0].Effect; got.Kind != event.EffectLex || got.Function != "io.read" || len(got.Target) != maxTargetRecorded {
		t.Errorf("recorded %+v", got)
	}
	if err := r.asks("io.read", "x"); !problem.Is(err, ReasonExhausted) || r.Exhaustion() == nil || r.used != (event.Usage{Commands: 1}) {
		t.Errorf("%v, at %+v", err, r.used)
	}
}

func TestAnotherProgramCannotPutLexEffectsOnTheRecord(t *testing.T) {
	r, _ := withCommands(t)
	r.open(commanding)
	if err := r.asks("io.read", "x"); !problem.Is(err, commands.ReasonUnregistered) || len(r.allowed) != 0 {
		t.Errorf("got %v", err)
	}
}

func TestAURLsCredentialsStayOffTheRecord(t *testing.T) {
	for url, want := range map[string]string{
		"https://me:p@ss@a.test/x@y?key=1#z": "https://a.test/x@y",
		"me:pass@a.test#key":                 "a.test",
		"http://a.test?next=b://c@d":         "http://a.test",
		"":                                   "",
	} {
		if got := withoutCredentials(url); got != want {
			t.Errorf("%s became %s", url, got)
		}
	}
}
