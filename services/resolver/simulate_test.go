package resolver

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/bailey-runtime/bailey/internal/lease"
	"github.com/bailey-runtime/bailey/internal/runtest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

// simulation is a fleet in which only the resolver is real. A tick is ten seconds.
type simulation struct {
	t testing.TB
	view
	open      runList
	left      map[*fold.Run]int
	queuings  map[*fold.Run]int
	submitted int
}

func simulate(t testing.TB, hosts ...lease.Sighting) *simulation {
	s := &simulation{t: t, view: view{hosts: hosts, whole: true, now: runtest.Now}, left: map[*fold.Run]int{}, queuings: map[*fold.Run]int{}}
	s.roster.Tenants, s.roster.Draining = map[event.Tenant]event.TenantTerms{}, map[host.ID]bool{}
	return s
}

func (s *simulation) submit(tenant event.Tenant, asked manifest.Resources, labels manifest.Labels, ticks int) *fold.Run {
	s.submitted++
	m := manifest.Default()
	m.Resources, m.Labels = asked, labels
	run := &fold.Run{
		Key: event.Key{Tenant: tenant, Run: event.RunID(fmt.Sprint(s.submitted))}, Phase: fold.Admitted, Attempt: 1,
		RequestedAt: s.now, Admission: &event.RunAdmitted{Effective: m},
	}
	s.open, s.left[run] = append(s.open, run), ticks
	return run
}

// settle decides until nothing is left to say. Every decision must be one that the fold accepts.
func (s *simulation) settle() {
	for {
		o := decide(s.open, s.view)
		if again := decide(s.open, s.view); !reflect.DeepEqual(o, again) {
			s.t.Fatalf("replicas would differ: %s, and %s", summary(o), summary(again))
		}
		if s.turns = o.turns; o.Decisions == nil {
			return
		}
		for _, d := range o.Decisions {
			run := s.open[slices.IndexFunc(s.open, func(r *fold.Run) bool { return r.Key == d.Key })]
			next, err := run.Apply(fold.Input{Event: event.Event{Writer: trust.Resolver, Data: d.Data}})
			if err != nil {
				s.t.Fatalf("%+v is void: %v", d, err)
			}
			if *run = next; run.Phase == fold.Placed {
				s.checkPlacement(run)
				*run = runtest.Until(s.t, *run, fold.Running)
			} else if s.queuings[run]++; s.queuings[run] > len(whys) {
				s.t.Fatalf("%s is queued again and again", run.Key)
			}
		}
	}
}

func (s *simulation) tick() {
	s.settle()
	s.now = s.now.Add(10 * time.Second)
	s.open = slices.DeleteFunc(s.open, func(run *fold.Run) bool {
		if run.Phase == fold.Running {
			s.left[run]--
		}
		return s.left[run] == 0 || run.Phase == fold.Ending
	})
}

// usable says, sharing no code with the resolver, whether the run could be on the host beside the others.
func (s *simulation) usable(run *fold.Run, h lease.Sighting, others runList) bool {
	var boxes, ofTenant uint32
	var sum manifest.Resources
	for _, other := range others {
		if other != run && !other.Held() {
			continue
		}
		if other.Key.Tenant == run.Key.Tenant {
			ofTenant++
		}
		if r := other.Manifest().Resources; other == run || other.Placement.Holder == h.Holder {
			if boxes, sum.Memory, sum.CPUs = boxes+1, sum.Memory+r.Memory, sum.CPUs+r.CPUs; r.Memory == 0 {
				sum.Memory += h.Offer.BoxMemory
			}
		}
	}
	c, quota, zone := h.Offer.Capacity, s.roster.Tenants[run.Key.Tenant].MaxRuns, run.Manifest().Labels["zone"]
	return boxes <= c.Boxes && sum.Memory <= c.Memory && sum.CPUs <= c.CPUs && (quota == 0 || ofTenant <= quota) && (zone == "" || zone == h.Offer.Labels["zone"])
}

