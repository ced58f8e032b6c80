package metrics

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/bailey-runtime/bailey/internal/service"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
)

var openPhases = []fold.Phase{fold.Requested, fold.Admitted, fold.Queued, fold.Placed, fold.Running, fold.Down, fold.Ending}

// runs follows the open runs. A message changes one of them; a scrape adds them up.
type runs struct {
	env   service.Env
	delay *prometheus.HistogramVec

	mu   sync.Mutex
	open map[event.Key]standing
}

type standing struct {
	phase fold.Phase
	why   event.Wait
	// waitingSince is zero once the run has had a box.
	waitingSince time.Time
}

func newRuns(env service.Env) *runs {
	return &runs{env: env, delay: prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "bailey_queue_delay_seconds", Help: "Time from a run's request to its first box.starting, as the bus stored them.",
		Buckets: []float64{.025, .1, .25, 1, 2.5, 10, 30, 120, 600, 3600},
	}, []string{"tenant"})}
}

func standingOf(run *fold.Run) standing {
	s := standing{phase: run.Phase, why: run.Waiting.Reason}
	if run.Started == nil {
		s.waitingSince = run.RequestedAt
	}
	return s
}

func (r *runs) reset(open []*fold.Run) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open = make(map[event.Key]standing, len(open))
	for _, run := range open {
		r.open[run.Key] = standingOf(run)
	}
}

func (r *runs) folded(f service.Folded) {
	if f.Run == nil || f.Verdict != event.Accepted {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if since := r.open[f.Key].waitingSince; !since.IsZero() && f.Run.Started != nil {
		r.delay.WithLabelValues(string(label(r.env, f.Key.Tenant))).Observe(max(0, f.Message.Time.Sub(since).Seconds()))
	}
	if f.Run.Open() {
		r.open[f.Key] = standingOf(f.Run)
	} else {
		delete(r.open, f.Key)
	}
}

type tenantRuns struct {
	phases  map[fold.Phase]int
	queued  map[event.Wait]int
	longest time.Duration
}

func (r *runs) byTenant(now time.Time) map[event.Tenant]*tenantRuns {
	tenants := map[event.Tenant]*tenantRuns{}
	of := func(tenant event.Tenant) *tenantRuns {
		if tenants[tenant] == nil {
			tenants[tenant] = &tenantRuns{phases: map[fold.Phase]int{}, queued: map[event.Wait]int{}}
		}
		return tenants[tenant]
	}
	of(event.LocalTenant)
	for tenant := range r.env.Roster.Now().Tenants {
		of(tenant)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for key, run := range r.open {
		t := of(label(r.env, key.Tenant))
		if run.phase == fold.Queued {
			t.queued[run.why]++
		}
		if t.phases[run.phase]++; !run.waitingSince.IsZero() {
			t.longest = max(t.longest, now.Sub(run.waitingSince))
		}
	}
	return tenants
}

func (r *runs) Describe(chan<- *prometheus.Desc) {}

func (r *runs) Collect(out chan<- prometheus.Metric) {
	open := prometheus.NewDesc("bailey_runs_open", "Runs that have not ended.", []string{"tenant", "phase"}, nil)
	queued := prometheus.NewDesc("bailey_runs_queued", "Queued runs, by the resolver's latest reason.", []string{"tenant", "reason"}, nil)
	oldest := prometheus.NewDesc("bailey_queue_oldest_seconds", "Age of the oldest open run that has had no box.", []string{"tenant"}, nil)
	for tenant, t := range r.byTenant(time.Now()) {
		for _, phase := range openPhases {
			out <- prometheus.MustNewConstMetric(open, prometheus.GaugeValue, float64(t.phases[phase]), string(tenant), string(phase))
		}
		for why, count := range t.queued {
			out <- prometheus.MustNewConstMetric(queued, prometheus.GaugeValue, float64(count), string(tenant), string(why))
		}
		out <- prometheus.MustNewConstMetric(oldest, prometheus.GaugeValue, t.longest.Seconds(), string(tenant))
	}
	r.delay.Collect(out)
}
