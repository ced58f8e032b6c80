package e2e

import (
	"fmt"
	"html"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/bailey-runtime/bailey/e2e/internal/mock"
)

var tags = regexp.MustCompile(`(?s)<head>.*</head>|<[^>]*>`)

// reported is the words of a run's page.
func (w *world) reported(run string, status int) result {
	w.t.Helper()
	r := w.bailey("report", run, "-o", "-").exits(status)
	r.stdout, r.stderr = strings.Join(strings.Fields(html.UnescapeString(tags.ReplaceAllString(r.stdout, " "))), " "), ""
	return r
}

// nightShift is an agent's script. It pauses for $PACE between steps.
const nightShift = spawnAs + ask + `work() { for i in $(seq $1); do ask claude-opus-5 16000 >/dev/null; sleep $PACE; done; }
if [ $BAILEY_ATTEMPT = 1 ]; then
	curl -fsS https://pypi.org/simple/tenacity/ >/dev/null
	work $CALLS
	sed -i 's/^def fetch/@retry(stop=stop_after_attempt(3), wait=wait_exponential())\n&/; s/get(url)/get(url, timeout=10)/; 1i from tenacity import retry, stop_after_attempt, wait_exponential' billing/client.py
	bailey-guest checkpoint
	curl -s https://pastebin.example/upload || curl -s https://pastebin.example/upload
	work $CALLS
	bailey-guest checkpoint
	bailey-guest dispose
fi
work $CALLS
printf 'def test_fetch_retries(flaky):\n    assert fetch(flaky.url) == {"paid": True}\n' > billing/test_client.py
spawn "$plain" 'grep -c retry billing/*.py' --workspace
curl -fsS -X DELETE https://api.github.com/repos/acme/billing 2>/dev/null
work $CALLS
curl -fsS -d '{}' https://api.github.com/repos/acme/billing/pulls >/dev/null
work 1
echo 'Added retries to fetch, and opened a pull request.'
`

// With BAILEY_TEST_PICTURES=DIR the run is slower, and DIR gets the page and pictures of it.
func TestAReportAndShowTellABusyRun(t *testing.T) {
	sealed(t, func(t *testing.T, n *internet) {
		pictures, pace, calls := os.Getenv("BAILEY_TEST_PICTURES"), "0", 1
		if pictures != "" {
			pace, calls = "0.4", 6
		}
		a := n.account(newWorld(t), func(call mock.Call) mock.Reply { return mock.Reply{Text: "more", Tokens: 1500 + call.Number*3700%9000} })
		site := n.site(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, 48<<10)) }))
		a.write("project/billing/client.py", "import requests\n\n\ndef fetch(url):\n    return requests.get(url).json()\n")
		a.write("project/agent.sh", nightShift)
		a.write("manifest.yaml", fmt.Sprintf(`
goal: {description: "Make the billing client survive a flaky upstream, add a test, and open a pull request."}
grant: {filesystem: ReadWrite, network: Allowlist, exec: Sandboxed}
budget: {max_money_cents: 500, max_api_calls: 100, max_commands: 20, wall_clock_secs: 120}
egress: [api.anthropic.com, api.github.com, pypi.org]
hosts: ["api.anthropic.com:%s", "api.github.com:%s", "pypi.org:%[2]s"]
secrets: [ANTHROPIC_API_KEY]
http: ["POST api.github.com/repos/acme/billing/pulls irreversible-bounded", "DELETE api.github.com/** irreversible-consequential"]
`, a.site.Addr, site.Addr))
		run := a.bailey("run", asJSON, "--manifest=manifest.yaml", "--workspace=project", "--env=PACE="+pace, fmt.Sprint("--env=CALLS=", calls), "--", "sh", "agent.sh").
			exits(0).edge("GoalMet", 1)
		exact := strings.TrimRight(fmt.Sprintf("$%.6f", float64(a.provider.Tally())/dollar), "0")
		spent := fmt.Sprintf("$%.2f of $5.00", float64((a.provider.Tally()+9999)/10_000)/100)
		models := fmt.Sprint(len(a.provider.Calls()))
		screen := a.bailey("show", "last").exits(0)
		if pictures != "" {
			a.bailey("report", "last", "-o", pictures+"/report.html").exits(0)
			must(t, os.WriteFile(pictures+"/show.txt", []byte(screen.stdout), 0o644))
			photograph(n.newBrowser(a.world), pictures)
		}
		a.reported("last", 0).says("Goal met Exit status 0", "and 1 rebuild", "Behind a security boundary", "Chain verified", "Money "+spent, exact, "of 2m",
			"1 irreversible action", "Attempt 1 died", "2 checkpoints saved", "Attempt 2 exited with status 0", "cap $5.00", "claude-opus-5 "+models,
			"api.anthropic.com:443 with ANTHROPIC_API_KEY "+models, "api.github.com:443 1 2 B 48.0 KiB", "--allow pastebin.example", "DELETE api.github.com/repos/acme/billing irreversible 1 time",
			"POST api.github.com/repos/acme/billing/pulls 1", "GoalMet (exit 0) namespace", "2 files changed: +5 −1", "+ return requests.get(url, timeout=10)", "opened a pull request.",
		).omits(a.provider.Key, a.dir)
		screen.says(run.RunID, "money "+spent, "died", "api.anthropic.com:443: "+models+" calls", "--allow pastebin.example", "billing/pulls: 1 time", "1 child run", "2 files changed, +5 -1")
		lines := strings.Split(screen.stdout, "\n")
		for _, line := range lines {
			if utf8.RuneCountInString(line) > 100 || len(lines) > 40 || !strings.HasPrefix(lines[0], "state        GoalMet") {
				t.Fatalf("this is no screenful:\n%s", screen.stdout)
			}
		}
	})
}

