package gate

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/lexicon"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/route"
)

func changed(m manifest.Manifest, change *lexicon.GrantChange) manifest.Manifest {
	if change != nil {
		m.Grant = m.Grant.Join(grant.Grant(change.Manifest.Grant))
		m.Egress = slices.Concat(m.Egress, change.Manifest.Egress)
		for _, scope := range change.Manifest.HTTP {
			m.HTTP = append(slices.Clip(m.HTTP), route.Rule{Scope: scope})
		}
	}
	return m
}

func listing(t *testing.T, level, rest string) manifest.Manifest {
	t.Helper()
	return parsed(t, `{"grant": {"filesystem": "ReadWrite", "network": "`+level+`", "exec": "None"}, `+rest+`}`)
}

// verdict is "" if the program passes, else the flags that make it pass, or "never".
func verdict(t *testing.T, m manifest.Manifest, text string) string {
	t.Helper()
	request := program(text)
	request.Manifest = m
	report, refusal := Check(request)
	switch {
	case refusal == nil:
		return ""
	case refusal.Reason != lexicon.ReasonRefused || len(report.Findings) != 1:
		t.Fatalf("%s: %v", text, refusal)
	case report.Change() == nil:
		return "never"
	}
	request.Manifest = changed(m, report.Change())
	if _, refusal := Check(request); refusal != nil {
		t.Errorf("%s, with %v: %v", text, report.Change().Flags, refusal)
	}
	return strings.Join(report.Change().Flags, " ")
}

func calling(call string) string {
	return `fn base() -> Str { "https://b.test" } fn loop() -> Str { loop() + loop() }
fn main(s :: Str) -> [net, sql, fs_write] Unit { let _ := ` + call + ` }`
}

func request(method, url string) string {
	return `{ method: ` + method + `, url: ` + url + `, headers: map.new(), body: None, timeout_ms: None }`
}

func TestLiteralURLsAreHeldToTheEgressList(t *testing.T) {
	m := listing(t, "Allowlist", `"egress": ["*.a.test", "192.0.2.0/28:81", "xn--bcher-kva.test"]`)
	for url, want := range map[string]string{
		"https://x.a.test": "", "HTTP://X.A.TEST./p": "", "https://y.x.a.test:443?q": "",
		"https://a.test": "--allow a.test", "https://xa.test": "--allow xa.test", "https://x.a.test.b.test": "--allow x.a.test.b.test",
		"https://x.a.test:8443/": "--allow x.a.test:8443", "https://x.a.test@b.test/": "--allow b.test", "https://b.test#@x.a.test": "--allow b.test",
		"https://user:pass@x.a.test": "", "https://bücher.test": "", "http://192.0.2.7:81": "", "http://[::ffff:192.0.2.7]:81": "",
		"http://192.0.2.7": "--allow 192.0.2.7", "http://[2001:db8::1]:81": "--allow [2001:db8::1]:81", "http://[2001:db8::1]": "--allow 2001:db8::1",
		"http://localhost:8080": "", "http://127.0.0.1:1": "", "http://[::1]": "", "http://localhost.b.test": "--allow localhost.b.test",
		"http://127.1": "never", "http://x.a.test:0": "never", "http://x.a.test:65536": "never", "http://a b": "never",
		"no url": "", "": "",
	} {
		if got := verdict(t, m, calling(`net.get("`+url+`")`)); got != want {
			t.Errorf("%s: got %q, want %q", url, got, want)
		}
	}
	full := listing(t, "Full", `"egress": []`)
	if public, private := verdict(t, full, calling(`net.get("http://b.test:1")`)), verdict(t, full, calling(`net.get("http://10.0.0.1")`)); public != "" || private != "--allow 10.0.0.1" {
		t.Errorf("under Full: %q and %q", public, private)
	}
}

func TestWhereURLsAreFound(t *testing.T) {
	m := listing(t, "Allowlist", `"egress": ["a.test"]`)
	const found = "--allow b.test"
	get := request(`"GET"`, `"https://b.test"`)
	for call, want := range map[string]string{
		`"https://b.test" |> net.post("")`:                                                                         found,
		`http.get("https://b.test/" + s)`:                                                                          found,
		`http.post(f"https://b.test?q={s}", b"", "")`:                                                              found,
		`http.stream_lines(base(), map.new(), "")`:                                                                 found,
		`net.get(str.concat(base(), "/") + s)`:                                                                     found,
		`{ let u := base() let v := u net.get(v + "/x") }`:                                                         found,
		`http.send(` + get + `)`:                                                                                   found,
		`{ let r := http.with_auth(` + get + `, s, s) http.send(r |> http.with_timeout_ms(1)) }`:                   found,
		`list.map([http.with_auth(` + get + `, s, s)], http.send)`:                                                 found,
		`net.dial_ws("wss://b.test", s, fn () -> WsAction { WsNoOp }, fn (m :: WsMessage) -> WsAction { WsNoOp })`: found,
		`redis.connect("redis://a.test")`:                                                                          "--allow a.test:6379",
		`sql.open("postgres://u@a.test/db")`:                                                                       "--allow a.test:5432",
		`http.with_auth(` + get + `, s, s)`:                                                                        "",
		`net.get("https://b.test" + s)`:                                                                            "",
		`net.get(f"https://b.test:{s}/")`:                                                                          "",
		`net.get(s + "https://b.test/")`:                                                                           "",
		`net.get(loop())`:                                                                                          "",
		`{ let u := base() let u := s net.get(u) }`:                                                                "",
	} {
		if got := verdict(t, m, calling(call)); got != want {
			t.Errorf("%s: got %q, want %q", call, got, want)
		}
	}
}

