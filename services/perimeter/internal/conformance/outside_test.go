package conformance

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/rs/zerolog"
	"golang.org/x/net/http/httpproxy"
	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/testneed"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/gateway"
)

// isolatedVariable is set in a run of the suite whose network is a loopback of its own.
const isolatedVariable = "BAILEY_TEST_ISOLATED"

// isolated reports whether this run has no way out. If it has, it first runs
// the suite again, with these arguments, where there is none.
func isolated(t testing.TB, args ...string) bool {
	t.Helper()
	if os.Getenv(isolatedVariable) != "" {
		return true
	}
	cmd := again(t, args...)
	cmd.Env = append(cmd.Env, roleVariable+"=isolate")
	attr := cmd.SysProcAttr
	attr.Cloneflags, attr.Pdeathsig = unix.CLONE_NEWNET, unix.SIGKILL
	if user, group := os.Geteuid(), os.Getegid(); user != 0 {
		attr.Cloneflags, attr.AmbientCaps = attr.Cloneflags|unix.CLONE_NEWUSER, []uintptr{unix.CAP_NET_ADMIN}
		attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: user, HostID: user, Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: group, HostID: group, Size: 1}}
	}
	output, err := cmd.CombinedOutput()
	if cmd.Process == nil {
		testneed.Missing(t, fmt.Sprint("a network namespace cannot be made: ", err))
	}
	if t.Logf("%s", output); err != nil || strings.Contains(string(output), "no tests to run") {
		t.Fatal("the isolated run failed:", err)
	}
	return false
}

// isolate raises the loopback, gives up the power to, and becomes the suite.
func isolate([]string) error {
	runtime.LockOSThread()
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	request, _ := unix.NewIfreq("lo") // The name is short enough.
	request.SetUint16(unix.IFF_UP)
	if err := errors.Join(
		unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request), unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0),
		os.Unsetenv(roleVariable), os.Setenv(isolatedVariable, "1"),
	); err != nil {
		return err
	}
	return syscall.Exec(suite(), os.Args, os.Environ())
}

// The mocks' ports are free, since the network is the test's own.
const (
	echoAt      = "plain.test:7001"
	echoAtEndAt = "plain.test:7002"
	// inspectedAt has the name in httptest's certificate.
	inspectedAt = "example.com:7003"
	// unlistedPort has a server that no box may reach.
	unlistedPort = "7004"
)

const outsideManifest = `
grant: {filesystem: ReadWrite, exec: Sandboxed, network: Allowlist}
egress: ["plain.test:7001", "plain.test:7002", "example.com:7003", "*.a.test"]
hosts: ["plain.test:127.0.0.1", "example.com:127.0.0.1"]
http: ["GET example.com:7003"]
`

// outside is a real gateway, the mocks behind it, and its record.
type outside struct {
	*gateway.Gateway

	mu              sync.Mutex
	allowed, denied []string
}

func newOutside(r *rig) *outside {
	r.serve("7001", func(conn net.Conn) { _, _ = io.Copy(conn, conn) })
	r.serve("7002", func(conn net.Conn) {
		all, _ := io.ReadAll(conn)
		_, _ = conn.Write(all)
	})
	r.serve(unlistedPort, func(net.Conn) { r.Error("a port that is not allowed was reached") })
	secure := &httptest.Server{Listener: r.listen("7003"), Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, asked *http.Request) {
		// Git takes no text for a repository with nothing in it.
		if !strings.HasPrefix(asked.URL.Path, "/git/") {
			fmt.Fprintln(w, "fetched")
		}
	})}}
	secure.StartTLS()
	r.Cleanup(secure.Close)
	authority := filepath.Join(r.TempDir(), "mock.pem")
	r.must(os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}), 0o644))
	upstream, err := gateway.NewUpstream(httpproxy.Config{}, authority)
	r.must(err)
	return newGateway(r, outsideManifest, upstream)
}

func newGateway(r *rig, text string, upstream gateway.Upstream) *outside {
	declared, err := manifest.Parse([]byte(text))
	r.must(err)
	o := &outside{}
	o.Gateway, err = gateway.New(gateway.Config{Manifest: manifest.Inherit(declared, manifest.Unrestricted()), Upstream: upstream, Recorder: o, Log: zerolog.Nop()})
	r.must(err)
	r.Cleanup(func() { o.Close(r.Context()) })
	return o
}

func (r *rig) listen(port string) net.Listener {
	listener, err := net.Listen("tcp", ":"+port)
	r.must(err)
	r.Cleanup(func() { listener.Close() })
	return listener
}

func (r *rig) serve(port string, handle func(net.Conn)) {
	listener := r.listen(port)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				handle(conn)
			}()
		}
	}()
}

// connect starts a box behind the gateway.
func (o *outside) connect(r *rig, spec box.Spec, stdin io.Reader) *running {
	r.Helper()
	spec.Grant.Network, spec.Trust = grant.NetworkAllowlist, o.Trust()
	return r.start(spec, box.Ports{Network: o.Serve, Stdin: stdin})
}

func (o *outside) note(list *[]string, e event.Effect) uint64 {
	o.mu.Lock()
	defer o.mu.Unlock()
	*list = append(*list, fmt.Sprintf("%s:%s:%d%s", e.Kind, e.Host, e.Port, e.Path))
	return uint64(len(*list))
}

func (o *outside) Allow(_ context.Context, e event.EffectAllowed) (uint64, error) {
	return o.note(&o.allowed, e.Effect), nil
}

func (o *outside) Deny(_ context.Context, e event.EffectDenied) { o.note(&o.denied, e.Effect) }

func (*outside) Charge(event.BudgetCharged) {}

// recorded requires exactly these effects, in order, since it was last called.
func (o *outside) recorded(r *rig, allowed, denied string) {
	r.Helper()
	o.mu.Lock()
	defer o.mu.Unlock()
	if !slices.Equal(o.allowed, strings.Fields(allowed)) || !slices.Equal(o.denied, strings.Fields(denied)) {
		r.Errorf("allowed %s\nwant %s\ndenied %s\nwant %s", o.allowed, allowed, o.denied, denied)
	}
	o.allowed, o.denied = nil, nil
}
