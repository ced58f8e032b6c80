package e2e

import (
	"strings"
)

// edgeData is what a run's JSON says of its dealings with the outside.
type edgeData struct {
	runData
	Spent    int64 `json:"money_spent_millionths"`
	APICalls int   `json:"api_calls_used"`
	Commands int   `json:"commands_used"`
	Denied   []denial
}

// dollar is in millionths.
const dollar = 1_000_000

type effect struct {
	Kind, Host, Method, Path string
	Port                     int
}

type denial struct {
	effect
	Reason, Hint string
	Count        int
	Expected     bool
}

// edge is ended, for a run that had a network.
func (r result) edge(outcome string, reprovisions int) edgeData {
	r.t.Helper()
	r.ended(outcome, reprovisions)
	return parse[envelope[edgeData]](r.t, r.stdout).Data
}

// succeeded shows the program's own stderr if it did not.
func (r result) succeeded() edgeData {
	r.t.Helper()
	if run := r.run(); run.Outcome != "GoalMet" {
		r.t.Fatalf("%s, with stdout %s\nand stderr %s", run.Outcome, run.Stdout, run.Stderr)
	}
	return r.exits(0).edge("GoalMet", 0)
}

// denials counts those of one host.
func (d edgeData) denials(host string) (n int) {
	for _, denied := range d.Denied {
		if denied.Host == host {
			n += denied.Count
		}
	}
	return n
}

// receipt is an allowed effect, and what came of it.
type receipt struct {
	effect
	outcome
}

type outcome struct {
	Status    int
	Sent      int `json:"bytes_sent"`
	Received  int `json:"bytes_received"`
	Unsettled bool
}

// receipts reads the chain of a run that had one box.
func (w *world) receipts(run string) (all []receipt) {
	w.t.Helper()
	index := map[int]int{}
	for _, e := range entries(w.t, w.bailey("audit", "export", run).exits(0).stdout) {
		allowed := e.Event.Type == "bailey.effect.allowed.v1"
		if e.Verdict != "accepted" || !allowed && e.Event.Type != "bailey.budget.charged.v1" {
			continue
		}
		data := parse[struct {
			Step   int
			Of     int `json:"of_step"`
			Effect effect
			Result outcome
		}](w.t, string(e.Event.Data))
		if allowed {
			index[data.Step], all = len(all), append(all, receipt{effect: data.Effect})
		} else if i, found := index[data.Of]; found {
			all[i].outcome = data.Result
		}
	}
	return all
}

// secret stores a key, bound to hosts.
func (w *world) secret(name, key string, hosts ...string) {
	w.t.Helper()
	args := []string{"secret", "set", name}
	for _, host := range hosts {
		args = append(args, "--host", host)
	}
	cmd := w.command("bailey", args...)
	// Secrets are kept in the perimeter's home, or in the vault that a fleet's credential names.
	cmd.Stdin, cmd.Env = strings.NewReader(key+"\n"), append(cmd.Env, "BAILEY_SERVER=")
	w.spawn(cmd).wait().exits(0).omits(key)
}

// openCeiling lets runs on a shared bus map names and use secrets.
func (c *cluster) openCeiling() {
	c.write(c.home+"/ceilings/local.yaml", "grant: {filesystem: ReadWrite, network: Full, exec: Sandboxed}\nhosts: ['*']\nsecrets: ['*']\n")
}

// online is the start of a manifest that has a network.
const online = "grant: {filesystem: ReadWrite, network: Allowlist, exec: Sandboxed}\n"
