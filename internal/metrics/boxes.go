package metrics

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/bailey-runtime/bailey/internal/service"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/manifest"
)

// boxes follows the runs that are placed on a perimeter's own host.
type boxes struct {
	find func() host.ID

	mu   sync.Mutex
	host host.ID
	held map[event.Key]manifest.Rung
}

func newBoxes(env service.Env, find func() host.ID) *boxes {
	if env.Member != nil {
		find = func() host.ID { return host.ID(env.Member.Name) }
	}
	return &boxes{find: find}
}

func (b *boxes) reset(open []*fold.Run) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.host, b.held = b.find(), map[event.Key]manifest.Rung{}
	for _, run := range open {
		b.note(run)
	}
}

func (b *boxes) folded(f service.Folded) {
	if f.Run != nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.note(f.Run)
	}
}

func (b *boxes) note(run *fold.Run) {
	if run.Held() && run.Placement.Holder.Host == b.host {
		b.held[run.Key] = run.Placement.Rung
	} else {
		delete(b.held, run.Key)
	}
}

func (b *boxes) Describe(chan<- *prometheus.Desc) {}

func (b *boxes) Collect(out chan<- prometheus.Metric) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.host == "" {
		return
	}
	counts := map[manifest.Rung]int{manifest.RungNamespace: 0}
	for _, rung := range b.held {
		counts[rung]++
	}
	desc := prometheus.NewDesc("bailey_boxes", "Runs that have a box on this host, or are about to.", []string{"host", "rung"}, nil)
	for rung, count := range counts {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(count), string(b.host), string(rung))
	}
}
