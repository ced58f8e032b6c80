package e2e

import (
	"bytes"
	"flag"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

// sealedVariable tells a copy of the test binary that it is the one inside the namespace.
const sealedVariable = "BAILEY_TEST_SEALED"

// nameServer is where a sealed test's /etc/resolv.conf points.
var nameServer = netip.MustParseAddr("127.0.0.53")

// sealed runs a top-level test or benchmark in a copy of the test binary whose
// network is one loopback. So nothing that the test starts has a way out, and
// its mocks can take any port.
func sealed[T testing.TB](t T, body func(T, *internet)) {
	if os.Getenv(sealedVariable) != "" {
		furnish(t)
		body(t, newInternet(t))
		return
	}
	needRoot(t)
	needProgram(t, "ip")
	args := []string{"-test.run=^$", "-test.benchtime=1x", "-test.bench=^" + t.Name() + "$"}
	test, isTest := testing.TB(t).(*testing.T)
	if isTest {
		test.Parallel()
		_, subtests, _ := strings.Cut(flag.Lookup("test.run").Value.String(), "/")
		args = []string{"-test.v", "-test.run=^" + t.Name() + "$/" + subtests, "-test.skip=" + flag.Lookup("test.skip").Value.String()}
	}
	cmd := exec.CommandContext(t.Context(), "/proc/self/exe", append(args, "-test.timeout="+(4*hang).String())...)
	cmd.Env = append(os.Environ(), sealedVariable+"=1", "BAILEY_BIN="+binDir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS}
	out, err := cmd.CombinedOutput()
	switch {
	case err != nil:
		t.Fatalf("%v:\n%s", err, out)
	case bytes.Contains(out, []byte("--- SKIP: "+t.Name()+" ")):
		t.Skipf("\n%s", out)
	case isTest && !bytes.Contains(out, []byte("--- PASS: "+t.Name()+" ")):
		t.Fatalf("it did not run:\n%s", out)
	case isTest:
		t.Logf("\n%s", out)
	default:
		// The copy has printed its figures, and this one's time means nothing.
		os.Stdout.Write(benchmarkFrame.ReplaceAll(out, nil))
		testing.TB(t).(*testing.B).ReportMetric(0, "ns/op")
	}
}

var benchmarkFrame = regexp.MustCompile(`(?m)^(goos:|goarch:|pkg:|cpu:|PASS).*\n`)

// furnish first makes sure that this is a new namespace, whose loopback is down.
func furnish(t testing.TB) {
	links, err := net.Interfaces()
	must(t, err)
	for _, link := range links {
		if link.Flags&net.FlagUp != 0 {
			t.Fatalf("%s is set, but %s is up: this is no new network namespace", sealedVariable, link.Name)
		}
	}
	must(t, exec.Command("ip", "link", "set", "lo", "up").Run())
	// A box has a 127/8 of its own, so the mocks take a range that is kept for examples.
	must(t, exec.Command("ip", "address", "add", "198.51.100.0/24", "dev", "lo").Run())
	// These keep look-ups from a resolver of the host's, which a Unix socket would still reach.
	dir := t.TempDir()
	for name, text := range map[string]string{
		"resolv.conf":   "nameserver " + nameServer.String() + "\n",
		"nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
	} {
		must(t, os.WriteFile(dir+"/"+name, []byte(text), 0o644))
		must(t, syscall.Mount(dir+"/"+name, "/etc/"+name, "", syscall.MS_BIND, ""))
	}
}
