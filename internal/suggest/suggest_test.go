package suggest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/internal/runtest"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/lexicon"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

func TestWhatWasUnusedGoesAndWhatCannotBeSeenStays(t *testing.T) {
	request := runtest.Request(parsed(t, `
grant: {filesystem: ReadWrite, network: Full, exec: Full}
egress: [10.0.0.0/8:5432, 192.168.0.0/16:22]
hosts: [api.test:10.0.0.1, idle.test:10.0.0.2]
secrets: [GITHUB_TOKEN, IDLE]
mounts: [/opt/node]
image: alpine
allow_no_boundary: true
signers: [`+strings.Repeat("ab", 32)+`]
tools: {upper: {command: [tr]}, idle: {command: [cat]}}
http: [api.test, "POST api.test/pay=0.25 irreversible-bounded", "api.test/admin/** irreversible-consequential"]`))
	request.ImageDigest = digest.Of(nil)
	b := begin(t, request).connect("db.test", 5432).request("GET", "api.test", "/a", "GITHUB_TOKEN").request("HEAD", "api.test", "/a").request("POST", "api.test", "/pay")
	call, err := b.state.ToolRequest("upper")
	if err != nil {
		t.Fatal(err)
	}
	b.beget(call)
	b.then(event.EffectDenied{Step: b.step(), Effect: requestTo("GET", "api.test", "/admin"), Problem: runtest.Why, Count: 10})
	s := suggested(t, b.end())
	m := s.Manifest
	is(t, m.Grant, "fs=read-write net=allowlist exec=full")
	is(t, m.Egress, "[10.0.0.0/8:5432 api.test:443 db.test:5432]")
	is(t, m.HTTP, "[GET,HEAD api.test:443/a POST api.test:443/pay=0.25 irreversible-bounded api.test:443/admin/** irreversible-consequential]")
	is(t, fmt.Sprint(m.Hosts, m.Secrets, m.ToolNames(), m.Signers, m.Mounts, m.Floor, m.AllowNoBoundary), "[api.test:10.0.0.1] [GITHUB_TOKEN] [upper] [] [/opt/node] MicroVm false")
	is(t, m.Image.Pin(), request.ImageDigest.String())
	says(t, s.Dropped, "Full, now Allowlist", "192.168.0.0/16:22", "idle.test", "secrets IDLE", "tools idle", "signers abab", "allow_no_boundary", "version of alpine")
	says(t, s.Review, "/opt/node is kept", "grant.exec Full is kept", "a write that was undone", "10.0.0.0/8:5432 is kept")
	is(t, s.Denied, "[{request   api.test 443 GET /admin test false 10}]")
}

func TestBudgetsLeaveRoomForReservations(t *testing.T) {
	const provider = online + "egress: [api.anthropic.com, b.test]\n"
	cents := func(r *Run) uint64 { return fold.Limit(suggested(t, r).Manifest.Budget).MoneyMillionths / 10_000 }
	call := func(more string, tokens uint64) *box {
		return start(t, provider+more).model("api.anthropic.com", 1_000_000, 20_000, tokens)
	}
	is(t, cents(call("", 100).end()), "203")
	is(t, cents(call("", 12_000).end()), "1003")
	is(t, cents(call("budget: {max_money_cents: 150}", 100).end()), "150")
	is(t, cents(call("budget: {max_money_cents: 900}", 100).endAs(event.BudgetExhausted)), "900")
	is(t, cents(start(t, provider).connect("b.test", 443).end()), "0")

	parent := start(t, provider)
	parent.spawn(parsed(t, "grant: {}\nbudget: {max_money_cents: 70, max_api_calls: 9, wall_clock_secs: 500}"))
	budget := suggested(t, parent.end()).Manifest.Budget
	is(t, fmt.Sprint(fold.Limit(budget), *budget.WallClockSecs), "{2 9 700000} 500")

	// A cap would refuse these, so none is added.
	for _, b := range []*box{call("", 100).request("GET", "api.anthropic.com", "/v1/models"), start(t, provider+"secrets: [KEY]").request("GET", "b.test", "/", "KEY")} {
		s := suggested(t, b.end())
		is(t, s.Manifest.Budget.MaxMoneyCents, "<nil>")
		says(t, s.Review, "left with no cap")
	}
}

func TestADroppedSecretTakesNoMeteringWithIt(t *testing.T) {
	const given = online + "egress: [relay.test]\nsecrets: [KEY]\n"
	m := suggested(t, start(t, given+"http: [relay.test=0.01]").model("relay.test", 9, 9, 1).end()).Manifest
	is(t, fmt.Sprint(m.Secrets, m.Metered, m.HTTP), "[] [relay.test:443] [POST relay.test:443/v1/messages=0.01]")

	b := start(t, given).model("relay.test", 9, 9, 1)
	b.spawn(parsed(t, "grant: {network: Allowlist}\negress: [relay.test]"))
	is(t, suggested(t, b.end()).Manifest.Secrets, "[KEY]")
}

