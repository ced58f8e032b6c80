package gateway

import (
	"bytes"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/net/http/httpproxy"

	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

func TestAConnectionIsRecordedWithItsBytes(t *testing.T) {
	r := newRig(t, true, hello).open(twoHosts)
	const request = "GET / HTTP/1.0\r\n\r\n"
	conn := r.connect("a.test")
	got := r.raw(conn, request)
	conn.Close()
	charged := r.charge(1)
	want := event.Result{BytesSent: uint64(len(request)), BytesReceived: uint64(len(got))}
	if !strings.HasSuffix(got, "hello") || charged.Result != want || charged.Cost != oneCall {
		t.Errorf("got %q and %+v", got, charged)
	}
	if e := r.allowed[0].Effect; e.Kind != event.EffectConnect || e.Host != "a.test" || e.Port != r.port {
		t.Errorf("recorded %+v", e)
	}
	if _, err := r.dial(t.Context(), "tcp", r.fill("c.test:PORT")); !errors.Is(err, errRefused) {
		t.Errorf("a name that is only mapped: %v", err)
	}
	if hint := r.denial(ReasonNotAllowed).Problem.Hint; hint != r.fill("add --allow c.test:PORT") {
		t.Errorf("the hint is %q", hint)
	}
	r.sawRequests(1)
}

func TestTheNameInAHelloMustBeTheCheckedOne(t *testing.T) {
	r := newRig(t, false, hello)
	r.bind("KEY", realKey, "b.test:PORT")
	r.open(strings.Replace(twoHosts, `egress: [`, `egress: ["127.0.0.1:PORT", `, 1))
	for _, c := range []struct {
		host, serverName string
		passes           bool
	}{
		{"a.test", "a.test", true}, {"a.test", "A.TEST", true}, {"a.test", "c.test", false}, {"a.test", "b.test", false},
		{"b.test", "b.test", true}, {"b.test", "a.test", false},
		{"127.0.0.1", "c.test", true}, {"127.0.0.1", "b.test", false},
	} {
		if err := tls.Client(r.connect(c.host), r.tls(c.serverName)).Handshake(); (err == nil) != c.passes {
			t.Errorf("asking %s for %s: %v", c.host, c.serverName, err)
		}
		if !c.passes {
			r.denial(ReasonWrongName)
		}
	}
}

// shredder sends a hello after a warning, one byte to a record.
type shredder struct{ net.Conn }

func (s shredder) Write(p []byte) (int, error) {
	records := []byte{21, 3, 1, 0, 2, 1, 90}
	for _, b := range p[5:] {
		records = append(records, 22, 3, 1, 0, 1, b)
	}
	_, err := s.Conn.Write(records)
	return len(p), err
}

func TestAHelloCannotBeHidden(t *testing.T) {
	r := newRig(t, false, hello).open(twoHosts)
	_ = tls.Client(shredder{r.connect("a.test")}, r.tls("c.test")).Handshake()
	if why := r.denial(ReasonWrongName).Problem.Message; !strings.Contains(why, "c.test") {
		t.Error(why)
	}
	r.raw(r.connect("a.test"), "\x16\x03\x01\x00\x04\x07\x00\x00\x00")
	r.denial(ReasonWrongName)
	if sent := r.charge(1).Result.BytesSent + r.charge(2).Result.BytesSent; sent != 0 {
		t.Errorf("%d bytes reached the server", sent)
	}
}

func TestTheGuardOnAddresses(t *testing.T) {
	own := []netip.Addr{netip.MustParseAddr("93.184.216.1")}
	listed := []egress.Entry{egress.MustParse("10.1.0.0/16"), egress.MustParse("192.168.0.1:22")}
	for text, passes := range map[string]bool{
		"93.184.216.2": true, "2600::1": true, "10.1.2.3": true, "::ffff:10.1.2.3": true,
		"93.184.216.1": false, "::ffff:93.184.216.1": false, "127.0.0.1": false, "::1": false, "0.0.0.0": false, "169.254.0.7": false,
		"10.2.0.1": false, "192.168.0.1": false, "fe80::1%eth0": false, "fd00::1": false, "64:ff9b::a00:1": false, "100.64.0.1": false,
	} {
		if no := guard(listed, own, egress.Destination{Name: "a.test", Port: 443}, netip.MustParseAddr(text)); (no == nil) != passes {
			t.Errorf("%s: %v", text, no)
		}
	}
}

func TestANameThatLeadsToTheHostNeedsItsAddressListed(t *testing.T) {
	r := newRig(t, true, hello).open("grant: {network: Allowlist}\negress: ['localhost:PORT']")
	if got := r.do("GET", "http://localhost:PORT/", ""); !errors.Is(got.err, errRefused) {
		t.Errorf("got %+v", got)
	}
	r.denial(ReasonPrivateAddress)
	r.open("grant: {network: Allowlist}\negress: ['localhost:PORT']\nhttp: [{host: 'localhost:PORT'}]")
	r.wants(r.do("GET", "http://localhost:PORT/", ""), 403, "private_address")
	for range 20 {
		r.do("GET", "http://localhost:PORT/", "")
	}
	if r.charge(2); len(r.allowed) != 2 {
		t.Errorf("%d retries were chained as allowed", len(r.allowed)-2)
	}
	r.sawRequests(0)
	r.open("grant: {network: Allowlist}\negress: ['localhost:PORT', '127.0.0.1:PORT']")
	r.wants(r.do("GET", "http://localhost:PORT/", ""), 200, "hello")
}

func TestNothingHappensWithoutAReceipt(t *testing.T) {
	r := newRig(t, false, hello).open(twoHosts + "http: [{host: 'b.test:PORT', price: 1}]")
	r.receipts.Lock()
	answers := make(chan answer)
	for _, url := range []string{"https://a.test:PORT/", "https://b.test:PORT/"} {
		go func() { answers <- r.do("GET", url, "") }()
	}
	eventually(t, "both have asked", r.holds(func() bool { return len(r.allowed) == 2 }))
	r.void.Store(true)
	r.receipts.Unlock()
	for range 2 {
		if got := <-answers; got.status == 200 {
			t.Error("a void decision was carried out")
		}
	}
	r.sawRequests(0)
	if r.charge(2); r.used != (event.Usage{}) {
		t.Errorf("they cost %+v", r.used)
	}
}

func TestAFloodOfDenialsIsCountedAndCapped(t *testing.T) {
	r := newRig(t, true, hello).open(twoHosts + "expected_denials: [{host: '*.noise.test'}]")
	const flood = 10_000
	for i := range flood {
		if r.Lookup(t.Context(), fmt.Sprintf("n%d.noise.test", i%2*i)) {
			t.Fatal("a name was resolved")
		}
	}
	r.Dropped()
	shut(r.Gateway)
	var expected, others, repeats uint64
	for _, denied := range r.denied {
		if denied.Effect.Host == "n0.noise.test" {
			repeats += max(denied.Count, 1)
		}
		if denied.Expected && denied.Problem.Hint == "" {
			expected += max(denied.Count, 1)
		} else {
			others += denied.Count
		}
	}
	if expected != flood || others != 1 || repeats != flood/2 || len(r.denied) > maxDenials+10 {
		t.Errorf("%d entries stand for %d expected denials, %d of them alike, and %d others", len(r.denied), expected, repeats, others)
	}
}

func TestAHintNeverQuotesWhatIsNoName(t *testing.T) {
	r := newRig(t, true, hello).open(twoHosts)
	r.Lookup(t.Context(), "$(id)\x1b[2J.test")
	if why := r.denial(ReasonNotAllowed).Problem; why.Hint != "" || strings.Contains(why.Message, "\x1b") {
		t.Errorf("%+v", why)
	}
}

func TestTheOperatorsProxyCarriesEverything(t *testing.T) {
	r := newRig(t, false, hello)
	seen := make(chan string, 8)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		seen <- request.Method + " " + request.RequestURI
		if request.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte("me:pw")) {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		if request.Method != http.MethodConnect {
			fmt.Fprint(w, "plain")
			return
		}
		server, err := net.Dial("tcp", r.fill("127.0.0.1:PORT"))
		if err != nil {
			return
		}
		defer server.Close()
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(conn, server) }()
		_, _ = io.Copy(server, conn)
	}))
	defer proxy.CloseClientConnections()
	t.Cleanup(proxy.Close)
	url := strings.Replace(proxy.URL, "//", "//me:pw@", 1)
	r.useProxies(httpproxy.Config{HTTPSProxy: url, HTTPProxy: url})
	r.open("grant: {network: Allowlist}\negress: [a.test, b.test]\nhttp: [{host: b.test}]")
	for _, c := range [][3]string{
		{"https://a.test/", "hello", "CONNECT a.test:443"},
		{"https://b.test/", "hello", "CONNECT b.test:443"},
		{"http://a.test/x%2fy?z", "plain", "GET http://a.test:80/x%2fy?z"},
	} {
		r.wants(r.do("GET", c[0], ""), 200, c[1])
		if got := <-seen; got != c[2] {
			t.Errorf("the proxy saw %q, not %q", got, c[2])
		}
	}
}

func TestBadUpstreamSettingsAreRefusedWithoutTheirSecrets(t *testing.T) {
	if _, err := NewUpstream(httpproxy.Config{HTTPSProxy: "ftp://me:hunter2@proxy.test"}, ""); !problem.Is(err, "bad_proxy") || strings.Contains(err.Error(), "hunter2") {
		t.Error(err)
	}
	path := filepath.Join(t.TempDir(), "cas.pem")
	const key = "-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\n"
	must(t, os.WriteFile(path, []byte(key), 0o600))
	for _, path := range []string{path, path + ".missing", "/dev/zero"} {
		if _, err := NewUpstream(httpproxy.Config{}, path); !problem.Is(err, "bad_extra_cas") {
			t.Errorf("%s: %v", path, err)
		}
	}
	cert := newRig(t, true, hello).outside.pem()
	must(t, os.WriteFile(path, []byte("\ufeff"+strings.ReplaceAll(string(cert)+key, "\n", "\r\n")), 0o600))
	if upstream, err := NewUpstream(httpproxy.Config{}, path); err != nil || !bytes.Equal(upstream.ExtraCAs, cert) {
		t.Errorf("boxes would be shown %q, %v", upstream.ExtraCAs, err)
	}
}
