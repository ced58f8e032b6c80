package conformance

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/gateway"
)

// restoredFrom names the snapshot's memory that the test's one machine has mapped, or is empty.
func (r *rig) restoredFrom() string {
	maps, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", r.monitor()))
	r.must(err)
	for line := range strings.Lines(string(maps)) {
		if fields := strings.Fields(line); strings.HasSuffix(line, "/memory\n") && strings.HasSuffix(fields[1], "p") {
			return fields[3] + " " + fields[4]
		}
	}
	return ""
}

func TestRestoredMachinesHaveTheTimeAndTheirOwnRandomness(t *testing.T) {
	only(t, manifest.RungFirecracker)
	if !isolated(t, "-test.v", "-test.run=^"+t.Name()+"$") {
		return
	}
	r := newRig(t, manifest.RungFirecracker)
	var snapshots []string
	// restore runs a script, and then compares the clocks.
	restore := func(spec box.Spec, ports box.Ports) (said []string) {
		input, ask := io.Pipe()
		ports.Stdin, spec.Argv[2] = input, spec.Argv[2]+`; exec "$subject" now`
		b := r.start(spec, ports).await("ready")
		snapshots = append(snapshots, r.restoredFrom())
		before := time.Now()
		fmt.Fprintln(ask)
		printed, clock, _ := strings.Cut(b.await(" ns").stdout.String(), "ready")
		after := time.Now()
		var nanoseconds int64
		_, err := fmt.Sscan(clock, &nanoseconds)
		r.must(err)
		inside := time.Unix(0, nanoseconds)
		t.Logf("the clock is between %s and %s ahead", inside.Sub(after), inside.Sub(before))
		if inside.Before(before.Add(-time.Second)) || inside.After(after.Add(time.Second)) {
			t.Error("that is more than a second")
		}
		r.must(b.Destroy())
		return strings.Fields(printed)
	}

	const draw = `head -c 16 /dev/urandom | sha256sum | cut -c-32; cat /proc/sys/kernel/random/boot_id; stat -f -c %i .; grep -F '[stack]' /proc/self/maps | cut -d- -f1`
	first, second := restore(r.shell(draw), box.Ports{}), restore(r.shell(draw), box.Ports{})
	for i, what := range []string{"random bytes", "boot id", "disk id", "stack address"} {
		if len(first) != 4 || len(second) != 4 || first[i] == second[i] {
			t.Fatalf("the %s should differ: %q, %q", what, first, second)
		}
	}

	// The gateway does not inspect this host, so it is the machine that judges the dates.
	upstream, err := gateway.NewUpstream(httpproxy.Config{}, "")
	r.must(err)
	o := newGateway(r, `{grant: {network: Allowlist}, egress: ["plain.test:7001", "plain.test:7002"], hosts: ["plain.test:127.0.0.1"]}`, upstream)
	spec := r.shell(`"$subject" fetch plain.test:7001 /; "$subject" fetch plain.test:7002 /`)
	spec.Grant.Network = grant.NetworkAllowlist
	spec.Trust = slices.Concat(r.serveTLS("7001", time.Now()), r.serveTLS("7002", time.Now().Add(time.Hour)))
	if said := restore(spec, box.Ports{Network: o.Serve}); !slices.Equal(said, []string{"fetched", "untrusted"}) {
		t.Errorf("of a new certificate and one that is not yet valid, it said %q", said)
	}
	if snapshots[0] == "" || len(slices.Compact(snapshots)) != 1 {
		t.Errorf("the machines were not of one snapshot: %q", snapshots)
	}
}

// serveTLS returns the certificate of a mock of plain.test, which is valid from a time on.
func (r *rig) serveTLS(port string, from time.Time) []byte {
	public, private, err := ed25519.GenerateKey(nil)
	r.must(err)
	template := &x509.Certificate{DNSNames: []string{"plain.test"}, NotBefore: from, NotAfter: from.Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	r.must(err)
	server := &httptest.Server{
		Listener: r.listen(port), TLS: &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}}},
		Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "fetched") })},
	}
	server.StartTLS()
	r.Cleanup(server.Close)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
}

// BenchmarkRestore times `true` on Firecracker: booted, restored, and restored ahead as a spare is.
func BenchmarkRestore(b *testing.B) {
	if !slices.Contains(chosen(b), manifest.RungFirecracker) {
		b.Skip("this run does not cover firecracker")
	}
	r := newRig(b, manifest.RungFirecracker)
	r.config.NoSnapshots = true
	restoring, booting := r.Rung.(box.Poolable), made(r.name, r.config).(box.Poolable)
	spec := r.located(r.command("true"))
	run := func(rung box.Poolable) (whole, afterBoot time.Duration) {
		blank, _, _ := rung.Blank(spec)
		began := time.Now()
		spare, err := rung.Boot(b.Context(), blank)
		r.must(err)
		given := time.Now()
		started, err := spare.Start(b.Context(), spec, box.Ports{})
		r.must(err)
		defer func() { r.must(started.Destroy()) }()
		(&running{Box: started, rig: r}).ends(box.Exited, 0).save()
		return time.Since(began), time.Since(given)
	}
	run(restoring)
	took := map[string][]time.Duration{}
	for b.Loop() {
		booted, _ := run(booting)
		restored, spare := run(restoring)
		for way, one := range map[string]time.Duration{"boot": booted, "restore": restored, "spare": spare} {
			took[way] = append(took[way], one)
		}
	}
	b.ReportMetric(0, "ns/op")
	for way, all := range took {
		slices.Sort(all)
		b.ReportMetric(all[len(all)/2].Seconds()*1000, "ms/"+way)
	}
}
