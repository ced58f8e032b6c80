package resolver

import (
	"testing"

	"github.com/bailey-runtime/bailey/internal/bustest"
	"github.com/bailey-runtime/bailey/internal/lease"
	"github.com/bailey-runtime/bailey/internal/runtest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/roster"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

func TestANewResolverRefusesOnlyOnceItHasHeardEveryWorker(t *testing.T) {
	b := bustest.Start(t)
	env, late := bustest.Env(b, trust.Resolver), trust.NewSigner(trust.Perimeter, [32]byte{1})
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	must(env.Roster.Change(t.Context(), runtest.Signer(trust.Operator), func(r roster.Roster) *event.RosterChanged {
		if r.Knows(late.Public()) {
			return nil
		}
		return &event.RosterChanged{Member: &event.Member{Service: trust.Perimeter, Name: "late", Key: late.Public()}}
	}))
	must(lease.NewHolder(b, runtest.Signer(trust.Perimeter), runtest.Holder, lease.MaxPeriod).Renew(t.Context(), runtest.Offer(1)))
	decider, err := newPlacer(t.Context(), env, func() {})
	must(err)
	m := manifest.Default()
	m.Floor = manifest.FloorGvisor
	open := runList{new(runtest.At(t, "r", m, fold.Admitted))}
	if plan := decider(open, runtest.Now); summary(outcome{Plan: plan}) != "r waits probing" || plan.Wake.IsZero() {
		t.Fatalf("with a worker unheard: %+v", plan)
	}
	must(lease.NewHolder(b, late, host.Holder{Host: "late"}, lease.MaxPeriod).Renew(t.Context(), runtest.Offer(1)))
	bustest.Eventually(t, "the run is refused", func() bool {
		return summary(outcome{Plan: decider(open, runtest.Now)}) == "r refused floor_not_offered"
	})
}