func (s *simulation) takesWork(h lease.Sighting) bool {
	return h.Live && !s.roster.Draining[h.Holder.Host]
}

func (s *simulation) checkPlacement(run *fold.Run) {
	h := s.hosts[slices.IndexFunc(s.hosts, func(h lease.Sighting) bool { return h.Holder == run.Placement.Holder })]
	if !s.takesWork(h) || !s.usable(run, h, s.open) {
		s.t.Fatalf("%s does not belong on %s", run.Key, h.Holder.Host)
	}
}

// checkBusy allows no host to idle but those that are reserved.
func (s *simulation) checkBusy() {
	idle, reserved := 0, 0
	for _, t := range s.turns {
		reserved += t.hosts(s.now)
	}
	for _, h := range s.hosts {
		if s.takesWork(h) && slices.ContainsFunc(s.open, func(run *fold.Run) bool { return waits(run) && s.usable(run, h, s.open) }) {
			idle++
		}
	}
	if idle > reserved {
		s.t.Fatalf("%d hosts have room for a run that waits, and %d are reserved", idle, reserved)
	}
}

func oneOf[T any](rng *rand.Rand, values ...T) T { return values[rng.IntN(len(values))] }

func TestEveryRunStartsWhereItFitsOrIsRefusedBecauseItFitsNowhere(t *testing.T) {
	zones := []manifest.Labels{nil, nil, {"zone": "x"}, {"zone": "y"}}
	for seed := range uint64(60) {
		rng, s := rand.New(rand.NewPCG(seed, 1)), simulate(t)
		for i := range 1 + rng.IntN(6) {
			s.hosts = append(s.hosts, sighted(host.ID(fmt.Sprint("h", i)), oneOf[uint32](rng, 1, 3, 9), func(h *lease.Sighting) {
				h.Offer.Capacity.Memory, h.Offer.Capacity.CPUs = oneOf[manifest.Bytes](rng, 2, 8)<<30, oneOf[manifest.CPUs](rng, 1000, 4000)
				h.Offer.Labels, h.Offer.BoxMemory = oneOf(rng, zones...), oneOf[manifest.Bytes](rng, 0, 1<<30)
			}))
		}
		s.roster.Tenants["a"] = event.TenantTerms{MaxRuns: oneOf[uint32](rng, 1, 3)}
		var all runList
		for range 20 {
			for range rng.IntN(6) {
				asked := manifest.Resources{Memory: oneOf[manifest.Bytes](rng, 0, 1, 2, 7) << 30, CPUs: oneOf[manifest.CPUs](rng, 0, 500, 3000)}
				all = append(all, s.submit(oneOf[event.Tenant](rng, "a", "b", "c"), asked, oneOf(rng, zones...), 1+rng.IntN(4)))
			}
			h := &s.hosts[rng.IntN(len(s.hosts))]
			h.Live, s.roster.Draining[h.Holder.Host] = rng.IntN(4) > 0, rng.IntN(4) == 0
			s.settle()
			s.checkBusy()
			s.tick()
		}
		for i := range s.hosts {
			s.hosts[i].Live, s.roster.Draining = true, nil
		}
		for range 4 * len(all) {
			s.tick()
		}
		for _, run := range all {
			fits := slices.ContainsFunc(s.hosts, func(h lease.Sighting) bool { return s.usable(run, h, runList{run}) })
			if (run.Started != nil) != fits || (run.Refusal != nil) == fits {
				t.Fatalf("seed %d: %s is %s with %v, and fits is %v", seed, run.Key, run.Phase, run.Refusal, fits)
			}
		}
	}
}

func TestAFloodDelaysAnotherTenantByOneTurn(t *testing.T) {
	for seed := range uint64(20) {
		rng := rand.New(rand.NewPCG(seed, 2))
		length, s := oneOf(rng, 1, 3, 9), simulate(t, sighted("h", oneOf[uint32](rng, 1, 2, 8)))
		for range 100 {
			s.submit("flood", manifest.Resources{}, nil, length)
		}
		for range 1 + rng.IntN(5) {
			s.tick()
		}
		late := s.submit("quiet", manifest.Resources{}, nil, 1)
		for range 2*length + 1 {
			s.tick()
		}
		if late.Started == nil {
			t.Errorf("seed %d: it still waits", seed)
		}
	}
}