func TestAHostileBoxWidensNothingUnseen(t *testing.T) {
	const given = online + "egress: ['*.a.test', '*.b.test']\nhttp: ['GET,POST x.a.test/v1/**', x.b.test]\n"
	for path, want := range map[string]string{
		"/v1/**":                          "/v1/*",
		"/v1/%2a%2A/a":                    "/v1/*/a",
		`/v1/"],"egress":["evil.test`:     `/v1/"],"egress":["evil.test`,
		"/v1/a=0%20irreversible-bounded":  "/v1/*",
		"/v1/a//b":                        "/v1/a/**",
		"/v1/" + strings.Repeat("a", 600): "/v1/**",
	} {
		s := suggested(t, start(t, given).request("GET", "x.a.test", path).end())
		is(t, fmt.Sprint(s.Manifest.Egress, s.Manifest.HTTP), "[x.a.test:443] [GET x.a.test:443"+want+"]")
		if strings.Contains(want, "*") {
			says(t, s.Review, want+" is wider than its requests")
		}
	}

	b := start(t, given).request("POST", "x.a.test", "/v1/one")
	for i := range maxHostRequests + 10 {
		b.request("GET", "x.b.test", fmt.Sprint("/pkg/", i))
	}
	s := suggested(t, b.end())
	is(t, s.Manifest.HTTP, "[POST x.a.test:443/v1/one GET x.b.test:443 GET x.b.test:443/pkg/**]")
	says(t, s.Review, "x.b.test:443 are wider")

	for text, want := range map[string]string{given: "allowlist [*.b.test y.a.test:443]", open: "full []"} {
		b = start(t, text).connect("y.a.test", 443)
		for i := range manifest.MaxEgressEntries {
			b.connect(fmt.Sprint("n", i, ".b.test"), 443)
		}
		s = suggested(t, b.end())
		is(t, strings.ToLower(fmt.Sprint(s.Manifest.Grant.Network, s.Manifest.Egress)), want)
		says(t, s.Review, "257 hosts were reached")
	}
}

func TestALexProgramKeepsWhatItsSourceNeeds(t *testing.T) {
	run := func(body string) Suggestion {
		request := runtest.Request(parsed(t, open))
		request.Program = event.Program{Lex: &lexicon.Invocation{Main: "a.lex", Files: map[string]string{"a.lex": body}}}
		return suggested(t, begin(t, request).end())
	}
	is(t, run("fn main() -> Int { 1 }").Manifest.Grant, "fs=none net=none exec=none")
	s := run("import \"std.net\" as net\nfn main() -> [net] Result[Str, Str] { if 1 > 2 { net.get(\"https://a.test/\") } else { Ok(\"\") } }")
	is(t, fmt.Sprint(s.Manifest.Grant, s.Manifest.Egress), "fs=none net=allowlist exec=none [a.test]")
	says(t, s.Review, "a.test was never reached")
}

func TestSeveralRuns(t *testing.T) {
	to := func(host, more string) *Run {
		return start(t, online+"egress: ["+host+"]\n"+more).connect(host, 443).end()
	}
	s := suggested(t, to("a.test", "goal: one"), to("b.test", "isolation_floor: Gvisor"))
	is(t, fmt.Sprint(s.Manifest.Egress, s.Manifest.Floor), "[a.test:443 b.test:443] Gvisor")
	says(t, s.Review, "no one run was given all of this", "goal left out")

	if _, err := Least([]*Run{to("a.test", "hosts: [a.test:10.0.0.1]"), to("a.test", "")}, 0); !problem.Is(err, ReasonConflict) {
		t.Errorf("a name with two addresses: %v", err)
	}

	refused := NewRun()
	state := runtest.At(t, "refused", parsed(t, open), fold.Requested)
	refused.Close(runtest.Then(t, state, event.RunRefused{Attempt: 1, Request: state.RequestDigest, Problem: runtest.Why}, event.RunEnded{Attempt: 1, Outcome: event.Failed, Refused: true}), 0)
	if _, err := Least([]*Run{refused}, 0); !problem.Is(err, ReasonNothingRan) {
		t.Errorf("a refused run: %v", err)
	}
	s = suggested(t, to("a.test", ""), refused)
	is(t, s.Manifest.Egress, "[a.test:443]")
	says(t, s.Review, "refused never started")
}

func TestASimulatedRunKeepsItsNetwork(t *testing.T) {
	run := start(t, open).end()
	run.state.Started.Rung = manifest.RungProcess
	s := suggested(t, run)
	is(t, s.Manifest.Grant.Network, "Full")
	says(t, s.Review, "was simulated")
}
