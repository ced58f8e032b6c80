package suggest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/route"
)

type dice struct{ *rand.Rand }

func (d dice) one(of ...string) string { return of[d.IntN(len(of))] }

func (d dice) list(most int, item func() string) string {
	var items []string
	for range d.IntN(most + 1) {
		items = appendNew(items, fmt.Sprintf("%q", item()))
	}
	return "[" + strings.Join(items, ", ") + "]"
}

func (d dice) entry() string {
	return d.one("a.test", "b.a.test", "*.a.test", "*.test", "c.test", "10.0.0.0/8", "8.8.8.8") + d.one("", "", ":443", ":8443", ":*")
}

func (d dice) rule() string {
	return d.one("", "", "GET ", "GET,POST ", "POST ") + d.one("a.test", "*.a.test", "*.test:*", "c.test:443") +
		d.one("", "", "/**", "/x/**", "/x/*", "/*/y", "/X/y", "/x/y", "/x/", "/*/*/**") +
		d.one("", "", "=0", "=0.01", "=0.02") + d.one("", "", "", " irreversible-bounded", " irreversible-consequential")
}

func (d dice) manifest() string {
	return fmt.Sprintf("grant: {filesystem: %s, network: %s, exec: %s}\negress: %s\nhttp: %s\nhosts: %s\nsecrets: %s\ncommands: [mail, wipe]\nbudget: {%s}\n",
		d.one("None", "ReadOnly", "ReadWrite", "Full"), d.one("Allowlist", "Allowlist", "Full"), d.one("None", "Sandboxed", "Full"),
		d.list(5, d.entry), d.list(5, d.rule), d.list(2, func() string { return d.one("a.test:10.0.0.1", "c.test:10.0.0.2") }),
		d.list(2, func() string { return d.one("ONE", "GITHUB_TOKEN") }), d.one("", "max_money_cents: 900", "max_api_calls: 5000, max_commands: 100"))
}

func (d dice) path(flood bool) (path string) {
	for range 1 + d.IntN(3) {
		path += "/" + d.one("x", "x", "x", "y", "y", "X", "", "*", "**", "a%20b", "x%2fy", "x;v=1", "%22%3A%5B", "é", "%ff", strings.Repeat("long", 40), strings.Repeat("%41", 200))
	}
	if flood {
		path += fmt.Sprint("/", d.IntN(1000))
	}
	return path
}

// history is what a run did, in full: the record has less.
type history struct {
	given    manifest.Manifest
	tunnels  []egress.Destination
	requests []route.Request
	secrets  []manifest.SecretName
	commands []manifest.CommandName
	children []manifest.Manifest
	// peak is the most that was ever spent and reserved, had every budget a limit.
	peak event.Usage
}

// play tries random effects, and records those that the manifest allows.
func (d dice) play(t *testing.T, text string) (*Run, history) {
	b := start(t, text)
	h := history{given: b.state.Manifest()}
	flood, tries := d.IntN(25) == 0, d.IntN(30)
	if flood {
		tries = 600
	}
	for range tries {
		e := event.Effect{Host: d.one("a.test", "a.test", "b.a.test", "c.test", "z.example", "10.1.2.3", "8.8.8.8"), Port: []uint16{443, 443, 80, 8443}[d.IntN(4)]}
		if flood && d.IntN(2) == 0 && len(text)%2 == 0 {
			e.Host = fmt.Sprint("n", d.IntN(5000), ".a.test")
		}
		to := destination(e)
		keyed := len(h.given.Secrets) > 0 && to.Name == "c.test"
		q := route.Request{To: to, Method: route.Method(d.one("GET", "GET", "POST", "HEAD", "X_1")), Path: d.path(flood)}
		verdict := h.given.HTTP.Judge(q)
		switch {
		case !h.given.EgressPolicy().Allows(to):
			b.then(event.EffectDenied{Step: b.step(), Effect: e, Problem: problem.Refused("no", "no")})
		case !keyed && !h.given.HTTP.Names(to):
			b.connect(e.Host, e.Port)
			h.tunnels = append(h.tunnels, to)
		case route.Plain(q.Path) && verdict.Allowed && verdict.Class < route.IrreversibleConsequential:
			sent, cost := requestTo(string(q.Method), e.Host, q.Path), oneCall
			if sent.Port = e.Port; keyed && d.IntN(2) == 0 {
				sent.Secrets, h.secrets = h.given.Secrets[:1], h.given.Secrets[:1]
			}
			if verdict.Price != nil && !flood {
				cost.MoneyMillionths = uint64(*verdict.Price)
			}
			b.effect(sent, cost, cost, event.Result{})
			h.requests = append(h.requests, q)
		}
	}
	if d.IntN(3) == 0 {
		b.effect(event.Effect{Kind: event.EffectCall, Target: "mail"}, oneCommand, oneCommand, event.Result{})
		h.commands = append(h.commands, "mail")
	}
	for range d.IntN(8) / 3 {
		child := parsed(t, fmt.Sprintf("grant: {network: %s}\negress: %s\nhttp: %s\nbudget: {max_api_calls: %d, max_money_cents: %d, %s}",
			d.one("Allowlist", "Allowlist", "Full"), d.list(2, d.entry), d.list(d.IntN(2), d.rule), d.IntN(99), d.IntN(99), d.one("", "wall_clock_secs: 900")))
		if before := b.state.Used; b.spawn(child) {
			asked := fold.Limit(child.Budget)
			asked.Commands = 1
			h.children, h.peak = append(h.children, child), most(h.peak, before.Plus(asked))
		}
	}
	h.peak = most(h.peak, b.state.Used)
	return b.end(), h
}

