package manifest_test

import (
	"fmt"
	"net/netip"
	"reflect"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/money"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/route"
)

func TestNarrowTheEdge(t *testing.T) {
	const (
		capped = "budget: {max_money_cents: 5}\n"
		price  = "prices: [{model: m, input: 1, output: 2}]"
		tiers  = "prices: [{model: m, input: 1, output: 2}, {model: m, tier: fast, input: 9, output: 9}]"
	)
	for _, c := range []struct{ parent, child, want string }{
		{"secrets: [A]", "secrets: [B]", `secrets asks for "B", but the parent allows only "A"`},
		{"secrets: [A]", "secrets: ['*']", `secrets asks for "*"`},
		{"{secrets: ['*'], commands: ['*'], hosts: ['*']}", "{secrets: [A], commands: [a], hosts: ['a:::1']}", ""},
		{"", "commands: [a]", `commands asks for "a", but the parent allows none`},
		{"hosts: ['a:10.0.0.1']", "hosts: ['A.=10.0.0.1']", ""},
		{"hosts: ['a:10.0.0.1']", "hosts: ['a:10.0.0.2']", `hosts asks for "a:10.0.0.2", but the parent allows only "a:10.0.0.1"`},

		{"http: [GET h]", "", ""},
		{"http: [GET h]", "http: [GET h/a, POST other]", ""},
		{"http: [GET h]", "http: [h/a]", `http asks for "h/a", but the parent allows only "GET h"`},
		{"http: [GET h]", "http: [GET h, DELETE h irreversible-consequential]", ""},
		{"http: [GET h]", "http: ['GET h:443']", `http asks for every request to part of "h"`},
		{"http: [GET *.h]", "http: [GET a.h]", `http asks for every request to part of "*.h"`},
		{"http: [h, h/admin/** irreversible-consequential]", "http: [h/docs/**]", ""},
		{"http: [h, h/admin/** irreversible-consequential]", "http: [h]", `allows some of that only as "h/admin/** irreversible-consequential"`},
		{"http: [h, h/admin/** irreversible-consequential]", "http: [h/Admin/x]", "allows some of that only as"},
		{"http: [h, h/admin/** irreversible-consequential]", "http: [GET h, h/admin/** irreversible-consequential]", ""},
		{"http: [h=2]", "http: [h/a=1]", `http asks for "h/a=1", but the parent allows some of that only as "h=2"`},
		{"http: [h=2]", "http: [h/a]", "only as"},
		{capped + "http: [h=2]", "http: [h/a=3]", ""},
		{"", "http: [h=0]", ""},
		{capped, "http: [h=0]", `http asks for "h=0", but the parent allows a price only inside one of its own priced rules`},
		{capped + "http: [h, h/free=0]", "http: [h=0]", "a price only inside"},

		{price, "prices: [{model: m, input: 0, output: 0}, {model: n, input: 0, output: 0}]", ""},
		{capped, price, `prices asks for its own price for "m"`},
		{capped + price, "prices: [{model: m, input: 2, output: 2}]", ""},
		{capped + price, "prices: [{model: m, input: 9, output: 1}]", `prices asks for another output for "m"`},
		{capped + price, "prices: [{model: m, input: 1, output: 2, cache_read: 0}]", `another cache_read for "m"`},
		{capped + tiers, price, `prices asks for no price for "m" at tier "fast"`},
		{capped + tiers, "metered: [h]\nexpected_denials: [h]", ""},
	} {
		full := func(text string) manifest.Manifest {
			if rest, flow := strings.CutPrefix(text, "{"); flow {
				return parse(t, "{grant: {network: Full}, "+rest)
			}
			return parse(t, online+text)
		}
		err := manifest.Narrow(full(c.parent), full(c.child))
		if c.want == "" && err != nil || c.want != "" && (!problem.Is(err, manifest.ReasonWidens) || !strings.Contains(err.Error(), c.want) || problem.From(err).Hint == "") {
			t.Errorf("%q under %q:\ngot  %v\nwant %s", c.child, c.parent, err, c.want)
		}
	}
}

func TestInheritCopiesWhatBindsAndNothingElse(t *testing.T) {
	ceiling := parse(t, online+`
secrets: [A]
commands: [a]
hosts: ["a:10.0.0.1"]
expected_denials: [x]
metered: [a]
http: [GET a, POST a/x=1, GET b, GET unreached]
prices: [{model: m, input: 1, output: 1}, {model: n, input: 1, output: 1}, {model: n, tier: fast, input: 2, output: 2}]`)
	const child = "grant: {network: Allowlist}\negress: [a, b]\n"
	got := manifest.Inherit(parse(t, child+"http: [GET b/x]\nprices: [{model: n, input: 3, output: 3}]"), ceiling)
	want := parse(t, child+"metered: [a]\nhttp: [GET b/x, GET a, POST a/x=1]\nprices: [{model: n, input: 3, output: 3}, {model: m, input: 1, output: 1}]")
	if !reflect.DeepEqual(got.Edge, want.Edge) {
		t.Errorf("got  %+v\nwant %+v", got.Edge, want.Edge)
	}
	if err := manifest.Inherit(manifest.Default(), ceiling).Validate(); err != nil {
		t.Errorf("a child with no network: %v", err)
	}
}

