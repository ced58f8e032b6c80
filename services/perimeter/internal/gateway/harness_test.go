package gateway

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/bailey-runtime/bailey/internal/secrets"
	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/meter"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/netstack"
)

const realKey = "sk-made-up/0123456789+AbCdEf"

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until " + what)
		}
	}
}

// record is a Recorder whose receipts can be held back.
type record struct {
	receipts sync.RWMutex
	void     atomic.Bool

	mu      sync.Mutex
	allowed []event.EffectAllowed
	denied  []event.EffectDenied
	charged []event.BudgetCharged
	used    event.Usage
	// most is the most money that the events ever showed in use.
	most uint64
}

func (r *record) Allow(ctx context.Context, allowed event.EffectAllowed) (uint64, error) {
	r.mu.Lock()
	allowed.Number = uint64(len(r.allowed) + 1)
	r.allowed, r.used = append(r.allowed, allowed), r.used.Plus(allowed.Reserved)
	r.most = max(r.most, r.used.MoneyMillionths)
	r.mu.Unlock()
	r.receipts.RLock()
	defer r.receipts.RUnlock()
	if r.void.Load() {
		return allowed.Number, errors.New("the event is void")
	}
	return allowed.Number, ctx.Err()
}

func (r *record) Deny(_ context.Context, denied event.EffectDenied) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.denied = append(r.denied, denied)
}

func (r *record) Charge(charged event.BudgetCharged) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.charged, r.used = append(r.charged, charged), r.used.Minus(charged.Released).Plus(charged.Cost)
}

func (r *record) holds(test func() bool) func() bool {
	return func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return test()
	}
}

// rig is a gateway, with a client in place of its box and one mock on loopback.
type rig struct {
	*Gateway
	*record
	t    *testing.T
	port uint16
	// reached counts the mock's requests.
	reached atomic.Int64
	// outside is the authority of the mock's certificates.
	outside *authority
	config  Config
}

// newRig starts handler, which answers TLS under any name unless plain is set.
func newRig(t *testing.T, plain bool, handler http.HandlerFunc) *rig {
	t.Helper()
	t.Parallel()
	r := &rig{t: t, record: &record{}}
	var err error
	r.outside, err = newAuthority(event.Key{Run: "outside"}, time.Now())
	must(t, err)
	mock := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.reached.Add(1)
		handler(w, request)
	}))
	mock.Config.ErrorLog = log.New(io.Discard, "", 0)
	if plain {
		mock.Start()
	} else {
		mock.EnableHTTP2 = true
		mock.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}, GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			return r.outside.leaf(egress.Destination{Name: hello.ServerName})
		}}
		mock.StartTLS()
	}
	t.Cleanup(mock.Close)
	r.port = uint16(mock.Listener.Addr().(*net.TCPAddr).Port)
	r.useProxies(httpproxy.Config{})
	return r
}

// useProxies also cuts the gateway off from every resolver but the hosts file.
func (r *rig) useProxies(proxies httpproxy.Config) {
	path := filepath.Join(r.t.TempDir(), "extra.pem")
	must(r.t, os.WriteFile(path, r.outside.pem(), 0o600))
	upstream, err := NewUpstream(proxies, path)
	must(r.t, err)
	upstream.resolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("there is no resolver")
	}}
	r.config.Upstream = upstream
}

func (r *rig) fill(text string) string { return strings.ReplaceAll(text, "PORT", fmt.Sprint(r.port)) }

func (r *rig) bind(name manifest.SecretName, value, host string) {
	parsed, err := secrets.ParseValue([]byte(value))
	must(r.t, err)
	r.config.Secrets = append(r.config.Secrets, secrets.Secret{Name: name, Value: parsed, Hosts: []egress.Entry{egress.MustParse(r.fill(host))}})
}

const twoHosts = `
grant: {network: Allowlist}
egress: ["a.test:PORT", "b.test:PORT"]
hosts: ["a.test:127.0.0.1", "b.test:127.0.0.1", "c.test:127.0.0.1"]
`

func (r *rig) open(text string) *rig {
	r.t.Helper()
	m, err := manifest.Parse([]byte(r.fill(text)))
	must(r.t, err)
	r.config.Run, r.config.Manifest, r.config.Recorder = event.Key{Tenant: "local", Run: "r1"}, m, r.record
	r.config.Prices = meter.BuiltIn().With(m.Prices)
	g, err := New(r.config)
	must(r.t, err)
	r.Gateway = g
	r.t.Cleanup(func() { shut(g) })
	return r
}

