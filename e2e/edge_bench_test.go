package e2e

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bailey-runtime/bailey/e2e/internal/mock"
)

const (
	// requestTarget is the most added time, as a multiple of a synced publish and the mock's own time.
	requestTarget = 10
	// growthTarget is the most MiB that a download of 1 GiB may take beyond one of 64 MiB.
	growthTarget = 32
)

// download serves as many MiB as the path says.
var download = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	count, _ := strconv.Atoi(r.URL.Path[1:])
	w.Header().Set("Content-Length", strconv.Itoa(count<<20))
	block := []byte(strings.Repeat("0123456789abcdef", 1<<16))
	for range count {
		if _, err := w.Write(block); err != nil {
			return
		}
	}
})

// figures reads what curl's --write-out printed.
func (r result) figures() (all []float64) {
	r.t.Helper()
	for line := range strings.Lines(r.exits(0).stdout) {
		all = append(all, parse[float64](r.t, line))
	}
	return all
}

func median(samples []float64) float64 { return quantile(samples, 0.5) }

func BenchmarkBulkTransfer(b *testing.B) {
	sealed(b, func(b *testing.B, n *internet) {
		needProgram(b, "socat")
		w, site := newWorld(b), n.site(b, download)
		const relay = "127.0.0.1:8080"
		b.Cleanup(w.spawn(w.command("socat", "TCP4-LISTEN:8080,fork,reuseaddr", "TCP4:"+site.Addr.String()+":80")).kill)
		eventually(b, "socat listens", func() bool {
			conn, err := net.Dial("tcp", relay)
			return err == nil && conn.Close() == nil
		})
		const fetch = `curl -fsS -o /dev/null -w '%{speed_download}' http://`
		const socat, gateway = "1 GiB through a socat relay", "1 GiB through the gateway"
		speeds := samples{}
		for b.Loop() {
			for range 5 {
				speeds[socat] = append(speeds[socat], w.sh(fetch + relay + "/1024").figures()[0]/1e6)
				speeds[gateway] = append(speeds[gateway], w.box(fetch+"bulk.test/1024", "--rung=namespace", "--allow=bulk.test", mapped("bulk.test", site)).figures()[0]/1e6)
			}
		}
		speeds.report(b, "MB/s", figure{What: socat}, figure{What: gateway, Against: socat, AtLeast: 0.7})
	})
}

// syncedPublisher times publishes to a server that keeps its store beside the daemon's.
func syncedPublisher(w *world) func() float64 {
	bus, err := server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: w.dir + "/baseline", SyncAlways: true, NoSigs: true,
	})
	must(w.t, err)
	bus.Start()
	w.t.Cleanup(func() { bus.Shutdown(); bus.WaitForShutdown() })
	eventually(w.t, "the NATS server is up", func() bool { return bus.ReadyForConnections(time.Second) })
	p := connect(w.t, bus.ClientURL())
	_, err = p.js.CreateStream(context.Background(), jetstream.StreamConfig{Name: "baseline"})
	must(w.t, err)
	return func() float64 {
		start := time.Now()
		p.publish("baseline", strings.Repeat("x", 700), nil)
		return time.Since(start).Seconds()
	}
}

// BenchmarkInspectedRequest times model calls, one after another on one connection, with a key swapped and a cap.
func BenchmarkInspectedRequest(b *testing.B) {
	sealed(b, func(b *testing.B, n *internet) {
		a := n.account(newWorld(b), func(mock.Call) mock.Reply { return mock.Reply{Text: "words"} })
		publish := syncedPublisher(a.world)
		const calls = `curl -fsS -o /dev/null -w '%{time_total}\n' -H "x-api-key: $ANTHROPIC_API_KEY" 'https://api.anthropic.com/v1/messages?n=[1-100]' \
			--json '{"model": "claude-haiku-4-5", "max_tokens": 100, "messages": [{"role": "user", "content": "Hello."}]}'`
		var published, direct, boxed []float64
		for b.Loop() {
			for range 5 {
				for range 100 {
					published = append(published, publish())
				}
				direct = append(direct, a.sh(fmt.Sprintf("%s --cacert %s --resolve %s:443:%s", calls, n.caFile, anthropicHost, a.site.Addr)).figures()...)
				boxed = append(boxed, a.box(calls, a.flags("5")...).figures()...)
			}
		}
		added := median(boxed) - median(direct)
		ratio := added / (median(published) + median(direct))
		fmt.Printf("\nmedian of 500: a synced publish takes %.2f ms and the mock %.2f ms; Bailey adds %.2f ms: %.1fx, target %dx\n",
			median(published)*1000, median(direct)*1000, added*1000, ratio, requestTarget)
		b.ReportMetric(ratio, "added/baseline")
		b.ReportMetric(0, "ns/op")
		if ratio > requestTarget {
			b.Error("an inspected request misses its target")
		}
	})
}

func BenchmarkDownloadMemory(b *testing.B) {
	sealed(b, func(b *testing.B, n *internet) {
		site := n.site(b, download)
		for b.Loop() {
			for _, kind := range []string{"plain", "inspected"} {
				w := newWorld(b, n.trust())
				w.secret("TOKEN", madeUpKey(), "inspected.test")
				peakAfter := func(mebibytes int) float64 {
					w.box(fmt.Sprintf(`curl -fsS -o /dev/null -w '%%{size_download}' -H "x-key: $TOKEN" https://%s.test/%d`, kind, mebibytes),
						"--secret=TOKEN", "--allow=*.test", mapped(kind+".test", site)).exits(0).prints(fmt.Sprint(mebibytes << 20))
					return float64(peakMemory(b, w.daemonPID())) / (1 << 20)
				}
				small, large := peakAfter(64), peakAfter(1024)
				fmt.Printf("\nthe daemon's peak, %s: %.0f MiB after 64 MiB, %.0f MiB after 1 GiB; target %d MiB more at most\n", kind, small, large, growthTarget)
				b.ReportMetric(large-small, kind+"-MiB")
				if large-small > growthTarget {
					b.Errorf("memory grows with a download that is %s", kind)
				}
			}
		}
		b.ReportMetric(0, "ns/op")
	})
}
