package conformance

import (
	"fmt"
	"net"
	"os/exec"
	"testing"
	"time"

	"github.com/bailey-runtime/bailey/internal/testneed"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/gateway"
)

// BenchmarkBulk moves a gigabyte between socat and a mock: from a box, through
// the gateway, and from the host, through a relay that is socat with its defaults.
func BenchmarkBulk(b *testing.B) {
	if !isolated(b, "-test.run=^$", "-test.bench=^BenchmarkBulk$", "-test.benchtime=5x") {
		return
	}
	const size, chunk = 1 << 30, 128 << 10
	socat := testneed.Program(b, "socat")
	r := newRig(b, manifest.RungNamespace)
	o := newGateway(r, outsideManifest, gateway.Upstream{})
	took := make(chan time.Duration, 1)
	timed := func(port string, transfer func(conn net.Conn, buffer []byte) (int, error)) {
		r.serve(port, func(conn net.Conn) {
			began, buffer := time.Now(), make([]byte, chunk)
			for moved := 0; moved < size; {
				n, err := transfer(conn, buffer)
				if moved += n; err != nil {
					b.Error(err)
					break
				}
			}
			took <- time.Since(began)
		})
	}
	timed("7001", net.Conn.Write)
	timed("7002", net.Conn.Read)
	for port, direction := range map[string]string{"7001": "download", "7002": "upload"} {
		client := func(server string) []string {
			if direction == "download" {
				return []string{socat, "-u", fmt.Sprint("-b", chunk), "TCP:" + server, "/dev/null"}
			}
			// It stays until the mock has everything.
			return []string{socat, "-t60", fmt.Sprint("-b", chunk), fmt.Sprint("/dev/zero,readbytes=", size), "TCP:" + server}
		}
		b.Run(direction, func(b *testing.B) {
			var boxed, relayed time.Duration
			for b.Loop() {
				o.connect(r, r.command(client("plain.test:"+port)...), nil).ends(box.Exited, 0)
				boxed += <-took
				relay, argv := exec.Command(socat, "TCP-LISTEN:7005,reuseaddr", "TCP:127.0.0.1:"+port), client("127.0.0.1:7005,retry=100,interval=0.01")
				r.must(relay.Start())
				r.must(exec.Command(argv[0], argv[1:]...).Run())
				r.must(relay.Wait())
				relayed += <-took
			}
			b.ReportMetric(float64(b.N)*size/1e6/boxed.Seconds(), "box-MB/s")
			b.ReportMetric(float64(b.N)*size/1e6/relayed.Seconds(), "relay-MB/s")
			b.ReportMetric(relayed.Seconds()/boxed.Seconds(), "ratio")
		})
	}
}

// BenchmarkNetworkedStart is the whole life of a box that runs `true`, with and without a network and its bundle.
func BenchmarkNetworkedStart(b *testing.B) {
	r := newRig(b, manifest.RungNamespace)
	o := newGateway(r, outsideManifest, gateway.Upstream{})
	networked := r.command("true")
	networked.Grant.Network, networked.Trust = grant.NetworkAllowlist, o.Trust()
	for name, spec := range map[string]box.Spec{"without": r.command("true"), "with": networked} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				started, err := r.Start(b.Context(), spec, box.Ports{Network: o.Serve})
				r.must(err)
				r.must((&running{Box: started, rig: r}).ends(box.Exited, 0).Destroy())
			}
		})
	}
}
