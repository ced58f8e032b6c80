package resolver

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/internal/runtest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/manifest"
)

func TestDecide(t *testing.T) {
	run := func(id event.RunID, phase fold.Phase, memory manifest.Bytes) *fold.Run {
		m := manifest.Default()
		m.Resources.Memory = memory << 30
		return new(runtest.At(t, id, m, phase))
	}
	hostA := func(boxes uint32) host.Lease { return host.Lease{Holder: runtest.Holder, Offer: runtest.Offer(boxes)} }
	hostB := host.Lease{Holder: host.Holder{Host: "host-b"}, Offer: runtest.Offer(9)}
	small := hostB
	small.Offer.Capacity.Memory = 1 << 30
	unprobed := hostA(1)
	unprobed.Offer.Rungs[1].Unprobed = true
	queued := new(runtest.Then(t, *run("q", fold.Admitted, 0), event.RunQueued{Attempt: 1, Why: "every host that can run it is at capacity"}))
	lost := run("l", fold.Placed, 0)
	*lost = runtest.Then(t, *lost, event.BoxLost{Box: lost.Box(), Problem: runtest.Why})
	parent, child := runtest.Spawn(t, *run("p", fold.Running, 0), "c", manifest.Manifest{})
	child = runtest.Until(t, child, fold.Admitted)
	for name, c := range map[string]struct {
		open  []*fold.Run
		hosts []host.Lease
		want  string
	}{
		"a child beside its parent": {[]*fold.Run{&parent, &child}, []host.Lease{hostB, hostA(2)}, "c host-a"},
		"a child goes first":        {[]*fold.Run{&parent, queued, &child}, []host.Lease{hostA(2)}, "c host-a"},
		"a child does not queue":    {[]*fold.Run{&parent, &child}, []host.Lease{hostA(1)}, "c refused"},
		"no orphan":                 {[]*fold.Run{&child}, []host.Lease{hostA(1)}, ""},
		"no host yet":               {[]*fold.Run{run("a", fold.Admitted, 0)}, nil, "a queued"},
		"not before the checker":    {[]*fold.Run{run("a", fold.Requested, 0)}, []host.Lease{hostA(1)}, ""},
		"one slot, two runs":        {[]*fold.Run{run("a", fold.Admitted, 0), run("b", fold.Admitted, 0)}, []host.Lease{hostA(1)}, "a host-a, b queued"},
		"queued only once":          {[]*fold.Run{run("a", fold.Running, 0), queued}, []host.Lease{hostA(1)}, ""},
		"a slot comes free":         {[]*fold.Run{run("a", fold.Ending, 0), queued}, []host.Lease{hostA(1)}, "q host-a"},
		"the emptier host":          {[]*fold.Run{run("a", fold.Running, 0), run("b", fold.Admitted, 0)}, []host.Lease{hostA(9), hostB}, "b host-b"},
		"no overtaking": {
			[]*fold.Run{run("a", fold.Running, 4), run("b", fold.Admitted, 6), run("c", fold.Admitted, 1)}, []host.Lease{hostA(9)}, "b queued, c queued",
		},
		"not before a probe":     {[]*fold.Run{run("a", fold.Admitted, 2)}, []host.Lease{unprobed, small}, "a queued"},
		"too large for any":      {[]*fold.Run{run("a", fold.Admitted, 9)}, []host.Lease{hostA(1), small}, "a refused"},
		"busy beats unfit":       {[]*fold.Run{run("a", fold.Running, 0), run("b", fold.Admitted, 2)}, []host.Lease{hostA(1), small}, "b queued"},
		"not where it was lost":  {[]*fold.Run{lost}, []host.Lease{hostA(1)}, "l queued"},
		"not once it is stopped": {[]*fold.Run{new(runtest.Then(t, *queued, event.RunStop{}))}, []host.Lease{hostA(1)}, ""},
	} {
		var got []string
		for _, decision := range decide(c.open, c.hosts).Decisions {
			what := strings.Split(string(event.TypeOf(decision.Data)), ".")[2]
			if placed, ok := decision.Data.(event.RunPlaced); ok {
				what = string(placed.Holder.Host)
			}
			got = append(got, fmt.Sprint(decision.Key.Run, " ", what))
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
