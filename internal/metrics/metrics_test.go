package metrics_test

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/bustest"
	"github.com/bailey-runtime/bailey/internal/metrics"
	"github.com/bailey-runtime/bailey/internal/runtest"
	"github.com/bailey-runtime/bailey/internal/service"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

// process has real loops that decide nothing: the test writes every event.
type process struct {
	*testing.T
	*metrics.Monitor
	address string
	loops   []*service.Loop
}

func listen(t *testing.T, services ...trust.Service) *process {
	m := metrics.New(metrics.Config{Services: services, Host: func() host.ID { return runtest.Holder.Host }})
	at, stop, err := m.Listen("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(stop)
	return &process{T: t, Monitor: m, address: at.String()}
}

func (p *process) start(b *bus.Bus, name trust.Service, record service.Recorder) *process {
	env := bustest.Env(b, name)
	env.Meter = p.Meter(env)
	loop := service.NewLoop(env)
	loop.Record = record
	done := make(chan error)
	go func() { done <- loop.Run(p.Context()) }()
	p.Cleanup(func() { <-done })
	p.loops = append(p.loops, loop)
	return p
}

func (p *process) settle() *process {
	for _, loop := range p.loops {
		if err := loop.Sync(p.Context()); err != nil {
			p.Fatal(err)
		}
	}
	return p
}

func (p *process) scrape() map[string]float64 {
	response, err := http.Get("http://" + p.address + "/metrics")
	if err != nil {
		p.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		p.Fatalf("%s: %s", response.Status, body)
	}
	series := map[string]float64{}
	for line := range strings.Lines(string(body)) {
		if at := strings.LastIndex(line, " "); strings.HasPrefix(line, "bailey_") {
			series[line[:at]], _ = strconv.ParseFloat(strings.TrimSpace(line[at:]), 64)
		}
	}
	return series
}

func (p *process) want(want map[string]float64) {
	p.Helper()
	got := p.scrape()
	for name, value := range want {
		if found, ok := got[name]; !ok || found != value {
			p.Errorf("%s is %v (present: %v), want %v", name, found, ok, value)
		}
	}
}

func (p *process) is(state metrics.State, ready bool) {
	p.Helper()
	health, err := metrics.Ask(p.Context(), p.address, metrics.Live)
	if err != nil || health.Services[trust.Auditor] != state {
		p.Errorf("liveness gave %v, %v; want %s", health, err, state)
	}
	if _, err := metrics.Ask(p.Context(), p.address, metrics.Ready); (err == nil) != ready {
		p.Errorf("while %s, readiness gave %v", state, err)
	}
}

// drive requests a run, and takes it to a phase.
func drive(t *testing.T, b *bus.Bus, key event.Key, phase fold.Phase) fold.Run {
	request := runtest.Request(manifest.Default())
	msg := bustest.Message(t, key, request)
	bustest.Publish(t, b, msg)
	run, err := fold.Run{Key: key}.Apply(bus.Message{Data: msg.Data}.Folding(event.Event{Data: request}))
	if err != nil {
		t.Fatal(err)
	}
	for run.Phase != phase {
		bustest.Publish(t, b, bustest.Message(t, key, runtest.Next(run)))
		run = runtest.Then(t, run, runtest.Next(run))
	}
	return run
}

func local(id event.RunID) event.Key { return event.Key{Tenant: event.LocalTenant, Run: id} }

func TestWhatHappensIsCountedOnceAndAReplayIsNot(t *testing.T) {
	b := bustest.Start(t)
	p := listen(t, trust.Checker, trust.Perimeter, trust.Supervisor)
	p.start(b, trust.Checker, nil).start(b, trust.Perimeter, nil).start(b, trust.Supervisor, nil).settle()
	done := drive(t, b, local("done"), fold.Ended)
	drive(t, b, local("running"), fold.Running)
	waiting := drive(t, b, local("waiting"), fold.Admitted)
	bustest.Publish(t, b, bustest.Message(t, waiting.Key, event.RunQueued{Attempt: 1, Reason: event.WaitQuota}))
	bustest.Publish(t, b, &nats.Msg{Subject: event.LocalTenant.Mark().RequestSubject()})
	died, lost := drive(t, b, local("died"), fold.Running), drive(t, b, local("lost"), fold.Running)
	bustest.Publish(t, b, bustest.Message(t, died.Key, event.BoxDied{Box: died.Box(), Problem: runtest.Why}))
	for range 2 {
		bustest.Publish(t, b, bustest.Message(t, lost.Key, event.BoxLost{Box: lost.Box(), Problem: runtest.Why}))
	}
	bustest.Publish(t, b, bustest.Message(t, done.Key, event.BoxDied{Box: done.Box(), Problem: runtest.Why}))
	bustest.Publish(t, b, &nats.Msg{Subject: "bailey.request.local.junk", Data: []byte("junk")})
	now := map[string]float64{
		`bailey_runs_open{phase="running",tenant="local"}`: 1, `bailey_runs_queued{reason="at_quota",tenant="local"}`: 1,
		`bailey_runs_open{phase="down",tenant="local"}`: 2, `bailey_runs_open{phase="ending",tenant="local"}`: 0,
		`bailey_boxes{host="host-a",rung="namespace"}`: 1, `bailey_stream_lag_messages{service="checker"}`: 0,
	}
	p.settle().want(now)
	p.want(map[string]float64{
		`bailey_events_total{type="bailey.run.requested.v1",verdict="accepted"}`:    5,
		`bailey_events_total{type="bailey.box.lost.v1",verdict="void"}`:             1,
		`bailey_events_total{type="none",verdict="rejected"}`:                       1,
		`bailey_runs_ended_total{outcome="GoalMet",refused="false",tenant="local"}`: 1,
		`bailey_queue_delay_seconds_count{tenant="local"}`:                          4,
		`bailey_box_deaths_total{kind="died"}`:                                      1,
		`bailey_box_deaths_total{kind="lost"}`:                                      1,
		`bailey_box_deaths_total{kind="planned"}`:                                   0,
		`bailey_events_late_total`:                                                  1,
		`bailey_messages_ignored_total`:                                             2,
	})
	if age := p.scrape()[`bailey_queue_oldest_seconds{tenant="local"}`]; age <= 0 {
		t.Errorf("the waiting run is %v s old", age)
	}
	documented(t, p.scrape())

	again := listen(t, trust.Checker, trust.Perimeter).start(b, trust.Checker, nil).start(b, trust.Perimeter, nil).settle()
	again.want(now)
	for name, value := range again.scrape() {
		if strings.Contains(name, "_total") && value != 0 || strings.Contains(name, "delay") {
			t.Errorf("after a restart %s is %v", name, value)
		}
	}
}

// documented holds the manual and the alert rules to the metrics that exist.
func documented(t *testing.T, series map[string]float64) {
	name, histogram := regexp.MustCompile(`\bbailey_[a-z_]+`), regexp.MustCompile(`_(bucket|sum|count)$`)
	names := func(text string) map[string]bool {
		found := map[string]bool{}
		for _, n := range name.FindAllString(text, -1) {
			found[histogram.ReplaceAllString(n, "")] = true
		}
		return found
	}
	read := func(path string) map[string]bool {
		text, err := os.ReadFile("../../" + path)
		if err != nil {
			t.Fatal(err)
		}
		return names(string(text))
	}
	exported := names(fmt.Sprint(series))
	if manual := read("docs/monitoring.md"); !maps.Equal(manual, exported) {
		t.Errorf("the manual has %v, and the process %v", manual, exported)
	}
	for used := range read("deploy/prometheus/alerts.yml") {
		if !exported[used] {
			t.Errorf("an alert uses %s, which does not exist", used)
		}
	}
}

func TestAClientCannotMakeASeries(t *testing.T) {
	b := bustest.Start(t)
	p := listen(t, trust.Checker).start(b, trust.Checker, nil).settle()
	spam := func(i int) int {
		tenant := event.Tenant(fmt.Sprint("stranger", i))
		drive(t, b, event.Key{Tenant: tenant, Run: "a"}, fold.Ended)
		drive(t, b, event.Key{Tenant: tenant, Run: "b"}, fold.Requested)
		body := fmt.Sprintf(`{"specversion":"1.0","id":"x","source":"x","type":"junk%d"}`, i)
		bustest.Publish(t, b, &nats.Msg{Subject: fmt.Sprintf("bailey.event.J%d.\xff.x", i), Data: []byte(body)})
		bustest.Publish(t, b, &nats.Msg{Subject: "bailey.request.local.x", Data: []byte(body)})
		return len(p.settle().scrape())
	}
	if first, second := spam(1), spam(2); first != second {
		t.Errorf("%d series became %d", first, second)
	}
	p.want(map[string]float64{`bailey_runs_open{phase="requested",tenant="_other"}`: 2})
}

func TestReadinessFollowsTheServiceAndLivenessDoesNot(t *testing.T) {
	b := bustest.Start(t)
	drive(t, b, local("r"), fold.Placed)
	p := listen(t, trust.Auditor)
	p.is(metrics.Starting, false)

	release := make(chan struct{})
	p.start(b, trust.Auditor, func(ctx context.Context, _ service.Folded) error {
		select {
		case <-release:
		case <-ctx.Done():
		}
		return nil
	})
	p.is(metrics.CatchingUp, false)
	p.want(map[string]float64{`bailey_stream_lag_messages{service="auditor"}`: 3, `bailey_ready{service="auditor"}`: 0})
	close(release)
	p.settle().is(metrics.Active, true)

	standby := listen(t, trust.Auditor)
	standby.Meter(bustest.Env(b, trust.Auditor)).Standby(true)
	standby.is(metrics.Standby, true)
	standby.want(map[string]float64{`bailey_standby{service="auditor"}`: 1, `bailey_stream_lag_messages{service="auditor"}`: 0})

	b.Close()
	standby.is(metrics.Disconnected, false)
	standby.want(map[string]float64{`bailey_bus_connected{service="auditor"}`: 0, `bailey_stream_up{service="auditor"}`: 0})
}

// BenchmarkFolded is the cost of one message, beside 10,000 open runs.
func BenchmarkFolded(b *testing.B) {
	meter := metrics.New(metrics.Config{Services: []trust.Service{trust.Checker}}).Meter(bustest.Env(nil, trust.Checker))
	open := make([]*fold.Run, 10_000)
	for i := range open {
		open[i] = &fold.Run{Key: local(event.NewRunID()), Phase: fold.Queued, RequestedAt: time.Now()}
	}
	meter.Decided(open)
	f := service.Folded{Key: open[0].Key, Verdict: event.Accepted, InChain: true, Event: event.RunQueued{}, Run: open[0]}
	for b.Loop() {
		meter.Folded(f)
		meter.Decided(open)
	}
}