func TestTenantsThatBothFloodGetEqualShares(t *testing.T) {
	s := simulate(t, sighted("h", 99))
	for range 40 {
		s.submit("large", manifest.Resources{Memory: 2 << 30}, nil, 1)
	}
	for range 40 {
		s.submit("small", manifest.Resources{Memory: 1 << 30}, nil, 1)
	}
	s.settle()
	held := map[event.Tenant]manifest.Bytes{}
	for _, run := range s.open {
		if run.Held() {
			held[run.Key.Tenant] += run.Manifest().Resources.Memory
		}
	}
	if held["large"] != 4<<30 || held["small"] != 4<<30 {
		t.Errorf("they hold %v", held)
	}
}

// Its tenant holds more than the flood ever does, so by share alone it would never be
// first. And the host that is nearest to having room for it never will have.
func TestALargeRunStartsInAnEndlessFloodOfSmallOnes(t *testing.T) {
	for seed := range uint64(20) {
		rng, pinned := rand.New(rand.NewPCG(seed, 3)), manifest.Labels{"zone": "x"}
		s := simulate(t, sighted("a", 99), sighted("b", 99), sighted("c", 99, func(h *lease.Sighting) { h.Offer.Labels, h.Offer.Capacity.Memory = pinned, 64<<30 }))
		s.submit("large", manifest.Resources{Memory: 64 << 30}, pinned, 1000)
		s.tick()
		var large *fold.Run
		for tick := range 5 + int(patience/(10*time.Second)) + 5 {
			for range 12 {
				s.submit("flood", manifest.Resources{Memory: 1 << 30}, nil, 1+rng.IntN(4))
			}
			if tick == 5 {
				large = s.submit("large", manifest.Resources{Memory: 8 << 30}, nil, 1)
			}
			s.tick()
		}
		if large.Started == nil {
			t.Errorf("seed %d: it still waits", seed)
		}
	}
}

func TestOneTenantCannotKeepEveryHost(t *testing.T) {
	s := simulate(t, sighted("a", 99), sighted("b", 99))
	for _, memory := range []manifest.Bytes{1 << 30, 1 << 30, 8 << 30} {
		s.submit("greedy", manifest.Resources{Memory: memory}, nil, 1000)
	}
	for range 3 * patience / (10 * time.Second) {
		s.tick()
	}
	small := s.submit("other", manifest.Resources{Memory: 1 << 30}, nil, 1)
	if s.tick(); small.Started == nil {
		t.Error("it waits beside an idle host")
	}
}

// BenchmarkRound times one round in which a box has come free. Every run is of another size.
func BenchmarkRound(b *testing.B) {
	for _, size := range [][2]int{{100, 1000}, {1000, 1000}, {100, 10_000}, {1000, 10_000}} {
		b.Run(fmt.Sprintf("hosts=%d/queued=%d", size[0], size[1]), func(b *testing.B) {
			s := simulate(b)
			for i := range size[0] {
				s.hosts = append(s.hosts, sighted(host.ID(fmt.Sprint("h", i)), 1))
				if i > 0 {
					run := s.submit("t0", manifest.Resources{}, nil, 1)
					run.Phase, run.Placement = fold.Running, &event.RunPlaced{Holder: s.hosts[i].Holder}
				}
			}
			for i := range size[1] {
				run := s.submit(event.Tenant(fmt.Sprint("t", i%50)), manifest.Resources{Memory: 4<<30 - manifest.Bytes(i)}, nil, 1)
				run.Phase, run.Waited = fold.Queued, []event.Wait{event.WaitRoom}
			}
			for b.Loop() {
				if o := decide(s.open, s.view); len(o.Decisions) != 1 {
					b.Fatal(summary(o))
				}
			}
		})
	}
}
