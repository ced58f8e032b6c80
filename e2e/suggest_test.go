package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/e2e/internal/mock"
)

func TestARunSucceedsAgainUnderItsSuggestedManifest(t *testing.T) {
	sealed(t, func(t *testing.T, n *internet) {
		a := n.account(newWorld(t), func(mock.Call) mock.Reply { return mock.Reply{Text: "an answer", Tokens: 700} })
		docs := n.site(t, hello)
		a.secret("IDLE_KEY", madeUpKey(), "idle.example.com")
		a.write("wide.yaml", fmt.Sprintf(`
grant: {filesystem: ReadWrite, network: Allowlist, exec: Sandboxed}
budget: {max_money_cents: 5000}
egress: [api.anthropic.com, "*.example.com:*"]
hosts: ["api.anthropic.com:%s", "docs.example.com:%[2]s", "plain.example.com:%[2]s", "child.example.com:%[2]s", "idle.example.com:%[2]s"]
secrets: [ANTHROPIC_API_KEY, IDLE_KEY]
http: ["GET,POST docs.example.com", "POST docs.example.com/render=0.02 irreversible-bounded"]
tools: {upper: {command: [tr, a-z, A-Z]}, idle: {command: [cat]}}
`, a.site.Addr, docs.Addr))
		job := ask + spawnAs + `set -e
			ask claude-opus-5 8000 | grep -c message_stop
			curl -fsS https://docs.example.com/guide https://plain.example.com/ 'https://docs.example.com/**' -g 'https://docs.example.com/"],"egress":["*'
			curl -fsS -d x https://docs.example.com/render
			echo tool | bailey-guest tool upper
			spawn '{grant: {filesystem: ReadOnly, network: Allowlist, exec: Sandboxed}, egress: [child.example.com], budget: {max_api_calls: 9, max_money_cents: 40, wall_clock_secs: 100}}' \
				'curl -fsS https://child.example.com/; ! curl -s https://below.test/'
			! curl -s https://denied.test/`
		wide := a.box(job, asJSON, "--manifest=wide.yaml").succeeded()

		suggested := a.bailey("manifest", "suggest", wide.RunID).exits(0)
		suggested.says("secrets: IDLE_KEY", "tools: idle", "egress: *.example.com:*, but for", "max_money_cents: 5000, now", "docs.example.com:443/* is wider", "Sandboxed is kept")
		kept, denied, _ := strings.Cut(suggested.stdout+suggested.stderr, "denied, and not added")
		if !strings.Contains(denied, "denied.test") || !strings.Contains(denied, "below.test") || strings.Contains(kept, ".test") {
			t.Errorf("the denials are not apart: %s", suggested)
		}
		a.write("tight.json", suggested.stdout)
		a.bailey("manifest", "narrow", "--parent=wide.yaml", "--child=tight.json").exits(0)
		a.bailey("manifest", "narrow", "--parent=tight.json", "--child=wide.yaml").exits(8)

		tight := a.box(job, asJSON, "--manifest=tight.json").succeeded()
		if calls := a.provider.Calls(); tight.Stdout != wide.Stdout || tight.Spent != wide.Spent || wide.Spent <= 20_000 || len(calls) != 2 || calls[0].Body != calls[1].Body {
			t.Errorf("under the wide grant %+v\nand under the suggestion %+v", wide, tight)
		}
		a.box(`for url in docs.example.com/other/page idle.example.com/ plain.example.com:8443/; do curl -fs https://$url || echo no; done`, "--manifest=tight.json").
			exits(0).prints("no\nno\nno\n")

		both := a.bailey(asJSON, "manifest", "suggest", wide.RunID, tight.RunID).exits(0)
		if notes := parse[struct{ Runs []string }](t, both.stderr); len(notes.Runs) != 2 {
			t.Errorf("%+v", notes)
		}
		a.write("both.json", both.stdout)
		a.bailey("manifest", "narrow", "--parent=wide.yaml", "--child=both.json").exits(0)
	})
}

func TestSuggestNeedsARunThatRanAndEnded(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.box("true", "--command", "absent").exits(8)
	w.bailey(asJSON, "manifest", "suggest", "last").exits(8).fails(refused, "nothing_ran")
	run, release := w.held(boxed("echo ready; cat; exit 3", "--net=full")...)
	run.printed("ready\n")
	w.bailey(asJSON, "manifest", "suggest", "last").exits(8).fails(refused, "chain_incomplete")
	release()
	run.wait().exits(3)
	w.bailey("manifest", "suggest", "last").exits(0).says("Full, now None", "ended as Failed", `"wall_clock_secs": 3600`)
	w.bailey("manifest", "suggest", "last", "absent").exits(3).prints("")
}

func TestVerifyReadsALexOSLog(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	data, err := os.ReadFile("../internal/lexaudit/testdata/capsule.json")
	must(t, err)
	verify := func(log string, flags ...string) result {
		return w.exec(strings.NewReader(log), "bailey", append([]string{"audit", "verify", "--log=-"}, flags...)...)
	}
	log := string(data)
	verify(log).exits(0).says("unauthenticated", "2 entries", "unsigned", "rewrite it whole", "cut tail")
	verify(log, asJSON).exits(0).says(`"audit_authenticated":false`, `"format":"lex-os"`)
	verify(log, asJSON, "--key", strings.Repeat("ab", 32)).exits(8).fails(refused, "unsigned_log")
	verify(strings.Replace(log, "exec=none", "exec=full", 1), asJSON).exits(8).fails(refused, "chain_broken")
}
