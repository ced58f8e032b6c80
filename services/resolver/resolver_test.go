package resolver

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/bailey-runtime/bailey/internal/lease"
	"github.com/bailey-runtime/bailey/internal/runtest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/roster"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

type (
	runList  = []*fold.Run
	hostList = []lease.Sighting
)

// sighted is a live host with 8G and 4 CPUs. Runs that are running are on host-a.
func sighted(id host.ID, boxes uint32, edits ...func(*lease.Sighting)) lease.Sighting {
	s := lease.Sighting{Live: true, Lease: host.Lease{Holder: host.Holder{Host: id, Process: runtest.Holder.Process}, Offer: runtest.Offer(boxes)}}
	for _, edit := range edits {
		edit(&s)
	}
	return s
}

func summary(o outcome) string {
	var got []string
	for _, decision := range o.Decisions {
		var what string
		switch data := decision.Data.(type) {
		case event.RunPlaced:
			what = string(data.Holder.Host)
		case event.RunQueued:
			what = "waits " + string(data.Reason)
		case event.RunRefused:
			what = "refused " + string(data.Problem.Reason)
		}
		got = append(got, fmt.Sprint(decision.Key.Run, " ", what))
	}
	return strings.Join(got, ", ")
}

func TestDecide(t *testing.T) {
	sized := func(id event.RunID, phase fold.Phase, memory manifest.Bytes) *fold.Run {
		m := manifest.Default()
		m.Resources.Memory = memory << 30
		return new(runtest.At(t, id, m, phase))
	}
	fresh := func(id event.RunID) *fold.Run { return sized(id, fold.Admitted, 0) }
	then := func(run *fold.Run, events ...event.Data) *fold.Run { return new(runtest.Then(t, *run, events...)) }
	a := func(boxes uint32, edits ...func(*lease.Sighting)) lease.Sighting {
		return sighted("host-a", boxes, edits...)
	}
	b := sighted("host-b", 9)
	small := sighted("host-b", 9, func(s *lease.Sighting) { s.Offer.Capacity.Memory = 1 << 30 })
	unprobed := func(s *lease.Sighting) { s.Offer.Rungs[1].Unprobed = true }
	gapped := func(s *lease.Sighting) { s.Offer.Rungs[1].Gap = runtest.Why }
	lost := func(s *lease.Sighting) { s.Live = false }
	inEU := func(s *lease.Sighting) { s.Offer.Labels = manifest.Labels{"region": "eu", "gpu": "no"} }
	counted := func(s *lease.Sighting) { s.Offer.BoxMemory = 5 << 30 }

	running, placed := sized("r", fold.Running, 0), sized("l", fold.Placed, 0)
	queued := then(fresh("q"), event.RunQueued{Attempt: 1, Reason: event.WaitRoom})
	wasLost := then(placed, event.BoxLost{Box: placed.Box(), Problem: runtest.Why})
	givenBack := then(placed, event.BoxDied{Box: placed.Box(), Problem: runtest.Why, Planned: true})
	down := then(running, event.BoxDied{Box: running.Box(), Problem: runtest.Why})
	rebuilt := then(down, runtest.Next(*down))
	large := then(sized("g", fold.Admitted, 2), event.RunQueued{Attempt: 1, Reason: event.WaitReturn})
	european := fresh("e")
	european.Admission.Effective.Labels = manifest.Labels{"region": "eu"}
	other := fresh("o")
	other.Key.Tenant = "other"
	parent, child := runtest.Spawn(t, *sized("p", fold.Running, 0), "c", manifest.Manifest{})
	child = runtest.Until(t, child, fold.Admitted)
	brood := runList{&parent, &child}
	for range fold.ChildrenPerRun {
		brood = append(brood, new(runtest.Until(t, child, fold.Running)))
	}

	terms := func(terms event.TenantTerms) func(*view) {
		return func(v *view) { v.roster.Tenants = map[event.Tenant]event.TenantTerms{event.LocalTenant: terms} }
	}
	quota := terms(event.TenantTerms{MaxRuns: 1})
	drain := func(v *view) { v.roster.Draining = map[host.ID]bool{"host-a": true} }
	after := func(d, limit time.Duration) func(*view) {
		return func(v *view) { v.now, v.queueLimit = v.now.Add(d), limit }
	}
	revoked := func(v *view) {
		v.hosts[0].Key = runtest.Signer(trust.Perimeter).Public()
		v.roster.Members = map[trust.PublicKey]roster.Tenure{v.hosts[0].Key: {Member: event.Member{Revoked: true}}}
	}
	for name, c := range map[string]struct {
		open  runList
		hosts hostList
		edit  func(*view)
		want  string
	}{
		"a child beside its parent":        {runList{&parent, &child}, hostList{b, a(2)}, nil, "c host-a"},
		"a child goes first":               {runList{&parent, queued, &child}, hostList{a(2)}, nil, "c host-a"},
		"a child does not queue":           {runList{&parent, &child}, hostList{a(1)}, nil, "c refused at_capacity"},
		"nor wait out a drain":             {runList{&parent, &child}, hostList{a(2)}, drain, "c refused hosts_away"},
		"a child beside a full quota":      {runList{&parent, &child}, hostList{a(9)}, quota, "c host-a"},
		"children have a quota too":        {brood, hostList{a(9)}, quota, "c refused at_quota"},
		"no orphan":                        {runList{&child}, hostList{a(1)}, nil, ""},
		"no host yet":                      {runList{fresh("a")}, nil, nil, "a waits no_host"},
		"not before the checker":           {runList{sized("a", fold.Requested, 0)}, hostList{a(1)}, nil, ""},
		"not once it is stopped":           {runList{then(queued, event.RunStop{})}, hostList{a(1)}, nil, ""},
		"one slot, two runs":               {runList{fresh("a"), fresh("b")}, hostList{a(1)}, nil, "a host-a, b waits at_capacity"},
		"queued only once":                 {runList{running, queued}, hostList{a(1)}, nil, ""},
		"a new reason is told":             {runList{queued}, hostList{a(1)}, drain, "q waits hosts_away"},
		"an old one is not":                {runList{running, then(queued, event.RunQueued{Attempt: 1, Reason: event.WaitQuota})}, hostList{a(1)}, nil, ""},
		"a slot comes free":                {runList{sized("a", fold.Ending, 0), queued}, hostList{a(1)}, nil, "q host-a"},
		"the emptier host":                 {runList{running, fresh("b")}, hostList{a(9), b}, nil, "b host-b"},
		"the host with more memory left":   {runList{sized("a", fold.Admitted, 1)}, hostList{small, sighted("host-c", 9)}, nil, "a host-c"},
		"unstated memory counts":           {runList{running, fresh("b")}, hostList{a(9, counted)}, nil, "b waits at_capacity"},
		"no overtaking":                    {runList{sized("a", fold.Running, 4), sized("b", fold.Admitted, 6), sized("c", fold.Admitted, 1)}, hostList{a(9)}, nil, "b waits at_capacity, c waits at_capacity"},
		"the tenant with less goes first":  {runList{running, queued, other}, hostList{a(2)}, nil, "o host-a"},
		"by label":                         {runList{running, european}, hostList{a(9, inEU), b}, nil, "e host-a"},
		"never without the label":          {runList{running, european}, hostList{a(1, inEU), b}, nil, "e waits at_capacity"},
		"a label that none has":            {runList{european}, hostList{a(1), b}, nil, "e refused labels_not_offered"},
		"not before a probe":               {runList{sized("a", fold.Admitted, 2)}, hostList{a(1, unprobed), small}, nil, "a waits probing"},
		"nor an absent host's":             {runList{sized("a", fold.Admitted, 2)}, hostList{a(1, unprobed, lost), small}, nil, "a waits probing"},
		"an absent host's gap stands":      {runList{sized("a", fold.Admitted, 2)}, hostList{a(1, unprobed, gapped, lost), small}, nil, "a refused test"},
		"too large for any":                {runList{sized("a", fold.Admitted, 9)}, hostList{a(1), small}, nil, "a refused larger_than_host"},
		"no refusal on a partial view":     {runList{sized("a", fold.Admitted, 9)}, hostList{a(1)}, func(v *view) { v.whole = false }, "a waits probing"},
		"busy beats unfit":                 {runList{running, sized("b", fold.Admitted, 2)}, hostList{a(1), small}, nil, "b waits at_capacity"},
		"lost beats unfit":                 {runList{sized("b", fold.Admitted, 2)}, hostList{a(1, lost), small}, nil, "b waits hosts_away"},
		"a forgotten host, with a limit":   {runList{large}, hostList{small}, after(0, time.Hour), ""},
		"a forgotten host, with none":      {runList{large}, hostList{small}, nil, "g refused larger_than_host"},
		"not on a draining host":           {runList{fresh("a")}, hostList{a(99), b}, drain, "a host-b"},
		"not on a revoked host":            {runList{fresh("a")}, hostList{a(99), b}, revoked, "a host-b"},
		"nor waiting for one":              {runList{european}, hostList{a(1, inEU), b}, revoked, "e refused labels_not_offered"},
		"not where it was lost":            {runList{wasLost}, hostList{a(1)}, nil, "l waits hosts_away"},
		"again where it was given back":    {runList{givenBack}, hostList{a(1)}, nil, "l host-a"},
		"a quota binds its tenant alone":   {runList{running, fresh("a"), other}, hostList{a(9)}, quota, "o host-a, a waits at_quota"},
		"a dead box keeps its quota":       {runList{down, fresh("a")}, hostList{a(9)}, quota, "a waits at_quota"},
		"a rebuilt run goes first":         {runList{other, queued, rebuilt}, hostList{a(1)}, quota, "r host-a, o waits at_capacity, q waits at_quota"},
		"a revoked tenant gets nothing":    {runList{fresh("a")}, hostList{a(1)}, terms(event.TenantTerms{Revoked: true}), ""},
		"before the deadline":              {runList{running, queued}, hostList{a(1)}, after(time.Hour-1, time.Hour), ""},
		"at the deadline":                  {runList{running, queued}, hostList{a(1)}, after(time.Hour, time.Hour), "q refused queue_timeout"},
		"room beats the deadline":          {runList{queued}, hostList{a(1)}, after(time.Hour, time.Hour), "q host-a"},
		"no deadline outside a fleet":      {runList{running, queued}, hostList{a(1)}, after(1000*time.Hour, 0), ""},
		"no deadline for one that started": {runList{rebuilt}, nil, after(time.Hour, time.Minute), "r waits no_host"},
	} {
		v := view{hosts: c.hosts, whole: true, now: runtest.Now}
		if c.edit != nil {
			c.edit(&v)
		}
		if got := summary(decide(c.open, v)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestARefusalNamesEachKindOfGap(t *testing.T) {
	m := manifest.Default()
	m.Labels, m.Resources.Memory = manifest.Labels{"gpu": "yes"}, 9<<30
	labelled := sighted("c", 1, func(s *lease.Sighting) { s.Offer.Labels = m.Labels })
	o := decide(runList{new(runtest.At(t, "r", m, fold.Admitted))}, view{hosts: hostList{sighted("a", 1), sighted("b", 1), labelled}, whole: true})
	got := o.Decisions[0].Data.(event.RunRefused).Problem
	const want = "none of the 3 known hosts can run it. On c, the run asks for 9G of memory, and this host has 8G. " +
		"On a (and 1 more like it), the run needs the labels gpu=yes, and this host has none"
	if got.Message != want || got.Reason != host.LargerThanTheHost || !strings.Contains(got.Hint, "--memory") || !strings.Contains(got.Hint, "--label") {
		t.Errorf("got %#v", got)
	}
}

func TestAViewLacksAWorkerUntilItIsHeardOrRevoked(t *testing.T) {
	for want, member := range map[bool][]event.Member{
		false: {{Service: trust.Perimeter, Name: "b"}},
		true:  {{Service: trust.Perimeter, Name: "a"}, {Service: trust.Perimeter, Name: "b", Revoked: true}, {Service: trust.Checker, Name: "b"}},
	} {
		for _, m := range member {
			v := view{hosts: hostList{sighted("a", 1)}, roster: roster.Roster{Members: map[trust.PublicKey]roster.Tenure{{}: {Member: m}}}}
			if v.heardAll() != want {
				t.Errorf("with %+v, heardAll is %v", m, !want)
			}
		}
	}
}
