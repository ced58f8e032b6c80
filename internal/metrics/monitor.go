// Package metrics tells an operator how a process's services are doing, as
// Prometheus metrics and health endpoints. It learns all of it through
// service.Meter, at a cost for each message that does not grow with the runs.
//
// No label takes a value that a client can choose.
package metrics

import (
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/bailey-runtime/bailey/internal/service"
	"github.com/bailey-runtime/bailey/internal/version"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

// Config says what a process runs.
type Config struct {
	Services []trust.Service
	// Host names the host of a perimeter that has no fleet's credential. It is
	// asked only once that perimeter has started.
	Host func() host.ID
}

// Monitor watches one process. It is safe for concurrent use.
type Monitor struct {
	config   Config
	registry *prometheus.Registry

	mu     sync.Mutex
	meters map[trust.Service]*meter
}

// New returns a monitor whose services have yet to start.
func New(config Config) *Monitor {
	m := &Monitor{config: config, registry: prometheus.NewRegistry(), meters: map[trust.Service]*meter{}}
	build := prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "bailey_build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": version.String()},
	})
	build.Set(1)
	m.registry.MustRegister(build, vitals{m}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

// Meter returns the meter of one of the configured services. Call it once for each.
func (m *Monitor) Meter(env service.Env) service.Meter {
	name := env.Signer.Service()
	meter := &meter{env: env}
	switch name {
	case trust.Perimeter:
		meter.views = append(meter.views, newBoxes(env, m.config.Host))
	case m.witness():
		meter.views = append(meter.views, newEvents(env), newRuns(env))
	default:
	}
	for _, view := range meter.views {
		m.registry.MustRegister(view)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.meters[name] = meter
	return meter
}

// witness is the one service of the process that reports on the whole fleet.
// They all see the same, and a thousand workers should not each repeat it.
func (m *Monitor) witness() trust.Service {
	if at := slices.IndexFunc(m.config.Services, func(s trust.Service) bool { return s != trust.Perimeter }); at >= 0 {
		return m.config.Services[at]
	}
	return ""
}

// meter is nil for a service that has not started.
func (m *Monitor) meter(name trust.Service) *meter {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.meters[name]
}

// Health is the state of each service.
func (m *Monitor) Health() Health {
	health := Health{Ready: true, Services: map[trust.Service]State{}}
	for _, name := range m.config.Services {
		state := m.meter(name).state()
		health.Services[name], health.Ready = state, health.Ready && state.ready()
	}
	return health
}
