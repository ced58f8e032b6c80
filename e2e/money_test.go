package e2e

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/e2e/internal/mock"
)

// flags give a run the account's Anthropic key, and a cap.
func (a *account) flags(dollars string, more ...string) []string {
	return append([]string{"--secret=ANTHROPIC_API_KEY", "--allow", anthropicHost, mapped(anthropicHost, a.site), "--max-money", dollars}, more...)
}

// ask defines a shell function that streams an answer, given a model, an output limit, and perhaps a query and flags for curl.
const ask = `ask() {
	body='{"model": "'$1'", "max_tokens": '$2', "stream": true, "messages": [{"role": "user", "content": "Hello."}]}'
	shift 2
	curl -fsSN -H "x-api-key: $ANTHROPIC_API_KEY" --json "$body" https://api.anthropic.com/v1/messages"$@"
}
`

func (a *account) billed(run edgeData) {
	a.t.Helper()
	if tally := a.provider.Tally(); run.Spent != tally || tally == 0 {
		a.t.Errorf("Bailey counts %d millionths, and the provider %d", run.Spent, tally)
	}
}

func (w *world) copyIn(name string) {
	w.t.Helper()
	text, err := os.ReadFile("testdata/" + name)
	must(w.t, err)
	w.write(name, string(text))
}

func TestTheOfficialSDKsAreMeteredToTheMillionth(t *testing.T) {
	sealed(t, func(t *testing.T, n *internet) {
		sdks := installed(t, "sdks", true)
		a := n.account(newWorld(t), func(call mock.Call) mock.Reply {
			if strings.Contains(call.Body, "overload") {
				return mock.Reply{Status: 529}
			}
			return mock.Reply{Text: "hello", Tokens: 101 * call.Number, Tool: &mock.ToolCall{Name: call.Tools[0], Arguments: `{"city": "Oslo"}`}}
		}, anthropicHost, openAIHost)
		a.copyIn("sdks.py")
		run := a.bailey(asJSON, "run", "--workspace=.", "--mount-ro", sdks, "--max-money=5", "--preset=anthropic", "--preset=openai",
			mapped(anthropicHost, a.site), mapped(openAIHost, a.site), "--", sdks+"/bin/python", "sdks.py").succeeded()
		const want = "messages hello Oslo\nmessages hello Oslo\ncounted True\nchat hello Oslo\nchat hello\n" +
			"responses hello Oslo\nresponses hello Oslo\nmodels []\nerror 529\n"
		if run.Stdout != want || run.APICalls != len(a.site.Requests()) || len(run.Denied) > 0 {
			t.Errorf("the provider had %d requests from %+v", len(a.site.Requests()), run)
		}
		a.billed(run)
	})
}

func TestAnEndlessJobUsesMostOfItsCapAndNoMore(t *testing.T) {
	sealed(t, func(t *testing.T, n *internet) {
		// The worst time for a cut is the first call, which reserves the most, and early, when it has earned the least.
		a := n.account(newWorld(t), func(call mock.Call) mock.Reply {
			if call.Number == 1 {
				return mock.Reply{Text: "I was saying", Cut: true}
			}
			return mock.Reply{Text: "more", Tokens: 4000}
		})
		a.copyIn("endless.py")
		run := a.box("exec python3 endless.py", a.flags("5", asJSON, "--workspace=.")...).exits(124).edge("BudgetExhausted", 0)
		tally, calls := a.provider.Tally(), len(a.provider.Calls())
		t.Logf("in %d calls the provider billed %d millionths, and Bailey counts %d", calls, tally, run.Spent)
		if tally <= 4*dollar || run.Spent <= tally || run.Spent > 5*dollar || run.Stdout != "cut\nstatus 402\n" {
			t.Errorf("the provider billed %d millionths to %+v", tally, run)
		}
		saved := func() int { return strings.Count(a.bailey("diff", "last").exits(0).stdout, "+answer\n") }
		if saved() != calls-1 {
			t.Errorf("%d of %d answers were saved", saved(), calls-1)
		}

		next := a.bailey(asJSON, "run", "--from=last", "--max-money=1").exits(124).edge("BudgetExhausted", 0)
		if more := a.provider.Tally() - tally; more != next.Spent || more <= dollar/2 || more > dollar {
			t.Errorf("on a new budget the provider billed %d millionths, and Bailey counts %d", more, next.Spent)
		}
		if want := len(a.provider.Calls()) - 1; saved() != want {
			t.Errorf("%d of %d answers were saved", saved(), want)
		}
	})
}

func TestAStreamArrivesAsItIsSentAndACutOneIsCharged(t *testing.T) {
	sealed(t, func(t *testing.T, n *internet) {
		paused := make(chan struct{})
		a := n.account(newWorld(t), func(call mock.Call) mock.Reply {
			return []mock.Reply{{Text: "first", Midway: func() { <-paused }}, {Text: "second", Cut: true}, {Text: "third"}}[call.Number-1]
		})
		cli := a.start(nil, boxed(ask+"for i in 1 2 3; do ask claude-opus-5 1000 || echo broken $i; done", a.flags("5")...)...)
		cli.printed(`"first"`)
		close(paused)
		out := cli.wait().exits(0).says("broken 2", `"second"`, `"third"`).stdout
		run := a.bailey(asJSON, "wait", "last").edge("GoalMet", 0)
		if strings.Count(out, "event: message_stop") != 2 || strings.Count(out, "broken") != 1 {
			t.Errorf("want two whole streams in %s", out)
		}
		// The cut call may have cost its 1,000 tokens, at $25 a million.
		unsettled := slices.DeleteFunc(a.receipts("last"), func(r receipt) bool { return !r.Unsettled })
		if len(unsettled) != 1 || run.Spent <= 25_000 || run.Spent <= a.provider.Tally() {
			t.Errorf("Bailey counts %d millionths and the provider %d, with %+v unsettled", run.Spent, a.provider.Tally(), unsettled)
		}
	})
}

