package e2e

import (
	"fmt"
	"net/http"
	"net/http/cgi"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/e2e/internal/mock"
)

// gitServer serves the repositories in a directory.
func gitServer(dir string) http.Handler {
	return &cgi.Handler{
		Path: "/usr/bin/git", Args: []string{"http-backend"},
		Env: []string{"GIT_PROJECT_ROOT=" + dir, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=user"},
	}
}

const helloRepository = `git init -q -b main origin; cd origin; echo hello > f; git add f; git commit -qm first; git clone -q --bare . ../r.git`

// strictPython checks certificates as Python 3.13 does by default.
const strictPython = `
import ssl, sys, urllib.request
sys.tracebacklimit = 0
context = ssl.create_default_context()
context.verify_flags |= ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
print(urllib.request.urlopen(sys.argv[1], context=context).read().decode(), end="")`

var timeOut = regexp.MustCompile(`(?i)timed? ?out|temporary failure`)

func TestEveryClientReachesWhatIsAllowedAndNothingElse(t *testing.T) {
	sealed(t, func(t *testing.T, n *internet) {
		w := newWorld(t, n.trust())
		w.sh(helloRepository)
		w.secret("TOKEN", madeUpKey(), "inspected.test")
		mux := http.NewServeMux()
		mux.Handle("/r.git/", gitServer(w.work))
		mux.Handle("/", hello)
		allowed, denied := n.site(t, mux), n.site(t, mux)
		flags := []string{
			asJSON, "--mount-ro", n.dir, "--secret=TOKEN", "--allow=plain.test", "--allow=inspected.test",
			mapped("plain.test", allowed), mapped("inspected.test", allowed), mapped("denied.test", denied),
		}
		for _, client := range []struct{ program, fetch string }{
			{"curl", `curl -fsS $1/hello`},
			{"git", `cd $(mktemp -d) && git clone -q $1/r.git . && cat f`},
			{"python3", `python3 -c '` + strictPython + `' $1/hello`},
			{"go", n.build(t, "fetch") + ` $1/hello`},
			{"node", `node -e 'fetch(process.argv[1]).then(r => r.text()).then(t => process.stdout.write(t))' $1/hello`},
		} {
			t.Run(client.program, func(t *testing.T) {
				needProgram(t, client.program)
				w := w.within(t)
				run := w.box(`fetch() { `+client.fetch+`; }
					env | grep -i _proxy=
					for site in http://plain.test https://plain.test http://inspected.test https://inspected.test; do fetch $site; done
					for site in https://denied.test https://`+denied.Addr.String()+`; do fetch $site || echo refused; done`,
					flags...).succeeded()
				if run.Stdout != strings.Repeat("hello\n", 4)+"refused\nrefused\n" || timeOut.MatchString(run.Stderr) {
					t.Fatalf("want four answers, and two refusals that are no time-outs, from %+v", run)
				}
				if denied.Connections() != 0 || run.denials("denied.test") == 0 || run.denials(denied.Addr.String()) == 0 {
					t.Errorf("the denied site had %d connections, and the run lists %+v", denied.Connections(), run.Denied)
				}
				receipts := w.receipts(run.RunID)
				for _, want := range []effect{
					{Kind: "connect", Host: "plain.test", Port: 80},
					{Kind: "connect", Host: "plain.test", Port: 443},
					{Kind: "request", Host: "inspected.test", Port: 443, Method: "GET", Path: map[bool]string{false: "/hello", true: "/r.git/info/refs"}[client.program == "git"]},
				} {
					if !slices.ContainsFunc(receipts, func(r receipt) bool { return r.effect == want && r.Received > 0 }) {
						t.Errorf("want %+v, with its bytes, among %+v", want, receipts)
					}
				}
				if run.APICalls != len(receipts) {
					t.Errorf("%d calls are counted, and %d are recorded", run.APICalls, len(receipts))
				}
			})
		}
	})
}

// within is the same user, for a subtest.
func (w *world) within(t testing.TB) *world {
	same := *w
	same.t = t
	return &same
}

func TestAnEmptyEgressListAllowsNothing(t *testing.T) {
	sealed(t, func(t *testing.T, n *internet) {
		c := newCluster(t, n.trust())
		c.openCeiling()
		for _, list := range []struct {
			id, field, prints string
		}{
			{"omitted", ``, ""},
			{"null", `"egress": null,`, ""},
			{"empty", `"egress": [],`, ""},
			{"listed", `"egress": ["a.test"],`, "hello\n"},
		} {
			site := n.site(t, hello)
			c.publish("bailey.request.local."+list.id, strings.NewReplacer(
				`"None"`, `"Allowlist"`,
				`{"grant"`, fmt.Sprintf(`{%s "hosts": ["a.test:%s"], "grant"`, list.field, site.Addr),
			).Replace(request(list.id, fmt.Sprintf("curl -s http://a.test http://%s; echo tried", site.Addr), "")), nil)
			c.chain(list.id)
			if got := c.output(list.id); got != list.prints+"tried\n" || site.Connections() != strings.Count(list.prints, "hello") {
				t.Errorf("%s: the box printed %q, and the site had %d connections", list.id, got, site.Connections())
			}
		}
	})
}

func TestTheCheckerDNSAndTheGatewayAgreeOnAWildcard(t *testing.T) {
	sealed(t, func(t *testing.T, n *internet) {
		w := newWorld(t, n.trust())
		w.write(w.home+"/ceilings/local.yaml", online+"egress: ['*.a.test']\nhosts: ['*']\n")
		for _, to := range []struct {
			name, port        string
			resolves, allowed bool
		}{
			{"x.a.test", "443", true, true},
			{"X.A.TEST.", "443", true, true},
			{"y.x.a.test", "443", true, true},
			{"a.test", "443", false, false},
			{"xa.test", "443", false, false},
			{"x.a.test.b.test", "443", false, false},
			{"x.a.test", "8443", true, false},
		} {
			site := n.site(t, hello)
			admitted := w.box("true", "--allow", to.name+":"+to.port).state.Success()
			// The last request goes to the address of a name that is allowed, whatever DNS says of this one.
			out := w.box(fmt.Sprintf(`getent hosts %[1]s > /dev/null && echo resolves
				curl -sk https://%[1]s:%[2]s
				curl -sk --connect-to ::%[3]s: https://%[1]s:%[2]s; true`, to.name, to.port, map[bool]string{true: to.name, false: "ok.a.test"}[to.resolves]),
				"--allow=*.a.test", mapped(to.name, site), mapped("ok.a.test", site)).exits(0).stdout
			if admitted != to.allowed || strings.Contains(out, "resolves") != to.resolves ||
				strings.HasSuffix(out, "hello\nhello\n") != to.allowed || len(site.Requests()) > 0 != to.allowed {
				t.Errorf("%+v: admitted is %v, the box printed %q, and the site had %d requests", to, admitted, out, len(site.Requests()))
			}
		}
	})
}

func TestADeniedNameIsNeverLookedUp(t *testing.T) {
	sealed(t, func(t *testing.T, n *internet) {
		w, site := newWorld(t, n.trust()), n.site(t, hello)
		for _, name := range []string{"allowed.test", "glibc.test", "static.test"} {
			n.names.Add(name, site.Addr)
		}
		// A resolver that got no answer would report a temporary failure or a time-out.
		run := w.box(`curl -sS http://allowed.test
			python3 -c 'import socket; socket.getaddrinfo("glibc.test", 80)'
			`+n.build(t, "fetch")+` http://static.test`,
			asJSON, "--mount-ro", n.dir, "--allow=allowed.test", "--allow", site.Addr.String(),
		).exits(1).says("Name or service not known", "no such host").edge("Failed", 0)
		if asked := n.names.Asked(); run.Stdout != "hello\n" || !slices.Equal(asked, []string{"allowed.test"}) {
			t.Errorf("the box printed %q, and the name server was asked for %q", run.Stdout, asked)
		}
		if run.denials("glibc.test") == 0 || run.denials("static.test") == 0 {
			t.Errorf("the run lists %+v", run.Denied)
		}

		// Without its address on the list, a name may not lead to this host.
		before := site.Connections()
		run = w.box("curl -fsS http://allowed.test || echo refused", asJSON, "--allow=allowed.test").succeeded()
		if run.Stdout != "refused\n" || site.Connections() != before || run.denials("allowed.test") == 0 {
			t.Errorf("the site had %d more connections from %+v", site.Connections()-before, run)
		}
	})
}

func TestNoSpellingStepsAroundAPathRule(t *testing.T) {
	sealed(t, func(t *testing.T, n *internet) {
		w, site := newWorld(t, n.trust()), n.site(t, hello)
		w.write("m.yaml", online+fmt.Sprintf(`egress: [registry.test]
hosts: ["registry.test:%s"]
http:
  - {host: registry.test, methods: [GET], path: "/@scope/**"}
  - {host: registry.test, path: /@scope/burn, class: irreversible-consequential}
`, site.Addr))
		passed := []string{"/@scope%2fname", "/@scope%2Fname?write=%2e%2e", "/@scope/name/-/name-1.0.0.tgz"}
		refused := []string{
			"/other", "/@scope/../other", "/@scope/%2e%2e/other", "/@scope%2f..%2fother", "/@scope/%252e%252e/other", "/@scope/..%5cother",
			"/@scope/..;/other", "/@scope/burn", "/@scope/%62urn", "/@scope//burn", "/@scope/./burn", "/@scope%2fburn",
		}
		var script strings.Builder
		for _, path := range slices.Concat(passed, refused) {
			fmt.Fprintf(&script, "try 'https://registry.test%s'\n", path)
		}
		w.box(`try() { curl -s --path-as-is -o /dev/null -w '%{http_code} ' "$@"; }
			`+script.String()+"try -X PUT https://registry.test/@scope%2fname", "--manifest=m.yaml").
			exits(0).prints(strings.Repeat("200 ", len(passed)) + strings.Repeat("403 ", len(refused)+1))
		if got := targets(site); !slices.Equal(got, passed) {
			t.Errorf("the site was asked for %q", got)
		}
	})
}

func targets(site *mock.Site) (all []string) {
	for _, r := range site.Requests() {
		all = append(all, r.Target)
	}
	return all
}

func TestTheSummaryGivesTheFlagThatAllowsADenial(t *testing.T) {
	sealed(t, func(t *testing.T, n *internet) {
		w, site := newWorld(t, n.trust()), n.site(t, hello)
		const script = "curl -s http://a.test; curl -sk https://b.test:8443; true"
		flags := []string{mapped("a.test", site), mapped("b.test", site), "--allow=b.test"}
		suggested := regexp.MustCompile(`--allow [\w.:]*\w`)
		hints := suggested.FindAllString(w.box(script, flags...).exits(0).prints("").stderr, -1)
		if !slices.Equal(slices.Sorted(slices.Values(hints)), []string{"--allow a.test", "--allow b.test:8443"}) {
			t.Fatalf("the summary suggests %q", hints)
		}
		w.bailey("show", "last").exits(0).says(hints...)
		w.box(script, append(flags, strings.Fields(strings.Join(hints, " "))...)...).exits(0).prints("hello\nhello\n").omits("--allow", "denied")
	})
}

func TestAFloodOfDenialsIsCountedAndLeavesAShortChain(t *testing.T) {
	sealed(t, func(t *testing.T, n *internet) {
		w, site := newWorld(t), n.site(t, hello)
		const names = 3000
		summary := w.box(fmt.Sprintf(`python3 -c '
import socket
for i in range(%d):
    try: socket.gethostbyname(f"host-{i}.test.")
    except socket.gaierror: pass'
			curl -sS http://a.test`, names), "--allow=a.test", mapped("a.test", site)).exits(0).stderr
		run, counted := w.bailey(asJSON, "wait", "last").edge("GoalMet", 0), 0
		for _, denied := range run.Denied {
			counted += denied.Count
		}
		if run.Stdout != "hello\n" || counted < names || run.AuditEntries > names/5 || len(n.names.Asked()) > 0 {
			t.Errorf("%d denials were counted in a chain of %d entries, and the box printed %q", counted, run.AuditEntries, run.Stdout)
		}
		if strings.Count(summary, "\n") > 24 {
			t.Errorf("the summary has %d lines", strings.Count(summary, "\n"))
		}
	})
}

func TestWithNoAuditorNothingLeavesABox(t *testing.T) {
	sealed(t, func(t *testing.T, n *internet) {
		c, site := newCluster(t, n.trust()), n.site(t, hello)
		c.openCeiling()
		c.secret("TOKEN", madeUpKey(), "inspected.test")
		cli, release := c.held(boxed(`both() { for host in plain inspected; do curl -s "$@" https://$host.test/$path & done; wait; }
			path=before both; echo ready; cat
			path=abandoned both --max-time 2; echo gave up
			path=after both`,
			"--secret=TOKEN", "--allow=plain.test", "--allow=inspected.test", mapped("plain.test", site), mapped("inspected.test", site))...)
		cli.printed("ready\n")
		connections := site.Connections()
		c.services["auditor"].kill()
		release()
		cli.printed("gave up\n")
		if got := targets(site); !slices.Equal(got, []string{"/before", "/before"}) || site.Connections() != connections {
			t.Fatalf("with no auditor, the site had %d new connections, and has been asked for %q", site.Connections()-connections, got)
		}
		c.serve("auditor", "auditor")
		cli.wait().exits(0).prints("hello\nhello\nready\ngave up\nhello\nhello\n").says("GoalMet", "audit verified").omits("rebuild")
	})
}
