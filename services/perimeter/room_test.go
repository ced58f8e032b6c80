package perimeter

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/internal/runtest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

func TestPlacementsThatRaceNeverOverfillAHostOrAQuota(t *testing.T) {
	const quota = 3
	offer, placed := runtest.Offer(2), runtest.At(t, "r", manifest.Default(), fold.Placed)
	for seed := range uint64(200) {
		rng := rand.New(rand.NewPCG(seed, 0))
		var stream []*fold.Run
		for at := range 12 {
			run, m := placed, manifest.Manifest{Resources: manifest.Resources{Memory: manifest.Bytes(rng.IntN(8)) << 30}}
			run.Key.Tenant, run.PlacedAt = event.Tenant(fmt.Sprint(rng.IntN(2))), trust.Position(at+1)
			run.Admission = &event.RunAdmitted{Effective: m}
			run.Placement = &event.RunPlaced{Holder: host.Holder{Host: host.ID(fmt.Sprint(rng.IntN(4)))}}
			stream = append(stream, &run)
		}
		boxes, memory, ofTenant := map[host.Holder]int{}, map[host.Holder]manifest.Bytes{}, map[event.Tenant]int{}
		for at, run := range stream {
			// Each host has read a different part of the stream.
			if crowdedOut(run, stream[:at+1+rng.IntN(len(stream)-at)], offer, quota) != nil {
				if at == 0 {
					t.Fatalf("seed %d: the first is given back too, so none might ever start", seed)
				}
				continue
			}
			on := run.Placement.Holder
			boxes[on]++
			ofTenant[run.Key.Tenant]++
			if memory[on] += run.Manifest().Resources.Memory; boxes[on] > 2 || memory[on] > 8<<30 || ofTenant[run.Key.Tenant] > quota {
				t.Fatalf("seed %d: %v, %v, %v", seed, boxes, memory, ofTenant)
			}
		}
	}
}

func TestTheGateChecksLabelsAgain(t *testing.T) {
	run, pinned, offer := runtest.At(t, "r", manifest.Default(), fold.Placed), manifest.Unrestricted(), runtest.Offer(1)
	pinned.Labels = manifest.Labels{"pool": "a"}
	if _, err := gate(run, pinned, offer); err == nil || !strings.Contains(err.Error(), "needs the labels pool=a") {
		t.Errorf("on a host without the ceiling's label: %v", err)
	}
	offer.Labels = pinned.Labels
	if _, err := gate(run, pinned, offer); err != nil {
		t.Errorf("on a host with it: %v", err)
	}
}

func TestWhatAHostGivesOut(t *testing.T) {
	const g = 1 << 30
	for name, c := range map[string]struct {
		share       Share
		worker      bool
		all, perBox manifest.Bytes
		refusal     string
	}{
		"the local daemon":   {all: 20 * g},
		"a worker":           {worker: true, all: 18 * g, perBox: 2 * g},
		"a small worker":     {share: Share{Capacity: host.Capacity{Memory: 4 * g}}, worker: true, all: 4 * g, perBox: g},
		"the operator's own": {share: Share{BoxMemory: 3 * g}, all: 20 * g, perBox: 3 * g},
		"more than there is": {share: Share{Capacity: host.Capacity{Memory: 21 * g}}, refusal: "has only 20G"},
		"a box beyond it":    {share: Share{BoxMemory: 19 * g}, worker: true, refusal: "gives out only 18G"},
	} {
		offer, err := c.share.offer(host.Capacity{Memory: 20 * g, CPUs: 2000}, c.worker)
		if c.refusal != "" {
			if err == nil || !strings.Contains(err.Error(), c.refusal) {
				t.Errorf("%s: got %v", name, err)
			}
			continue
		}
		limit := offer.Limits(runtest.Offer(1).Rungs[1], manifest.Resources{}).Resources.Memory
		if err != nil || offer.Capacity.Memory != c.all || offer.Claim(manifest.Resources{}).Memory != c.perBox || c.perBox != 0 && limit != c.perBox {
			t.Errorf("%s: got %+v with a limit of %s, %v", name, offer, limit, err)
		}
	}
}
