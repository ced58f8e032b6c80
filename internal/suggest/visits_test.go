package suggest

import (
	"testing"

	"github.com/bailey-runtime/bailey/internal/runtest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/visit"
)

func TestAnIdleBoxNeedsWhatItsVisitsDid(t *testing.T) {
	for kind, want := range map[event.EffectKind]string{
		event.EffectList:  "fs=read-only net=none exec=none",
		event.EffectRead:  "fs=read-only net=none exec=none",
		event.EffectWrite: "fs=read-write net=none exec=none",
		event.EffectExec:  "fs=full net=none exec=sandboxed",
	} {
		request := runtest.Request(parsed(t, "grant: {filesystem: Full, network: Full, exec: Sandboxed}\nmounts: [/opt]\n"))
		request.Program = event.Program{Idle: true}
		b := begin(t, request)
		b.effect(event.Effect{Kind: kind}, oneCommand, oneCommand, event.Result{})
		b.then(event.EffectDenied{
			Step: b.step(), Effect: event.Effect{Kind: event.EffectExec, Exec: &visit.Exec{Argv: []string{"rm", "a b"}}}, Problem: problem.Refused(visit.Exhausted, "no"),
		})
		s := suggested(t, b.endAs(event.Stopped))
		is(t, s.Manifest.Grant, want)
		is(t, *s.Manifest.Budget.MaxCommands, "2")
		is(t, s.Denied[0].Target, "rm 'a b'")
	}
}
