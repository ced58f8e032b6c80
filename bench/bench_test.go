package bench

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
)

// Each benchmark is one fixed experiment, whatever -benchtime says.

func BenchmarkWorkers(b *testing.B) {
	for _, workers := range []int{1, 10, 100} {
		b.Run(fmt.Sprint(workers), func(b *testing.B) {
			p := newPlane(b, workers)
			p.load(20, 1)
			alone, burst := p.load(50, 1), p.load(500, 500)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(burst.perSecond(), "runs/s")
			b.ReportMetric(burst.cpu.Seconds()*1000/float64(burst.runs), "cpu-ms/run")
			b.ReportMetric(alone.delayMillis(0.5), "alone-p50-ms")
			b.ReportMetric(burst.delayMillis(0.5), "burst-p50-ms")
			b.ReportMetric(burst.delayMillis(0.99), "burst-p99-ms")
			b.ReportMetric(burst.lag.Seconds()*1000, "audit-lag-max-ms")
		})
	}
}

func BenchmarkHistory(b *testing.B) {
	for _, finished := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(finished), func(b *testing.B) {
			p := newPlane(b, 1)
			p.load(finished, boxesEach)
			var server, services, effort []time.Duration
			for range 5 {
				p.stopServices()
				p.stopServer()
				server = append(server, timed(p.startServer))
				cpu := p.cpu()
				services = append(services, timed(func() { p.startServices(1) }))
				effort = append(effort, p.cpu()-cpu)
			}
			more := p.load(300, boxesEach)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(medianMillis(server), "nats-start-ms")
			b.ReportMetric(medianMillis(services), "services-start-ms")
			b.ReportMetric(medianMillis(effort), "services-start-cpu-ms")
			b.ReportMetric(float64(more.cpu.Microseconds())/float64(more.events), "cpu-us/event")
			b.ReportMetric(more.perSecond(), "runs/s")
		})
	}
}

func timed(do func()) time.Duration {
	began := time.Now()
	do()
	return time.Since(began)
}

func medianMillis(all []time.Duration) float64 {
	slices.Sort(all)
	return all[len(all)/2].Seconds() * 1000
}

func TestTheBenchmarksRunsEndWell(t *testing.T) {
	if got := newPlane(t, 2).load(3*boxesEach, 3*boxesEach); got.events < 6*got.runs {
		t.Errorf("%d runs took only %d events", got.runs, got.events)
	}
}

func TestNoShippedBinaryHasTheNoOpRung(t *testing.T) {
	linked, err := exec.Command("go", "list", "-deps", "../cmd/...").Output()
	if err != nil || !strings.Contains(string(linked), "services/perimeter\n") || strings.Contains(string(linked), "perimetertest") {
		t.Errorf("%v; the binaries link:\n%s", err, linked)
	}
}