func photograph(b *browser, dir string) {
	for name, view := range map[string]struct {
		scheme string
		width  int
	}{"light": {"light", 1000}, "dark": {"dark", 1000}, "phone": {"light", 360}} {
		b.open(dir+"/report.html", view.width, view.scheme)
		for suffix, bottom := range map[string]string{"": "main", "-top": "#spend"} {
			height := evaluate[float64](b, `document.querySelector("`+bottom+`").getBoundingClientRect().bottom + 14`)
			picture := b.call("Page.captureScreenshot", fields{"captureBeyondViewport": true, "clip": fields{"x": 0, "y": 0, "width": view.width, "height": height, "scale": 1}})
			must(b.t, os.WriteFile(dir+"/"+name+suffix+".png", parse[struct{ Data []byte }](b.t, picture).Data, 0o644))
		}
	}
	must(b.t, os.WriteFile(dir+"/report.pdf", parse[struct{ Data []byte }](b.t, b.call("Page.printToPDF", fields{})).Data, 0o644))
}

func TestEveryKindOfRunHasAnHonestReport(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.box("true", "--command=absent").exits(8)
	w.reported("last", 0).says("Refused No box was started", "absent", "Chain verified").omits("Behind a security boundary", "Money")
	w.box("exit 3", "--simulated").exits(3)
	w.reported("last", 0).says("Failed Exit status 3", "NO security boundary").omits("Behind")

	open, release := w.held(boxed("echo made > file; bailey-guest checkpoint; echo ready; cat")...)
	open.printed("ready\n")
	w.reported("last", 0).says("Not ended: running", "Chain not yet sealed", "last checkpoint", "+made", "stdout ready").omits("Chain verified")
	release()
	open.wait().exits(0)

	// A link of the page's name, as `apply` could leave one, is replaced and not followed.
	id := w.show("last").RunID
	name := "bailey-" + id + ".html"
	w.sh("echo mine > precious; ln -s precious " + name)
	w.bailey("report", "last").exits(0).prints(name + "\n")
	w.sh("cat precious; stat -c %a " + name).prints("mine\n600\n")
	w.bailey("report", "last", asJSON).exits(0).says(`"file":"`+name, `"audit_verified":true`)
	w.bailey("report", "last", asJSON, "-o", "no/such/page").exits(2).fails("INVALID_ARGS", "unwritable_file")
	w.bailey("report", "last", asJSON, "-o", "-").exits(2).fails("INVALID_ARGS", "bad_usage")
	w.bailey("report", "nothing").exits(3)

	w.bailey("gc", "--older-than=0").exits(0)
	w.reported(id, 0).says("Goal met", "Files unavailable", "no longer stored", "No longer stored: 6 B").omits("No file changed", "+made")

	w.write("../.local/state/bailey/commands/mail.yaml", "{class: irreversible-bounded, run: [echo, sent]}")
	w.box(spawnAs+`spawn "$plain
commands: [mail]
budget: {max_commands: 1}" 'bailey-guest call mail'`, "--command=mail").exits(0).prints("sent\n")
	w.reported("last", 0).says("children took 1 irreversible action").omits("0 irreversible")
	w.bailey("show", "last").exits(0).says("1 by its children")
}

func TestABrokenChainComesFirst(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	stream, err := c.js.Stream(t.Context(), "BAILEY_AUDIT")
	must(t, err)
	id := c.box("echo made > file", asJSON).exits(0).run().RunID
	c.reported(id, 0).says("Goal met", "Chain verified")

	parent := c.box(spawnAs+`spawn "$plain
budget: {max_commands: 1}" 'echo "grant: {}" > /tmp/m; bailey-guest spawn --manifest /tmp/m -- true'`, asJSON).exits(0).run().RunID
	child := c.family(parent).Children[0].RunID
	c.reported(parent, 0).says("Chain verified", child)

	// The store's owner rebuilds the stream without one of the first run's entries, and without the child.
	info, err := stream.Info(t.Context())
	must(t, err)
	c.pause("auditor")
	var kept []func()
	for seq := info.State.FirstSeq; seq <= info.State.LastSeq; seq++ {
		m, err := stream.GetMsg(t.Context(), seq)
		must(t, err)
		if cut := strings.HasSuffix(m.Subject, id) && strings.Contains(string(m.Data), "bailey.checkpoint.saved"); !cut && !strings.HasSuffix(m.Subject, child) {
			m.Header.Del("Nats-Expected-Last-Subject-Sequence")
			kept = append(kept, func() { c.publish(m.Subject, string(m.Data), m.Header) })
		}
	}
	must(t, c.js.DeleteStream(t.Context(), "BAILEY_AUDIT"))
	_, err = c.js.CreateStream(t.Context(), info.Config)
	must(t, err)
	for _, publish := range kept {
		publish()
	}

	page := c.reported(id, 8).says("Outcome unknown", "Chain BROKEN", "dropped or reordered")
	page.omits("Goal met", "Chain verified", "bailey apply")
	screen := c.bailey("show", id).exits(8)
	screen.omits("GoalMet")
	if !strings.HasPrefix(page.stdout, "The chain is broken.") || !strings.HasPrefix(screen.stdout, "BROKEN") {
		t.Errorf("the break is not first in %s or %s", page, screen)
	}
	c.bailey("report", id, asJSON, "-o", "page.html").exits(8).fails(refused, "chain_broken")
	c.sh("grep -q 'BROKEN CHAIN' page.html")
	c.reported(parent, 8).says("child "+child+": its chain is missing", "Unverified: Goal met").omits("Chain verified")
}
