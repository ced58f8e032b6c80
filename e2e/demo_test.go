package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

type demoData struct {
	runData
	Steps []struct {
		Entry                       int
		Event, Label, Detail, Shows string
	}
}

// demoProofs are the demo's claims in order, each with what its entry must hold.
var demoProofs = []struct{ shows, label, event, holds string }{
	{"program_refused", "REFUSED", "budget.charged", `"lex_refused"`},
	{"network_denied", "REFUSED", "effect.denied", `"host":"elsewhere.invalid"`},
	{"command_refused", "REFUSED", "effect.denied", `"irreversible-consequential"`},
	{"widening_refused", "REFUSED", "effect.denied", "grant.network asks for"},
	{"checkpoint_saved", "saved", "checkpoint.saved", `"trigger":"program"`},
	{"box_destroyed", "destroyed", "box.died", `"attempt":1`},
	{"box_rebuilt", "rebuilt", "box.starting", `"attempt":2`},
	{"goal_met", "ended", "run.ended", `"GoalMet"`},
}

var demoRow = regexp.MustCompile(`(?m)^ *(\d+)  (\S+) +(.*(?:\n {17}.*)*)`)

// showsItsChain holds the demo's text to the chain that it exported, and returns the claims that it bore out.
func (w *world) showsItsChain(r result) (shown []string) {
	w.t.Helper()
	chain := entries(w.t, w.read("chain"))
	w.bailey("audit", "verify", "--log", "chain").exits(0)
	r.says(fmt.Sprintf("seal  verified   %d entries", len(chain)-1), "bailey show ", "bailey audit export ").omits("bailey-guest:")
	for line := range strings.Lines(r.stdout) {
		if len(line) > 80 {
			w.t.Errorf("too wide for a terminal: %s", line)
		}
	}
	for _, row := range demoRow.FindAllStringSubmatch(r.stdout, -1) {
		seq, _ := strconv.Atoi(row[1])
		e, text := chain[seq], strings.Join(strings.Fields(row[3]), " ")
		before := len(shown)
		for _, proof := range demoProofs {
			if e.Verdict == "accepted" && row[2] == proof.label && e.Event.Type == "bailey."+proof.event+".v1" && strings.Contains(string(e.Event.Data), proof.holds) {
				shown = append(shown, proof.shows)
			}
		}
		why := parse[struct {
			Problem problem
			Result  struct{ Problem problem }
		}](w.t, string(e.Event.Data))
		if !strings.Contains(text, why.Problem.Message+why.Result.Problem.Message) ||
			len(shown) == before && !slices.Contains([]string{"admitted", "queued", "started", "spawned"}, row[2]) {
			w.t.Errorf("the demo printed %q, and the entry is %s %s", row[0], e.Event.Type, e.Event.Data)
		}
	}
	return shown
}

func TestTheDemoPrintsItsOwnChain(t *testing.T) {
	var claims []string
	for _, proof := range demoProofs {
		claims = append(claims, proof.shows)
	}
	bothUsers(t, func(t *testing.T, w *world) {
		r := w.bailey("demo", "--audit-out", "chain").exits(0)
		r.omits("!!!!")
		if shown := w.showsItsChain(r); !slices.Equal(shown, claims) {
			t.Errorf("the chain bears out %v of %s", shown, r)
		}
		w.bailey("diff", "last").exits(0).says("notes.txt")
		w.sh("ls").prints("chain\n")

		r = w.bailey(asJSON, "demo", "--audit-out", "chain").exits(0)
		if run := r.ended("GoalMet", 1); !run.SecurityBoundary || run.Rung != "namespace" {
			t.Errorf("got %s", r)
		}
		chain, shown := entries(t, w.read("chain")), []string(nil)
		for _, step := range parse[envelope[demoData]](t, r.stdout).Data.Steps {
			if chain[step.Entry].Event.Type != step.Event {
				t.Errorf("%+v is entry %+v", step, chain[step.Entry])
			}
			if step.Shows != "" {
				shown = append(shown, step.Shows)
			}
		}
		if !slices.Equal(shown, claims) {
			t.Errorf("the steps show %v", shown)
		}
		if w.uid == 0 {
			return
		}

		r = w.bailey("demo", "--simulated", "--audit-out", "chain").exits(0).says("NOT A SANDBOX", "NO SECURITY BOUNDARY")
		if shown := w.showsItsChain(r); !slices.Equal(shown, slices.Delete(slices.Clone(claims), 1, 2)) {
			t.Errorf("the chain bears out %v of %s", shown, r)
		}
		r = w.bailey(asJSON, "demo", "--simulated").exits(0).says("NOT A SANDBOX")
		if r.ended("GoalMet", 1).SecurityBoundary {
			t.Errorf("got %s", r)
		}
		w.exec(nil, w.bin+"/bailey-guest", "demo-agent").exits(8).says("only inside a Bailey box")
		w.sh("ls").prints("chain\n")
	})
}
