package gateway

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/route"
)

const ruled = twoHosts + `
http:
  - {host: "a.test:PORT", methods: [GET], path: /pub/**}
  - {host: "a.test:PORT", methods: [GET], path: /@scope/*}
  - {host: "a.test:PORT", methods: [POST], path: /mail/**, class: irreversible-bounded}
  - {host: "a.test:PORT", path: /mail/all, class: irreversible-consequential}
  - {host: "b.test:PORT"}
`

func echoTarget(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "saw ", r.RequestURI, ".") }

func TestRulesHoldAHostToTheirRequests(t *testing.T) {
	r := newRig(t, false, echoTarget).open(ruled)
	ask := func(line string, header ...string) string {
		host := "Host: a.test:PORT"
		if len(header) > 0 && strings.HasPrefix(header[0], "Host:") {
			host, header = header[0], header[1:]
		}
		lines := append([]string{line + " HTTP/1.1", host, "Connection: close"}, header...)
		return r.raw(tls.Client(r.connect("a.test"), r.tls("a.test")), strings.Join(lines, "\r\n")+"\r\n\r\n")
	}
	allowed := []string{"GET /pub/a?x=%2F&y", "GET /@scope%2fname", "GET /pub/a%2Fb|c", "POST /mail/one"}
	for _, line := range allowed {
		if _, target, _ := strings.Cut(line, " "); !strings.Contains(ask(line), "saw "+target+".") {
			t.Errorf("%s was not forwarded unchanged: %s", line, ask(line))
		}
	}
	if e := r.allowed[0].Effect; e.Method != http.MethodGet || e.Path != "/pub/a" || r.allowed[3].Effect.Class != route.IrreversibleBounded {
		t.Errorf("recorded %+v", r.allowed)
	}
	for reason, requests := range map[string][][]string{
		"no_rule":                    {{"GET /private"}, {"DELETE /pub/a"}, {"GET //pub/a"}},
		"bad_path":                   {{"GET /pub/../private"}, {"GET /pub/%2e%2e/private"}, {"GET /pub/..%2fprivate"}, {"OPTIONS *"}},
		"irreversible_consequential": {{"POST /mail/all"}, {"POST /mail/ALL/"}},
		"wrong_name":                 {{"GET /pub/a", "Host: c.test"}, {"GET /pub/a", "Host: a.test:1"}, {"GET https://c.test/pub/a"}},
		"bad_http_request":           {{"GET /pub/a", "X-HTTP-Method-Override: DELETE"}, {"GET /pub/a", "X_Http_Method: DELETE"}, {"CONNECT a.test:PORT"}, {"get /pub/a"}},
	} {
		for _, request := range requests {
			if got := ask(request[0], request[1:]...); !strings.Contains(got, "Bailey-Reason: "+reason) {
				t.Errorf("%q got %s", request, got)
			}
		}
	}
	r.sawRequests(int64(len(allowed)))
}

func TestBothVersionsOfHTTPStreamBothWays(t *testing.T) {
	r := newRig(t, false, func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		w.Header().Set("Trailer", "Grpc-Status")
		for lines := bufio.NewScanner(request.Body); http.NewResponseController(w).Flush() == nil && lines.Scan(); {
			fmt.Fprintln(w, "data:", lines.Text())
		}
		w.Header().Set("Grpc-Status", "0")
	})
	r.bind("KEY", realKey, "b.test:PORT")
	r.open(twoHosts)
	for i, proto := range []string{"HTTP/1.1", "HTTP/2.0"} {
		body, feed := io.Pipe()
		request := r.request("POST", "https://b.test:PORT/", "")
		request.Body, request.ContentLength = body, -1
		response, err := r.client(i == 1).Do(request)
		must(t, err)
		events := bufio.NewReader(response.Body)
		// Each line is sent only once the one before has come back, so any buffering would hang.
		for _, word := range []string{"one", "two"} {
			fmt.Fprintln(feed, word)
			if line, err := events.ReadString('\n'); line != "data: "+word+"\n" {
				t.Fatalf("%s: got %q, %v", proto, line, err)
			}
		}
		feed.Close()
		_, err = io.Copy(io.Discard, events)
		response.Body.Close()
		want := event.Result{Status: 200, BytesSent: 8, BytesReceived: 20}
		if got := r.charge(i + 1).Result; err != nil || response.Proto != proto || response.Trailer.Get("Grpc-Status") != "0" || got != want {
			t.Errorf("%s, trailer %v, %v, recorded as %+v", response.Proto, response.Trailer, err, got)
		}
	}
}

func frame(text string) string {
	if len(text) < 126 {
		return string([]byte{0x81, byte(len(text))}) + text
	}
	return string([]byte{0x81, 126, byte(len(text) >> 8), byte(len(text))}) + text
}

