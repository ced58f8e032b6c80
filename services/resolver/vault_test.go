package resolver

import (
	"testing"

	"github.com/bailey-runtime/bailey/internal/runtest"
	"github.com/bailey-runtime/bailey/internal/vault"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/roster"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

func TestOnlyTheHolderOfARunGetsItsAdmittedSecrets(t *testing.T) {
	type facts struct {
		request vault.Request
		run     fold.Run
		changes []event.RosterChanged
	}
	m := manifest.Default()
	m.Grant.Network, m.Secrets = grant.NetworkFull, []manifest.SecretName{"KEY"}
	holder := event.Member{Service: trust.Perimeter, Name: string(runtest.Holder.Host), Key: trust.PublicKey{1}}
	idle := event.Member{Service: trust.Perimeter, Name: "host-b", Key: trust.PublicKey{2}}
	checker := event.Member{Service: trust.Checker, Name: holder.Name, Key: trust.PublicKey{3}}
	revoked := holder
	revoked.Revoked = true
	for name, spoil := range map[string]func(*facts){
		"":                           func(*facts) {},
		"another worker":             func(f *facts) { f.request.Signer = idle.Key },
		"another worker, as itself":  func(f *facts) { f.request.Signer, f.request.Box.Holder.Host = idle.Key, "host-b" },
		"another service":            func(f *facts) { f.request.Signer = checker.Key },
		"an unknown key":             func(f *facts) { f.request.Signer = trust.PublicKey{9} },
		"another process":            func(f *facts) { f.request.Box.Holder.Process = "second" },
		"another attempt":            func(f *facts) { f.request.Box.Attempt++ },
		"another run":                func(f *facts) { f.request.Run = "other" },
		"another tenant":             func(f *facts) { f.request.Tenant = "other" },
		"a secret that it never had": func(f *facts) { f.request.Name = "OTHER" },
		"a run not yet placed":       func(f *facts) { f.run = runtest.At(t, "r", m, fold.Admitted) },
		"a run that has exited":      func(f *facts) { f.run = runtest.Until(t, f.run, fold.Ending) },
		"a lost box":                 func(f *facts) { f.run = runtest.Then(t, f.run, event.BoxLost{Box: f.run.Box(), Problem: runtest.Why}) },
		"a revoked worker":           func(f *facts) { f.changes = append(f.changes, event.RosterChanged{Member: &revoked}) },
		"a revoked tenant": func(f *facts) {
			f.changes = append(f.changes, event.RosterChanged{Tenant: &event.TenantTerms{Name: event.LocalTenant, Revoked: true}})
		},
	} {
		f := facts{run: runtest.At(t, "r", m, fold.Placed), changes: []event.RosterChanged{
			{Member: &holder}, {Member: &idle}, {Member: &checker},
			{Tenant: &event.TenantTerms{Name: event.LocalTenant}}, {Tenant: &event.TenantTerms{Name: "other"}},
		}}
		f.request = vault.Request{Want: vault.Want{Key: f.run.Key, Box: f.run.Box(), Name: "KEY"}, Signer: holder.Key}
		spoil(&f)
		var fleet roster.Roster
		for i, change := range f.changes {
			var err error
			change.Serial = uint64(i + 1)
			if fleet, err = fleet.Apply(change, trust.Position(change.Serial)); err != nil {
				t.Fatal(err)
			}
		}
		if err := holdingsOf([]*fold.Run{&f.run}).entitle(f.request, fleet); (err == nil) != (name == "") {
			t.Errorf("%q: %v", name, err)
		}
	}
}
