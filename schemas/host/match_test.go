package host_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/internal/runtest"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

func TestMatch(t *testing.T) {
	type M = manifest.Manifest
	ladder := func(_ *M, o *host.Offer) {
		o.Rungs = append(o.Rungs, host.RungOffer{Rung: manifest.RungQEMU}, host.RungOffer{Rung: manifest.RungFirecracker})
	}
	for name, c := range map[string]struct {
		edit    func(*M, *host.Offer)
		rung    manifest.Rung
		refusal []string
	}{
		"the cheapest with a boundary": {edit: ladder, rung: manifest.RungNamespace},
		"the cheapest over the floor": {
			edit: func(m *M, o *host.Offer) { ladder(m, o); m.Floor, m.Image = manifest.FloorGvisor, "debian" }, rung: manifest.RungFirecracker,
		},
		"no machine in place of the host's root": {
			edit: func(m *M, o *host.Offer) { ladder(m, o); m.Floor = manifest.FloorGvisor }, refusal: []string{"Gvisor"},
		},
		"each rung that would do says why not": {edit: func(m *M, o *host.Offer) {
			ladder(m, o)
			m.Floor, o.Rungs[2].Gap, o.Rungs[3].Gap = manifest.FloorMicroVM, runtest.Why, runtest.Why
		}, refusal: []string{"only namespace", "firecracker is not offered: because", "qemu is not offered: because"}},
		"a name waives the floor": {
			edit: func(m *M, _ *host.Offer) { m.Floor, m.Rung = manifest.FloorMicroVM, manifest.RungProcess }, rung: manifest.RungProcess,
		},
		"a floor too high":    {edit: func(m *M, _ *host.Offer) { m.Floor = manifest.FloorMicroVM }, refusal: []string{"MicroVm", "only namespace"}},
		"exec Full's floor":   {edit: func(m *M, _ *host.Offer) { m.Grant.Exec = grant.ExecFull }, refusal: []string{"MicroVm"}},
		"a rung not offered":  {edit: func(m *M, _ *host.Offer) { m.Rung = manifest.RungGvisor }, refusal: []string{"gvisor", "only namespace"}},
		"never a downgrade":   {edit: func(_ *M, o *host.Offer) { o.Rungs[1].Gap = runtest.Why }, refusal: []string{"namespace", "because"}},
		"a way out":           {edit: func(m *M, _ *host.Offer) { m.Grant.Network = grant.NetworkFull }, refusal: []string{"no way out"}},
		"an empty allow list": {edit: func(m *M, _ *host.Offer) { m.Grant.Network = grant.NetworkAllowlist }, rung: manifest.RungNamespace},
		"too much memory":     {edit: func(m *M, _ *host.Offer) { m.Resources.Memory = 9 << 30 }, refusal: []string{"9G", "8G"}},
		"too many CPUs":       {edit: func(m *M, _ *host.Offer) { m.Resources.CPUs = 5000 }, refusal: []string{"5 CPUs"}},
		"an unenforceable limit": {edit: func(m *M, o *host.Offer) {
			m.Resources.Memory, o.Rungs[1].Limits.Memory = 1<<30, host.Enforcement{Gap: runtest.Why}
		}, refusal: []string{"memory limit", "because"}},
		"a limit when simulated": {
			edit: func(m *M, _ *host.Offer) { m.Resources.Pids, m.Rung = 10, manifest.RungProcess }, refusal: []string{"pids limit"},
		},
	} {
		m, offer := manifest.Default(), runtest.Offer(1)
		c.edit(&m, &offer)
		rung, gap := offer.Match(m)
		if rung.Rung != c.rung || (gap == nil) != (c.refusal == nil) {
			t.Fatalf("%s: got %q, %v", name, rung.Rung, gap)
		}
		for _, want := range c.refusal {
			if !strings.Contains(gap.Message, want) || gap.Hint == "" || gap.Code != problem.PreconditionFailed {
				t.Errorf("%s: got %+v, want a refusal with %q and a fix", name, gap, want)
			}
		}
	}
}

func TestOnlyTheRungsThatARunNeedsAreProbed(t *testing.T) {
	offer := runtest.Offer(1)
	for _, name := range []manifest.Rung{manifest.RungGvisor, manifest.RungFirecracker, manifest.RungQEMU, manifest.RungQEMUEmulated} {
		offer.Rungs = append(offer.Rungs, host.RungOffer{Rung: name, Unprobed: true})
	}
	for floor, want := range map[manifest.Floor][]manifest.Rung{
		manifest.FloorNamespace: nil,
		manifest.FloorGvisor:    {manifest.RungGvisor},
		manifest.FloorMicroVM:   {manifest.RungFirecracker, manifest.RungQEMU},
	} {
		m := manifest.Default()
		m.Floor, m.Image = floor, "debian"
		if _, gap := offer.Match(m); !slices.Equal(offer.Unprobed(m), want) || (gap != nil) != (want != nil) {
			t.Errorf("%s: got %v, %v", floor, offer.Unprobed(m), gap)
		}
	}
}

func TestDefaultLimitsApplyOnlyWhereTheyCanBeEnforced(t *testing.T) {
	offer := runtest.Offer(1)
	got := offer.Limits(offer.Rungs[1], manifest.Resources{Pids: 10})
	if want := (manifest.Resources{Memory: 6 << 30, Pids: 10}); got.Resources != want || got.By.Memory.Method == "" || got.By.Disk.Method != "" {
		t.Errorf("got %+v", got)
	}
	if got := offer.Limits(offer.Rungs[0], manifest.Resources{}); got != (host.Limits{}) {
		t.Errorf("the process rung claims %+v", got)
	}
}
