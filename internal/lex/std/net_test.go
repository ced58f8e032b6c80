package std

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"testing"
)

func site(release <-chan struct{}) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/echo", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header()["X-Twice"] = []string{"first", "last"}
		fmt.Fprint(w, strings.Join([]string{r.Method, r.URL.RawQuery, r.Header.Get("Content-Type") + r.Header.Get("X-Old") + r.Referer(), string(body)}, "|"))
	})
	mux.HandleFunc("/gone", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "gone", http.StatusGone) })
	mux.Handle("/moved", http.RedirectHandler("/echo", http.StatusFound))
	mux.Handle("/loop", http.RedirectHandler("/loop", http.StatusFound))
	mux.HandleFunc("/never", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	mux.HandleFunc("/size/{n}", func(w http.ResponseWriter, r *http.Request) {
		n, _ := strconv.Atoi(r.PathValue("n"))
		for line := strings.Repeat("a", 1<<16) + "\n"; n > 0; n -= len(line) {
			fmt.Fprint(w, line[:min(n, len(line))])
		}
	})
	mux.HandleFunc("/events", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "one \\u00e9 \\ud800 \\u1\r\n")
		w.(http.Flusher).Flush()
		<-release
		fmt.Fprint(w, "two\n\nthree")
	})
	return mux
}

const bodyOf = `fn body(r :: Result[HttpResponse, HttpError]) -> Result[Str, HttpError] { result.and_then(r, http.text_body) }`

type closer chan struct{}

func (c closer) Write(p []byte) (int, error) {
	close(c)
	return len(p), nil
}

func TestRequests(t *testing.T) {
	s, release := newScene(t), make(closer)
	server := httptest.NewServer(site(release))
	defer server.Close()
	gives := func(expression, want string) {
		t.Helper()
		s.gives(strings.ReplaceAll(expression, `"/`, `"`+server.URL+"/"), want, bodyOf)
	}
	gives(`[net.get("/echo?q"), net.post("/echo", "é"), net.get("/gone"), net.get("/moved?secret"), net.get("/loop?secret")]`,
		`[{Ok["GET|q||"]},{Ok["POST|||é"]},{Err["status 410: gone\n"]},{Ok["GET|||"]},{Err["transport: there are over 10 redirects"]}]`)
	gives(`[body(http.get("/gone")), body(http.post("/echo", b("x"), "a/b")), body(http.send(request("put", "/echo"))), body(http.send(request("DELETE", "/echo")))]`,
		`[{Ok["gone\n"]},{Ok["POST||a/b|x"]},{Ok["PUT||1|sent"]},{Ok["DELETE||1|"]}]`)
	gives(`match http.get("/echo") { Ok(r) => (r.status, map.get(r.headers, "x-twice")), Err(_) => (0, None) }`, `[200,{Some["last"]}]`)
	gives(`[http.send(request("TRACE", "/echo")), http.send(http.with_timeout_ms(request("GET", "/never"), 5)), http.get("file:///no")]`,
		`[{Err[{DecodeError["unsupported method: TRACE"]}]},{Err[{TimeoutError[]}]},{Err[{NetworkError["unsupported protocol scheme \"file\""]}]}]`)
	gives(`result.is_err(http.send(http.with_header(request("GET", "/echo"), "a", "b\r\nc: d")))`, "true")
	gives(`(result.map(net.get("/size/10485760"), str.len), net.get("/size/10485761"), http.get("/size/10485761"))`,
		`[{Ok[10485760]},{Err["body read: it is over the limit of 10 MiB"]},{Err[{DecodeError["body read: it is over the limit of 10 MiB"]}]}]`)

	// The server sends the rest only after the program has printed.
	s.Stdout, s.asked = release, nil
	gives(`match http.stream_lines("/events", map.new(), "") { Ok(s) => Some((stream.next(s), io.print(""), stream.collect(s), stream.next(s))), Err(_) => None }`,
		`{Some[[{Some["one é \\ud800 \\u1"]},null,["two","","three"],{None[]}]]}`)
	if len(s.asked) != 1 {
		t.Errorf("one stream asked %q", s.asked)
	}
	gives(`result.map(http.stream_lines("/size/68000000", map.new(), ""), stream.collect)`, "fails: over the limit of 64 MiB")
}

// Go reads its roots once, so no other test of this package may use TLS.
func TestTLSTrustsTheCertificateFile(t *testing.T) {
	s, server := newScene(t), httptest.NewUnstartedServer(site(nil))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	if err := os.WriteFile("roots.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o644); err != nil {
		t.Fatal(err)
	}
	t.Setenv("SSL_CERT_FILE", "roots.pem")
	s.gives(fmt.Sprintf(`net.get(%q)`, server.URL+"/echo"), `{Ok["GET|||"]}`)
	// The certificate is for 127.0.0.1, and not for its name.
	if got := s.eval(fmt.Sprintf(`http.get(%q)`, strings.Replace(server.URL, "127.0.0.1", "localhost", 1))); !strings.HasPrefix(got, "{Err[{TlsError[") {
		t.Errorf("the wrong name gives %s", got)
	}
}
