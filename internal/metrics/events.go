package metrics

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/bailey-runtime/bailey/internal/service"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
)

const (
	// noType stands for the type of a rejected message, which is not believed.
	noType event.Type = "none"
	// otherTenant cannot be a tenant's name.
	otherTenant event.Tenant = "_other"
)

// label is the tenant's name if the operator chose it. On a plain NATS server a client may use any.
func label(env service.Env, tenant event.Tenant) event.Tenant {
	if _, known := env.Roster.Now().Tenants[tenant]; known || tenant == event.LocalTenant {
		return tenant
	}
	return otherTenant
}

// events counts what passes through the stream of runs.
type events struct {
	env                  service.Env
	all, outcomes, death *prometheus.CounterVec
	late, ignored        prometheus.Counter
}

func newEvents(env service.Env) *events {
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	e := &events{
		env:      env,
		all:      counters("bailey_events_total", "Messages in the stream of runs, by what the fold made of them.", "type", "verdict"),
		outcomes: counters("bailey_runs_ended_total", "Runs that ended.", "tenant", "outcome", "refused"),
		death:    counters("bailey_box_deaths_total", "Boxes that ended with no exit status.", "kind"),
		late:     counters("bailey_events_late_total", "Genuine events about no open run. They get no receipt.").WithLabelValues(),
		ignored:  counters("bailey_messages_ignored_total", "Messages in the stream of runs that are in no chain, the late ones included.").WithLabelValues(),
	}
	// Prometheus sees no increase in a series that is born at one.
	for _, kind := range []string{"died", "lost", "planned"} {
		e.death.WithLabelValues(kind)
	}
	e.all.WithLabelValues(string(noType), string(event.Rejected))
	return e
}

func (e *events) collectors() []prometheus.Collector {
	return []prometheus.Collector{e.all, e.outcomes, e.death, e.late, e.ignored}
}

func (e *events) Describe(chan<- *prometheus.Desc) {}

func (e *events) Collect(out chan<- prometheus.Metric) {
	e.outcomes.WithLabelValues(string(event.LocalTenant), string(event.MaxReprovisionsExceeded), "false")
	for tenant := range e.env.Roster.Now().Tenants {
		e.outcomes.WithLabelValues(string(tenant), string(event.MaxReprovisionsExceeded), "false")
	}
	for _, collector := range e.collectors() {
		collector.Collect(out)
	}
}

func (e *events) reset([]*fold.Run) {}

func (e *events) folded(f service.Folded) {
	if _, mark := event.ParseMark(f.Message.Subject); mark {
		return // It is no event, and no junk either.
	}
	kind := noType
	if f.Verdict != event.Rejected {
		kind = event.TypeOf(f.Event)
	}
	e.all.WithLabelValues(string(kind), string(f.Verdict)).Inc()
	if f.Verdict != event.Accepted {
		if !f.InChain {
			e.ignored.Inc()
		}
		if f.Verdict == event.Void && f.Run == nil {
			e.late.Inc()
		}
		return
	}
	switch data := f.Event.(type) {
	case event.RunEnded:
		e.outcomes.WithLabelValues(string(label(e.env, f.Key.Tenant)), string(data.Outcome), strconv.FormatBool(data.Refused)).Inc()
	case event.BoxLost:
		e.death.WithLabelValues("lost").Inc()
	case event.BoxDied:
		if data.Planned {
			e.death.WithLabelValues("planned").Inc()
		} else {
			e.death.WithLabelValues("died").Inc()
		}
	}
}