// socket answers an upgrade, says what it was asked, and then echoes.
func socket(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Upgrade") == "" {
		fmt.Fprint(w, "no upgrade")
		return
	}
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	fmt.Fprintf(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: %s\r\n\r\n", r.Header.Get("Upgrade"))
	fmt.Fprint(conn, frame(r.Header.Get("Authorization")+"|"+r.Header.Get("Sec-Websocket-Extensions")))
	_, _ = io.Copy(conn, buffered)
}

func TestAWebSocketPassesAndNoOtherUpgradeDoes(t *testing.T) {
	r := newRig(t, false, socket)
	r.bind("KEY", realKey, "a.test:PORT")
	r.open(twoHosts)
	response, err := r.client(false).Do(r.request("GET", "https://a.test:PORT/", "",
		"Connection", "Upgrade", "Upgrade", "websocket", "Authorization", placeholder("KEY"), "Sec-WebSocket-Extensions", "permessage-deflate"))
	must(t, err)
	conn, switched := response.Body.(io.ReadWriteCloser)
	if !switched {
		t.Fatal(response.Status)
	}
	sent := frame(strings.Repeat("yes", 100))
	fmt.Fprint(conn, sent)
	want := frame(strings.Repeat("*", len(realKey))+"|") + sent
	got := make([]byte, len(want))
	if _, err := io.ReadFull(conn, got); string(got) != want {
		t.Errorf("got %q, %v", got, err)
	}
	response.Body.Close()
	if got := r.charge(1).Result; got != (event.Result{Status: 101, BytesSent: uint64(len(sent)), BytesReceived: uint64(len(want))}) {
		t.Errorf("recorded %+v", got)
	}
	r.wants(r.do("GET", "https://a.test:PORT/", "", "Connection", "Upgrade", "Upgrade", "h2c"), 200, "no upgrade")
}

func TestAServerThatCannotProveItsNameGetsNothing(t *testing.T) {
	r := newRig(t, false, hello)
	r.bind("KEY", realKey, "a.test:PORT")
	r.config.Upstream.roots = nil
	r.wants(r.open(twoHosts).do("GET", "https://a.test:PORT/", "", "X-Key", placeholder("KEY")), 502, "BAILEY_EXTRA_CAS")
	r.sawRequests(0)
}

func TestAnOversizedHeaderOrAFloodCostsOnlyThoseRequests(t *testing.T) {
	release := make(chan struct{})
	r := newRig(t, false, func(http.ResponseWriter, *http.Request) { <-release }).open(ruled)
	r.wants(r.do("GET", "https://b.test:PORT/", "", "X-Big", strings.Repeat("a", 2*maxHeader)), 431, "")
	var all sync.WaitGroup
	client := r.client(true)
	for i := range maxRequests {
		all.Go(func() { r.wants(send(client, r.request("GET", "https://b.test:PORT/", "")), 200, "") })
		eventually(t, "the request is at the mock", func() bool { return r.reached.Load() > int64(i) })
	}
	r.wants(r.do("GET", "https://b.test:PORT/", ""), 429, "too_many_at_once")
	if got := send(r.client(true), r.request("GET", "https://b.test:PORT/", "")); got.err == nil {
		t.Errorf("a stream over the limit was kept for an answer: %+v", got)
	}
	close(release)
	all.Wait()
	r.charge(maxRequests)
	r.wants(r.do("GET", "https://b.test:PORT/", ""), 200, "")
}

func TestAClientThatHasFinishedSendingGetsItsAnswer(t *testing.T) {
	r := newRig(t, true, hello).open(ruled)
	conn := r.connect("b.test")
	fmt.Fprint(conn, "GET / HTTP/1.0\r\n\r\n")
	must(t, conn.(*net.TCPConn).CloseWrite())
	if got := r.raw(conn, ""); !strings.HasSuffix(got, "hello") {
		t.Errorf("got %q", got)
	}
}

func TestAConnectionIsKeptOnlyIfItsRequestWasReadWhole(t *testing.T) {
	r := newRig(t, true, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/early" {
			_, _ = io.Copy(io.Discard, r.Body)
		}
		_ = http.NewResponseController(w).EnableFullDuplex()
		w.Header().Set("Content-Length", "0")
		_ = http.NewResponseController(w).Flush()
	}).open(ruled)
	for _, c := range []struct {
		host, path, body string
		kept             bool
	}{{"b.test", "/", "abcd", true}, {"b.test", "/early", "ab", false}, {"a.test", "/refused", "ab", false}} {
		conn := r.connect(c.host)
		fmt.Fprintf(conn, "PUT %s HTTP/1.1\r\nHost: %s\r\nContent-Length: 4\r\n\r\n%s", c.path, c.host, c.body)
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		must(t, err)
		if response.Body.Close(); response.Close == c.kept {
			t.Errorf("%s: %s, %v", c.path, response.Status, response.Header)
		}
		conn.Close()
	}
}
