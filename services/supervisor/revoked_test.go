package supervisor

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/bustest"
	"github.com/bailey-runtime/bailey/internal/runtest"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

func publishUntil(t *testing.T, b *bus.Bus, key event.Key, phase fold.Phase) event.Key {
	run := fold.Run{Key: key}
	for data := event.Data(runtest.Request(manifest.Default())); run.Phase != phase; data = runtest.Next(run) {
		msg, input := bustest.Message(t, key, data), runtest.Input(data)
		bustest.Publish(t, b, msg)
		input.SHA256 = digest.Of(msg.Data)
		var err error
		if run, err = run.Apply(input); err != nil {
			t.Fatal(err)
		}
	}
	return key
}

func TestARevokedTenantsRunsAreStopped(t *testing.T) {
	b := bustest.Start(t)
	running := publishUntil(t, b, event.Key{Tenant: "gone", Run: "running"}, fold.Running)
	requested := publishUntil(t, b, event.Key{Tenant: "gone", Run: "requested"}, fold.Requested)
	other := publishUntil(t, b, event.Key{Tenant: "stays", Run: "running"}, fold.Running)
	waiting := publishUntil(t, b, event.Key{Tenant: "gone", Run: "waiting"}, fold.Admitted)
	ctx, cancel := context.WithCancel(t.Context())
	var served sync.WaitGroup
	defer served.Wait()
	defer cancel()
	served.Go(func() { _ = Run(ctx, bustest.Env(b, trust.Supervisor), time.Minute) })
	for i, terms := range []event.TenantTerms{{Name: "stays"}, {Name: "gone", Revoked: true}} {
		terms.Ceiling = manifest.Unrestricted()
		msg, err := bus.SignedEvent(runtest.Signer(trust.Operator), event.RosterSubject, event.About{}, event.RosterChanged{Serial: uint64(i + 1), Tenant: &terms})
		if err != nil {
			t.Fatal(err)
		}
		bustest.Publish(t, b, msg)
	}
	events := func(subject string) (all []event.Data) {
		for _, m := range bustest.All(t, b, event.RunsStream, subject) {
			_, e, _ := m.Open(runtest.Keyring())
			all = append(all, e.Data)
		}
		return all
	}
	bustest.Eventually(t, "the run without a box has ended", func() bool { return events(waiting.EventSubject(trust.Supervisor)) != nil })
	if end, _ := events(waiting.EventSubject(trust.Supervisor))[0].(event.RunEnded); end.Outcome != event.Stopped {
		t.Errorf("it ended with %+v", end)
	}
	if asked := events(running.RequestSubject()); len(asked) != 2 || asked[1] != (event.RunStop{Force: true}) {
		t.Errorf("the run with a box was asked %+v", asked[1:])
	}
	// The checker refuses the first, and says why.
	for _, key := range []event.Key{requested, other} {
		if asked := events(key.RequestSubject()); len(asked) != 1 {
			t.Errorf("%s was asked %+v", key, asked[1:])
		}
	}
}