func TestNarrowRefusesAChildThatInheritingTakesOverALimit(t *testing.T) {
	many := func(prefix string) manifest.Manifest {
		m := manifest.Default()
		for i := range manifest.MaxPrices {
			m.Prices = append(m.Prices, manifest.Price{Model: fmt.Sprint(prefix, i)})
		}
		return m
	}
	if err := manifest.Narrow(many("a"), many("b")); !problem.Is(err, manifest.ReasonInvalid) || !strings.Contains(err.Error(), "with what it inherits") {
		t.Error(err)
	}
}

func TestCheckRunnable(t *testing.T) {
	for text, want := range map[string]string{
		"secrets: [A]\ncommands: [a]\nhosts: ['a:::1', 'a:[::1]']": "",
		"secrets: [A, '*']":              `secrets holds "*"`,
		"commands: ['*']":                `commands holds "*"`,
		"hosts: ['*']":                   `hosts holds "*"`,
		"hosts: ['a:::1', 'a:10.0.0.1']": "hosts maps a to both ::1 and 10.0.0.1",
		"secrets: [A]\nrung: process":    "a simulated run has no wall",
	} {
		if err := parse(t, online+text).CheckRunnable(); (err == nil) != (want == "") || err != nil && !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestAnEdgeBuiltInCodeIsChecked(t *testing.T) {
	rule := func(change func(*route.Rule)) manifest.Edge {
		r := route.Rule{Scope: route.Scope{Host: ruleHosts[0]}}
		change(&r)
		return manifest.Edge{HTTP: route.Rules{r}}
	}
	for want, edge := range map[string]manifest.Edge{
		"hosts[0] is invalid":   {Hosts: []manifest.HostMapping{{Name: "a"}}},
		`hosts[0] is "A:::1"`:   {Hosts: []manifest.HostMapping{{Name: "A", Addr: netip.IPv6Loopback()}}},
		"http[0].host is empty": {HTTP: route.Rules{{}}},
		"http[0].methods[0]":    rule(func(r *route.Rule) { r.Methods = []route.Method{"get"} }),
		"http[0].path":          rule(func(r *route.Rule) { r.Path = "a" }),
		"http[0].class":         rule(func(r *route.Rule) { r.Class = 3 }),
		"http[0].price":         rule(func(r *route.Rule) { r.Price = new(money.Max) }),
		"prices[0].input":       {Prices: []manifest.Price{{Model: "m", Input: money.Max}}},
		`prices[1] prices "m"`:  {Prices: []manifest.Price{{Model: "m"}, {Model: "m", Input: 1}}},
	} {
		m := parse(t, online)
		m.Edge = edge
		if err := m.Validate(); !problem.Is(err, manifest.ReasonInvalid) || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestParsePrices(t *testing.T) {
	got, err := manifest.ParsePrices(readFile(t, "testdata/v1/prices.yaml"))
	want := []manifest.Price{
		{Model: "small", Input: 25 * money.Cent, Output: 125 * money.Cent},
		{Model: "small", Tier: "priority", AboveTokens: 200_000, Input: money.Dollar, Output: 5 * money.Dollar, WebSearch: new(money.Cent)},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%+v, %v", got, err)
	}
	for text, want := range map[string]string{
		"":                        "line 1, column 1: the price file is empty",
		"version: 1":              "line 1, column 1: the price file has no prices",
		"version: 2\nrates: []":   "line 1, column 10: the price file has format version 2",
		`{"prices":[{"modl":1}]}`: `line 1, column 13: unknown field "modl" in prices[0]; the nearest known name is "model"`,
		"prices:\n- {model: m, input: 1, output: 1}\n- {model: m, input: 2, output: 2}": `line 3, column 3: prices[1] prices "m", as prices[0] does`,
	} {
		_, err := manifest.ParsePrices([]byte(text))
		if err == nil || !strings.HasPrefix(err.Error(), want) || problem.From(err).Hint == "" || strings.Contains(problem.From(err).Hint, "manifest") {
			t.Errorf("%q: got %#v, want %q", text, err, want)
		}
	}
}

// A tenant chooses both sides of the perimeter's second check, so the worst case must stay cheap.
func BenchmarkNarrowAtTheLimits(b *testing.B) {
	var hosts, rules []string
	for i := range manifest.MaxEgressEntries {
		hosts = append(hosts, fmt.Sprintf("'h%d.a.test:*'", i))
	}
	for i := range manifest.MaxRules {
		rules = append(rules, fmt.Sprintf("'*.a.test:%d/*%s/**=%d'", 1+i%2, strings.Repeat("/a", 100), i))
	}
	m := parse(b, fmt.Sprintf("grant: {network: Allowlist}\negress: [%s]\nhttp: [%s]", strings.Join(hosts, ","), strings.Join(rules, ",")))
	for b.Loop() {
		if err := manifest.Narrow(m, m); err != nil {
			b.Fatal(err)
		}
	}
}
