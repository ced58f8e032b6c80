package grant_test

import (
	"encoding/json"
	"flag"
	"os"
	"testing"

	"pgregory.net/rapid"

	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// TestMain fixes the properties' seed. -rapid.seed and -rapid.checks override it.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "2000", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

var grants = rapid.Custom(func(t *rapid.T) grant.Grant {
	return grant.Grant{
		Filesystem: rapid.SampledFrom([]grant.Filesystem{0, 1, 2, 3}).Draw(t, "filesystem"),
		Network:    rapid.SampledFrom([]grant.Network{0, 1, 2, 3}).Draw(t, "network"),
		Exec:       rapid.SampledFrom([]grant.Exec{0, 1, 3}).Draw(t, "exec"),
	}
})

func TestLatticeLaws(t *testing.T) {
	top := grant.Grant{Filesystem: grant.FilesystemFull, Network: grant.NetworkFull, Exec: grant.ExecFull}
	rapid.Check(t, func(t *rapid.T) {
		a, b, c := grants.Draw(t, "a"), grants.Draw(t, "b"), grants.Draw(t, "c")
		for law, holds := range map[string]bool{
			"reflexive":            a.Leq(a),
			"antisymmetric":        (a.Leq(b) && b.Leq(a)) == (a == b),
			"transitive":           !a.Leq(b) || !b.Leq(c) || a.Leq(c),
			"bounded":              grant.Grant{}.Leq(a) && a.Leq(top),
			"idempotent":           a.Meet(a) == a && a.Join(a) == a,
			"commutative":          a.Meet(b) == b.Meet(a) && a.Join(b) == b.Join(a),
			"associative":          a.Meet(b).Meet(c) == a.Meet(b.Meet(c)) && a.Join(b).Join(c) == a.Join(b.Join(c)),
			"absorbing":            a.Meet(a.Join(b)) == a && a.Join(a.Meet(b)) == a,
			"distributive":         a.Meet(b.Join(c)) == a.Meet(b).Join(a.Meet(c)),
			"greatest lower bound": c.Leq(a.Meet(b)) == (c.Leq(a) && c.Leq(b)),
			"least upper bound":    a.Join(b).Leq(c) == (a.Leq(c) && b.Leq(c)),
			"closed":               a.Meet(b).Validate() == nil && a.Join(b).Validate() == nil,
			"one id each":          (a.ID() == b.ID()) == (a == b),
		} {
			if !holds {
				t.Errorf("not %s", law)
			}
		}
	})
}

func TestJSONRoundTrips(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := grants.Draw(t, "grant")
		var back grant.Grant
		if data, err := json.Marshal(g); err != nil || json.Unmarshal(data, &back) != nil || back != g {
			t.Fatalf("%s came back as %v, %v", data, back, err)
		}
	})
}

func TestForms(t *testing.T) {
	var g grant.Grant
	if err := json.Unmarshal([]byte(`{"filesystem":"READ-write","network":"loopback","exec":"FULL"}`), &g); err != nil {
		t.Fatal(err)
	}
	if data, err := json.Marshal(g); string(data) != `{"filesystem":"ReadWrite","network":"Loopback","exec":"Full"}` {
		t.Errorf("got %s, %v", data, err)
	}
	if got := g.String(); got != "fs=read-write net=loopback exec=full" {
		t.Errorf("got %s", got)
	}
	if got := g.ID(); got != digest.Of([]byte("lex.trust.grant.v1\x00\x02\x01\x01\x02\x03")) {
		t.Errorf("got %s", got)
	}
}

func TestLevelsStayOnTheirOwnDimension(t *testing.T) {
	for _, text := range []string{
		`{"filesystem":"Allowlist"}`, `{"network":"ReadOnly"}`, `{"exec":"Loopback"}`, `{"exec":"ReadWrite"}`, `{"exec":""}`, `{"exec":"-"}`,
	} {
		if err := json.Unmarshal([]byte(text), new(grant.Grant)); !problem.Is(err, grant.ReasonBadLevel) {
			t.Errorf("%s: %v", text, err)
		}
	}
	for _, g := range []grant.Grant{{Filesystem: 4}, {Network: 4}, {Exec: 2}} {
		if _, err := json.Marshal(g); err == nil || !problem.Is(g.Validate(), grant.ReasonBadLevel) {
			t.Errorf("%v passed", g)
		}
	}
}