func (h history) coveredBy(m manifest.Manifest) error {
	for _, to := range h.tunnels {
		if !m.EgressPolicy().Allows(to) || mapped(m, to) != mapped(h.given, to) {
			return fmt.Errorf("the connection to %s is lost", to)
		}
	}
	for _, q := range h.requests {
		now, then := m.HTTP.Judge(q), h.given.HTTP.Judge(q)
		if !m.EgressPolicy().Allows(q.To) || !now.Allowed || now.Class == route.IrreversibleConsequential || now.Class < then.Class ||
			then.Price != nil && (now.Price == nil || *now.Price < *then.Price) || mapped(m, q.To) != mapped(h.given, q.To) {
			return fmt.Errorf("%v was %+v, and is %+v", q, then, now)
		}
	}
	for _, child := range h.children {
		if _, err := manifest.Delegate(manifest.Inherit(m, manifest.Unrestricted()), child); err != nil {
			return fmt.Errorf("a child: %w", err)
		}
	}
	switch {
	case len(appendNew(m.Secrets, h.secrets...)) > len(m.Secrets) || len(appendNew(m.Commands, h.commands...)) > len(m.Commands):
		return fmt.Errorf("%v or %v is lost", h.secrets, h.commands)
	case h.peak.Minus(fold.Limit(m.Budget)) != event.Usage{}:
		return fmt.Errorf("%+v does not fit in %+v", h.peak, fold.Limit(m.Budget))
	case m.Floor < h.given.Floor || m.Grant.Filesystem < h.given.Grant.Filesystem || m.Grant.Exec < h.given.Grant.Exec:
		return fmt.Errorf("the floor or a level that cannot be observed was lowered")
	}
	return nil
}

func TestASuggestionIsValidNarrowerAndCoversTheRun(t *testing.T) {
	t.Parallel()
	const seeds = 250
	var requests, children, fallbacks int
	for seed := range uint64(seeds) {
		d := dice{rand.New(rand.NewPCG(seed, 1))}
		text := d.manifest()
		run, h := d.play(t, text)
		s := suggested(t, run)
		m := s.Manifest
		if err := h.coveredBy(m); err != nil {
			t.Fatalf("seed %d: %v\ngiven\n%s\ngot %v %v", seed, err, text, m.Egress, m.HTTP)
		}
		if at := slices.IndexFunc(h.tunnels, m.HTTP.Names); at >= 0 {
			t.Fatalf("seed %d: %s would now be inspected", seed, h.tunnels[at])
		}
		if slices.Contains(m.Commands, "wipe") || m.EgressPolicy().AllowsName("never.test", 443) && len(h.children) == 0 && len(run.hosts) < 100 {
			t.Errorf("seed %d: unused authority stays in %v %v: %v", seed, m.Egress, m.Commands, s.Review)
		}
		if requests, children = requests+len(h.requests), children+len(h.children); strings.Contains(fmt.Sprint(s.Review), "nothing closer") {
			fallbacks++
			t.Logf("seed %d: %v", seed, kept(s.Review, func(n Note) bool { return strings.Contains(n.Text, "nothing closer") }))
		}
	}
	// Keeping all would satisfy the properties too.
	if requests < seeds || children < seeds/10 || fallbacks > seeds/50 {
		t.Errorf("%d requests, %d children, and %d runs whose rules were kept as given", requests, children, fallbacks)
	}
}

func TestAUnionCoversEachRunAndAllowsOnlyWhatOneHad(t *testing.T) {
	t.Parallel()
	united := 0
	for seed := range uint64(60) {
		d := dice{rand.New(rand.NewPCG(seed, 2))}
		first, one := d.play(t, d.manifest())
		second, other := d.play(t, d.manifest())
		if _, err := Least([]*Run{first, second}, 0); problem.Is(err, ReasonConflict) {
			continue
		}
		united++
		m := suggested(t, first, second).Manifest
		for _, h := range []history{one, other} {
			if err := h.coveredBy(m); err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
		}
		for range 100 {
			method, host, path := d.one("GET", "POST", "DELETE"), d.one("a.test", "b.a.test", "c.test", "z.example"), d.path(false)
			if route.Plain(path) && passes(m, method, host, path) && !passes(one.given, method, host, path) && !passes(other.given, method, host, path) {
				t.Fatalf("seed %d: neither run could %s %s%s\n%v %v\n%v %v\n%v %v", seed, method, host, path, m.Egress, m.HTTP, one.given.Egress, one.given.HTTP, other.given.Egress, other.given.HTTP)
			}
		}
	}
	if united < 24 {
		t.Errorf("only %d pairs had a union", united)
	}
}
