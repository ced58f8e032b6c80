package roster_test

import (
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/roster"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

var (
	worker  = event.Member{Service: trust.Perimeter, Name: "w1", Key: trust.PublicKey{1}}
	auditor = event.Member{Service: trust.Auditor, Name: "a1", Key: trust.PublicKey{2}}
)

func revoked(m event.Member) *event.Member {
	m.Revoked = true
	return &m
}

// history adds the worker at 10 and the auditor at 20, and revokes them at 30 and 40.
func history(t *testing.T) (r roster.Roster) {
	for i, member := range []*event.Member{&worker, &auditor, revoked(worker), revoked(auditor)} {
		var err error
		if r, err = r.Apply(event.RosterChanged{Serial: r.Serial + 1, Member: member}, trust.Position(10*(i+1))); err != nil {
			t.Fatal(err)
		}
	}
	return r
}

func TestAKeyCountsForItsServiceItsHostAndItsTime(t *testing.T) {
	r := history(t)
	for _, c := range []struct {
		claim trust.Claim
		want  string
	}{
		{trust.Claim{Service: trust.Perimeter, Key: worker.Key, At: 11, Host: "w1"}, ""},
		{trust.Claim{Service: trust.Perimeter, Key: worker.Key, At: 29}, ""},
		{trust.Claim{Service: trust.Perimeter, Key: worker.Key, At: trust.Ever}, ""},
		{trust.Claim{Service: trust.Perimeter, Key: worker.Key, At: 9}, "added later"},
		{trust.Claim{Service: trust.Perimeter, Key: worker.Key, At: 31}, "revoked"},
		{trust.Claim{Service: trust.Perimeter, Key: worker.Key, At: trust.Now}, "revoked"},
		{trust.Claim{Service: trust.Perimeter, Key: worker.Key, At: 11, Host: "w2"}, "speaks for"},
		{trust.Claim{Service: trust.Checker, Key: worker.Key, At: 11}, "not a key of the checker"},
		{trust.Claim{Service: trust.Auditor, Key: auditor.Key, At: 5}, ""},
		{trust.Claim{Service: trust.Auditor, Key: auditor.Key, At: 40}, "revoked"},
		{trust.Claim{Service: trust.Auditor, Key: trust.PublicKey{3}, At: trust.Ever}, "not a key of the auditor"},
	} {
		if err := r.Vouch(c.claim); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v, want %q", c.claim, err, c.want)
		}
	}
}

func TestVoidChanges(t *testing.T) {
	r := history(t)
	tenant := &event.TenantTerms{Name: "acme"}
	for name, change := range map[string]event.RosterChanged{
		"published again":   {Serial: r.Serial, Tenant: tenant},
		"empty":             {Serial: 9},
		"two in one":        {Serial: 9, Tenant: tenant, Host: &event.HostState{ID: "w1"}},
		"a wildcard tenant": {Serial: 9, Tenant: &event.TenantTerms{Name: "*"}},
		"a wildcard host":   {Serial: 9, Host: &event.HostState{ID: ">"}},
		"a second operator": {Serial: 9, Member: &event.Member{Service: trust.Operator, Name: "x"}},
		"a key comes back":  {Serial: 9, Member: &worker},
		"revoked later":     {Serial: 9, Member: revoked(worker)},
	} {
		if after, err := r.Apply(change, 50); err == nil || after.Serial != r.Serial {
			t.Errorf("%s: accepted", name)
		}
	}
	after, err := r.Apply(event.RosterChanged{Serial: 9, Tenant: tenant}, 50)
	if err != nil || len(after.Tenants) != 1 || len(r.Tenants) != 0 {
		t.Errorf("%v; %d tenants after, and %d before", err, len(after.Tenants), len(r.Tenants))
	}
}