const ruleList = `"egress": ["a.test"], "http": ["GET a.test/pub/**", "POST a.test/v1/*/items", "a.test/pub/wipe/** irreversible-consequential"]`

func TestLiteralURLsAreHeldToHTTPRules(t *testing.T) {
	m := listing(t, "Allowlist", ruleList)
	for call, want := range map[string]string{
		`net.get("https://a.test/pub/x?../")`:                            "",
		`net.get("https://a.test")`:                                      "--http GET a.test/",
		`net.post("https://a.test/pub/x", s)`:                            "--http POST a.test/pub/x",
		`net.get("https://a.test/a/b c")`:                                "--http GET a.test/a/**",
		`net.get("https://a.test/pub/../x")`:                             "never",
		`net.get("https://a.test/pub/WIPE/x")`:                           "never",
		`net.get("https://a.test/pub/wipe/" + s)`:                        "never",
		`net.get("https://a.test/pub/wipe" + s)`:                         "",
		`net.get("https://a.test/p" + s)`:                                "",
		`net.get("https://a.test/v1/" + s)`:                              "--http GET a.test/v1/**",
		`http.send(` + request("s", `"https://a.test/v1/x/items"`) + `)`: "",
		`http.send(` + request("s", `"https://a.test/v2"`) + `)`:         "--http a.test/v2",
		`http.send(` + request(`"PUT"`, `"https://a.test/pub/x"`) + `)`:  "--http PUT a.test/pub/x",
	} {
		if got := verdict(t, m, calling(call)); got != want {
			t.Errorf("%s: got %q, want %q", call, got, want)
		}
	}
}

// The gate agrees with the gateway's matcher on a whole URL, and refuses the start of none that the gateway allows.
func TestTheGateAgreesWithTheGateway(t *testing.T) {
	m, to := listing(t, "Allowlist", ruleList), egress.Destination{Name: "a.test", Port: 443}
	segments := []string{"/pub", "/v1", "/items", "/wipe", "/wiper", "/%70ub", "/", ""}
	for n := range 8 * 8 * 8 {
		path := segments[n%7] + segments[n/8%8] + segments[n/64]
		for _, method := range []route.Method{"GET", "POST"} {
			judged := m.HTTP.Judge(route.Request{To: to, Method: method, Path: path})
			allowed := route.Plain(path) && judged.Allowed && judged.Class < route.IrreversibleConsequential
			passes := func(link known, method route.Method) bool {
				target, _ := parseTarget(link, method)
				return ruled(m.HTTP, target).rule == ""
			}
			if whole := (known{"https://a.test" + path, true}); passes(whole, method) != allowed || allowed && !passes(whole, "") {
				t.Errorf("%s %s: the gateway says %v", method, path, allowed)
			}
			for end := 1; allowed && end <= len(path); end++ {
				if !passes(known{text: "https://a.test" + path[:end]}, method) {
					t.Errorf("%s %s is allowed, and its start %s is not", method, path, path[:end])
				}
			}
		}
	}
}

func TestLabelsAreHeldToTheEgressList(t *testing.T) {
	m := listing(t, "Allowlist", `"egress": ["*.a.test", "db.test:5432"]`)
	for label, want := range map[string]string{
		"x.a.test": "", "*.a.test": "", "db.test": "", "db.test:5432": "", "https://x.a.test/p": "", "localhost:1": "",
		"a.test": "--allow a.test", "db.test:22": "--allow db.test:22", "*.db.test": "--allow *.db.test", "no host": "never",
	} {
		if got := verdict(t, m, `fn main() -> [net("`+label+`")] Int { 1 }`); got != want {
			t.Errorf("%s: got %q, want %q", label, got, want)
		}
	}
	if got := verdict(t, manifest.Manifest{}, `fn main() -> [net("a.test")] Int { 1 }`); got != "--allow a.test" {
		t.Errorf("with no network: %q", got)
	}
}

func TestTooMuchWorkOnURLsIsRefused(t *testing.T) {
	request := program(fmt.Sprintf(`fn loop() -> Str { loop() } fn main() -> [net] Unit { %s }`, strings.Repeat("let _ := net.get(loop()) ", 2000)))
	request.Manifest.Grant = dial
	if report, refusal := Check(request); refusal == nil || rules(report) != "limit" {
		t.Errorf("got %q, %v", rules(report), refusal)
	}
}