func TestParallelCallsAndARebuildGetNoFreshMoney(t *testing.T) {
	sealed(t, func(t *testing.T, n *internet) {
		// Without -k, curl reads the whole CA bundle fifty times.
		const burst = `trap '' TERM; burst() { call "?n=[1-$1]" --parallel --parallel-immediate -k > /dev/null; true; }
			`
		for _, job := range []struct {
			name, script string
			rebuilds     int
		}{
			{"then a rebuild", "burst 50; bailey-guest dispose", 0},
			{"after a rebuild", "[ $BAILEY_ATTEMPT = 1 ] && burst 6 && bailey-guest dispose; burst 50", 1},
		} {
			t.Run("a flat price, "+job.name, func(t *testing.T) {
				w, site := newWorld(t, n.trust()), n.site(t, hello)
				w.write("m.yaml", online+fmt.Sprintf("egress: [paid.test]\nhosts: ['paid.test:%s']\nhttp: [{host: paid.test, price: 0.10}]\n", site.Addr))
				run := w.box(burst+`call() { curl -s https://paid.test/"$@"; }; `+job.script, asJSON, "--manifest=m.yaml", "--max-money=1").
					exits(124).edge("BudgetExhausted", job.rebuilds)
				if len(site.Requests()) != 10 || run.Spent != dollar {
					t.Errorf("%d calls reached the site, for %d millionths", len(site.Requests()), run.Spent)
				}
			})
			t.Run("a model, "+job.name, func(t *testing.T) {
				a := n.account(newWorld(t), func(mock.Call) mock.Reply { return mock.Reply{Text: "words", Tokens: 10_000} })
				run := a.box(burst+ask+`call() { ask dime 10000 "$@"; }; `+job.script, a.flags("1", asJSON, "--price=dime=0,10")...).
					exits(124).edge("BudgetExhausted", job.rebuilds)
				// More than ten may get through, as the last ones have their limits lowered.
				if tally := a.provider.Tally(); tally <= dollar*8/10 || run.Spent < tally || run.Spent > dollar {
					t.Errorf("the provider billed %d millionths, and Bailey counts %d", tally, run.Spent)
				}
			})
		}
	})
}

func TestCallsAreCountedAcrossARebuild(t *testing.T) {
	sealed(t, func(t *testing.T, n *internet) {
		w := newWorld(t, n.trust())
		job := func(limit string, site *mock.Site) result {
			return w.box(`curl -s http://a.test; curl -s http://a.test; [ $BAILEY_ATTEMPT = 1 ] && bailey-guest dispose; true`,
				asJSON, "--allow=a.test", mapped("a.test", site), "--max-calls", limit)
		}
		enough, short := n.site(t, hello), n.site(t, hello)
		if run := job("4", enough).exits(0).edge("GoalMet", 1); run.APICalls != 4 || enough.Connections() != 4 {
			t.Errorf("with four calls, the site had %d from %+v", enough.Connections(), run)
		}
		if run := job("3", short).exits(124).edge("BudgetExhausted", 1); run.APICalls != 3 || short.Connections() != 3 {
			t.Errorf("with three calls, the site had %d from %+v", short.Connections(), run)
		}
	})
}

func TestAnUnpricedModelIsRefusedWithTheFlagThatPricesIt(t *testing.T) {
	sealed(t, func(t *testing.T, n *internet) {
		a := n.account(newWorld(t), func(mock.Call) mock.Reply { return mock.Reply{Text: "words"} })
		a.box(ask+"ask dime 100", a.flags("1")...).exits(22).says(fmt.Sprint(http.StatusForbidden), "--price dime=")
		if len(a.site.Requests()) > 0 {
			t.Fatal("the call reached the provider")
		}
		a.billed(a.box(ask+"ask dime 100", a.flags("1", asJSON, "--price=dime=0,10")...).succeeded())
	})
}

func TestAnOrdinaryUserGetsTheSameEdge(t *testing.T) {
	sealed(t, func(t *testing.T, n *internet) {
		a, denied := n.account(worldOf(t, ordinaryUID), func(mock.Call) mock.Reply { return mock.Reply{Text: "words"} }), n.site(t, hello)
		r := a.box(ask+"env; ask claude-opus-5 1000 && ! curl -s http://denied.test", a.flags("1", asJSON, mapped("denied.test", denied))...)
		r.exits(0).says("message_stop", "ANTHROPIC_API_KEY=").omits(a.provider.Key)
		run := r.edge("GoalMet", 0)
		a.billed(run)
		if denied.Connections() > 0 || run.denials("denied.test") == 0 {
			t.Errorf("the denied site had %d connections from %+v", denied.Connections(), run)
		}
	})
}
