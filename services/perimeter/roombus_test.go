package perimeter

import (
	"context"
	"slices"
	"sync"
	"testing"

	"github.com/bailey-runtime/bailey/internal/blob"
	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/bustest"
	"github.com/bailey-runtime/bailey/internal/ceiling"
	"github.com/bailey-runtime/bailey/internal/diskspace"
	"github.com/bailey-runtime/bailey/internal/lease"
	"github.com/bailey-runtime/bailey/internal/runtest"
	"github.com/bailey-runtime/bailey/internal/secrets"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/roster"
	"github.com/bailey-runtime/bailey/schemas/trust"
	"github.com/bailey-runtime/bailey/services/perimeter/perimetertest"
)

// yard is one real perimeter, and the test as a resolver that places regardless
// of room. There is no auditor, so a box that is announced keeps its room.
type yard struct {
	*testing.T
	bus    *bus.Bus
	holder host.Holder
}

func newYard(t *testing.T, boxes uint32) yard {
	y, dir := yard{T: t, bus: bustest.Start(t)}, t.TempDir()
	if err := blob.Ensure(t.Context(), y.bus.JS, string(event.LocalTenant)); err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancelCause(context.Background())
	var running sync.WaitGroup
	t.Cleanup(func() { stop(ErrBusGone); running.Wait() })
	running.Go(func() {
		_ = Run(ctx, bustest.Env(y.bus, trust.Perimeter), Config{ // if it fails, it has no lease
			Dir: dir, Host: "yard", Ceilings: ceiling.InDir(dir, manifest.Unrestricted()), Reserve: diskspace.Reserve{Dir: dir},
			Lease: lease.MaxPeriod, Share: Share{Capacity: host.Capacity{Boxes: boxes}}, TestOnlyRungs: perimetertest.NoOp(),
			Edge: EdgeConfig{Secrets: secrets.Store{Dir: dir + "/secrets"}, Commands: dir + "/commands", Prices: dir + "/prices"},
		})
	})
	bustest.Eventually(t, "the perimeter has a lease", func() bool {
		leases, _ := lease.Current(t.Context(), y.bus, runtest.Keyring())
		for _, l := range leases {
			y.holder = l.Holder
		}
		return len(leases) > 0
	})
	return y
}

func (y yard) run(id event.RunID) fold.Run {
	run := fold.Run{Key: event.Key{Tenant: event.LocalTenant, Run: id}}
	for _, m := range bustest.All(y, y.bus, event.RunsStream, "bailey.>") {
		if key, e, err := m.Open(runtest.Keyring()); err == nil && key == run.Key {
			run, _ = run.Apply(m.Folding(e))
		}
	}
	return run
}

// place returns the run once the perimeter has announced its box or given it back.
func (y yard) place(id event.RunID) fold.Run {
	run := y.run(id)
	say := func(data event.Data) {
		bustest.Publish(y, y.bus, bustest.Message(y, run.Key, data))
		run = y.run(id)
	}
	if run.Phase == fold.Unknown {
		m := manifest.Default()
		m.Rung = manifest.RungProcess
		say(runtest.Request(m))
		say(runtest.Next(run))
	}
	say(event.RunPlaced{Attempt: 1, Request: run.RequestDigest, Holder: y.holder, Rung: manifest.RungProcess})
	bustest.Eventually(y, "the perimeter has answered", func() bool { run = y.run(id); return run.Phase != fold.Placed })
	return run
}

func (y yard) starts(id event.RunID) {
	y.Helper()
	if run := y.place(id); run.Phase != fold.Running {
		y.Fatalf("%s is %s: %v", id, run.Phase, run.Refusal)
	}
}

func (y yard) givesBack(id event.RunID, why problem.Reason) {
	y.Helper()
	run := y.place(id)
	said := bustest.All(y, y.bus, event.RunsStream, run.Key.EventSubject(trust.Perimeter))
	_, e, _ := said[len(said)-1].Open(runtest.Keyring())
	died, _ := e.Data.(event.BoxDied)
	if run.Phase != fold.Admitted || run.Attempt != 1 || slices.Contains(run.Gone, y.holder) || died.Problem.Reason != why {
		y.Fatalf("%s is %s at attempt %d, after %+v", id, run.Phase, run.Attempt, e.Data)
	}
}

func (y yard) order(change event.RosterChanged) {
	next := &change
	err := bustest.Env(y.bus, trust.Operator).Roster.Change(y.Context(), runtest.Signer(trust.Operator), func(roster.Roster) *event.RosterChanged {
		defer func() { next = nil }()
		return next
	})
	if err != nil {
		y.Fatal(err)
	}
}

func (y yard) lose(id event.RunID) {
	run := y.run(id)
	bustest.Publish(y, y.bus, bustest.Message(y, run.Key, event.BoxLost{Box: run.Box(), Problem: runtest.Why}))
}

func TestARunThatIsGivenBackCanReturn(t *testing.T) {
	y := newYard(t, 2)
	y.order(event.RosterChanged{Host: &event.HostState{ID: "yard", Draining: true}})
	y.givesBack("a", reasonDraining)
	y.order(event.RosterChanged{Host: &event.HostState{ID: "yard"}})
	y.starts("a")

	y.order(event.RosterChanged{Tenant: &event.TenantTerms{Name: event.LocalTenant, MaxRuns: 1}})
	y.givesBack("b", reasonNoQuota)
	y.order(event.RosterChanged{Tenant: &event.TenantTerms{Name: event.LocalTenant}})
	y.starts("b")

	y.givesBack("c", reasonNoRoom)
	y.lose("a")
	y.starts("c")
}
