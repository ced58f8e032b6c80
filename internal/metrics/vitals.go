package metrics

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/bailey-runtime/bailey/schemas/trust"
)

// askLimit bounds a scrape's one question to the bus.
const askLimit = 2 * time.Second

// vitals collects what every service says of itself.
type vitals struct{ monitor *Monitor }

func (v vitals) Describe(chan<- *prometheus.Desc) {}

func (v vitals) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), askLimit)
	defer cancel()
	var all sync.WaitGroup
	for _, name := range v.monitor.config.Services {
		all.Go(func() { v.collect(ctx, name, out) })
	}
	all.Wait()
}

func (v vitals) collect(ctx context.Context, name trust.Service, out chan<- prometheus.Metric) {
	emit := func(metric, help string, kind prometheus.ValueType, value float64) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(metric, help, nil, prometheus.Labels{"service": string(name)}), kind, value)
	}
	flag := func(metric, help string, set bool) {
		value := 0.0
		if set {
			value = 1
		}
		emit(metric, help, prometheus.GaugeValue, value)
	}
	meter := v.monitor.meter(name)
	state := meter.state()
	connected, answered := state != Starting && state != Disconnected, false
	if connected {
		lag, err := meter.lag(ctx)
		if answered = err == nil; answered {
			emit("bailey_stream_lag_messages", "Messages in the stream of runs that the service has yet to fold.", prometheus.GaugeValue, float64(lag))
		}
	}
	flag("bailey_ready", "1 if the service is connected, and has caught up or stands by.", state.ready())
	flag("bailey_standby", "1 if the service waits for another of its kind to fail.", meter != nil && meter.standby.Load())
	flag("bailey_bus_connected", "1 if the service has a connection to a NATS server.", connected)
	flag("bailey_stream_up", "1 if the stream of runs answered this scrape.", answered)
	if meter != nil {
		emit("bailey_bus_reconnects_total", "Times that the service connected again.", prometheus.CounterValue, float64(meter.env.Bus.Conn.Stats().Reconnects))
	}
}