func shut(g *Gateway) {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	g.Close(ctx)
}

type boxConn struct{ *net.TCPConn }

func (c boxConn) Abort() {
	_ = c.SetLinger(0)
	c.Close()
}

var errRefused = errors.New("connection refused")

// dial connects as a box does.
func (r *rig) dial(_ context.Context, _, address string) (net.Conn, error) {
	to, err := parseDestination(address)
	if err != nil {
		return nil, err
	}
	accepted, g := make(chan net.Conn, 1), r.Gateway
	go func() {
		defer close(accepted)
		g.Connect(g.life, to, func() (netstack.Conn, error) {
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				return nil, err
			}
			defer listener.Close()
			inside, err := net.Dial("tcp", listener.Addr().String())
			if err != nil {
				return nil, err
			}
			accepted <- inside
			conn, err := listener.Accept()
			if err != nil {
				return nil, err
			}
			return boxConn{conn.(*net.TCPConn)}, nil
		})
	}()
	if conn := <-accepted; conn != nil {
		return conn, nil
	}
	return nil, errRefused
}

func (r *rig) connect(host string) net.Conn {
	r.t.Helper()
	conn, err := r.dial(r.t.Context(), "tcp", r.fill(host+":PORT"))
	must(r.t, err)
	r.t.Cleanup(func() { conn.Close() })
	return conn
}

func (r *rig) tls(serverName string) *tls.Config {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(r.Trust())
	return &tls.Config{RootCAs: roots, ServerName: serverName}
}

func (r *rig) client(http2 bool) *http.Client {
	transport := &http.Transport{DialContext: r.dial, TLSClientConfig: r.tls(""), ForceAttemptHTTP2: http2, DisableCompression: true}
	r.t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport}
}

func (r *rig) request(method, url, body string, header ...string) *http.Request {
	r.t.Helper()
	request, err := http.NewRequest(method, r.fill(url), strings.NewReader(body))
	must(r.t, err)
	for pair := range slices.Chunk(header, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	return request
}

type answer struct {
	status       int
	proto, body  string
	header, tail http.Header
	err          error
}

func send(client *http.Client, request *http.Request) answer {
	response, err := client.Do(request)
	if err != nil {
		return answer{err: err}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return answer{response.StatusCode, response.Proto, string(body), response.Header, response.Trailer, err}
}

func (r *rig) do(method, url, body string, header ...string) answer {
	return send(r.client(false), r.request(method, url, body, header...))
}

func (r *rig) wants(got answer, status int, text string) {
	r.t.Helper()
	if got.err != nil || got.status != status || !strings.Contains(got.body, text) {
		r.t.Errorf("got %d %.300q, %v; want %d with %q", got.status, got.body, got.err, status, text)
	}
}

// raw sends bytes and returns all that comes back.
func (r *rig) raw(conn net.Conn, text string) string {
	_, _ = io.WriteString(conn, r.fill(text))
	got, _ := io.ReadAll(conn)
	return string(got)
}

func (r *rig) denial(reason problem.Reason) (found event.EffectDenied) {
	r.t.Helper()
	eventually(r.t, "a denial for "+string(reason)+" is recorded", r.holds(func() bool {
		i := slices.IndexFunc(r.denied, func(d event.EffectDenied) bool { return d.Problem.Reason == reason })
		if i >= 0 {
			found = r.denied[i]
			r.denied = slices.Delete(r.denied, i, i+1)
		}
		return i >= 0
	}))
	return found
}

// charge waits for the nth charge, from 1.
func (r *rig) charge(n int) (found event.BudgetCharged) {
	r.t.Helper()
	eventually(r.t, fmt.Sprint("charge ", n, " is recorded"), r.holds(func() bool {
		if len(r.charged) >= n {
			found = r.charged[n-1]
		}
		return len(r.charged) >= n
	}))
	return found
}

func (r *rig) sawRequests(n int64) {
	r.t.Helper()
	if got := r.reached.Load(); got != n {
		r.t.Errorf("the mock saw %d requests, not %d", got, n)
	}
}

func hello(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello") }

func placeholder(name manifest.SecretName) string { return name.Placeholder() }
