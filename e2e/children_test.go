package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// spawnAs defines a shell function that spawns a script, given the text of a manifest and perhaps flags.
const spawnAs = `spawn() { m=$(mktemp); printf '%s\n' "$1" > $m; script=$2; shift 2; bailey-guest spawn --manifest $m "$@" -- sh -c "$script"; }
plain='grant: {filesystem: ReadOnly, network: None, exec: Sandboxed}'
`

// lineage is what a parent's chain says of its children.
type lineage struct {
	denied []problem
	ended  []childEnded
}

type childEnded struct {
	Run, Outcome, Rung string
	AuditHead          string `json:"audit_head"`
}

func (w *world) lineage(run string) (l lineage) {
	w.t.Helper()
	for _, e := range entries(w.t, w.bailey("audit", "export", run).exits(0).stdout) {
		switch e.Event.Type {
		case "bailey.effect.denied.v1":
			l.denied = append(l.denied, parse[struct{ Problem problem }](w.t, string(e.Event.Data)).Problem)
		case "bailey.budget.charged.v1":
			if child := parse[struct{ Child *childEnded }](w.t, string(e.Event.Data)).Child; child != nil && e.Verdict == "accepted" {
				l.ended = append(l.ended, *child)
			}
		}
	}
	return l
}

func TestAChildRunsNarrowerInItsOwnBox(t *testing.T) {
	w := newWorld(t)
	w.write("project/given", "from the user\n")
	w.write("shown/inside", "")
	w.sh("ln -s /etc shown/out").exits(0)
	run := w.box(spawnAs+`echo from the parent > made; echo private > $HOME/own
		echo piped | spawn "$plain" 'cat given made -; touch x || cat $HOME/own || echo "$SHOWN$HIDDEN"; exit 3' --workspace --stdin --env SHOWN=set; echo "status $?"
		spawn "$plain" 'ls /workspace'
		for wider in 'grant: {filesystem: Full, network: None, exec: None}' "$plain
image: /etc" "$plain
rung: process" "$plain
budget: {wall_clock_secs: 9999}" "$plain
mounts: [`+w.work+`/shown/out]" 'grnat: 1'; do spawn "$wider" 'echo escaped'; echo "status $?"; done`,
		asJSON, "--workspace=project", "--env=HIDDEN=leaked", "--mount-ro=shown").exits(0).ended("GoalMet", 0)
	if want := "from the user\nfrom the parent\npiped\nset\nstatus 3\n" + strings.Repeat("status 8\n", 5) + "status 2\n"; run.Stdout != want {
		t.Fatalf("got %q and %s", run.Stdout, run.Stderr)
	}
	l := w.lineage(run.RunID)
	if len(l.denied) != 6 || len(l.ended) != 2 {
		t.Fatalf("%+v", l)
	}
	for i, field := range []string{"grant.filesystem", "image", "rung", "budget.wall_clock_secs", "mounts", "grnat"} {
		if !strings.Contains(l.denied[i].Message, field) {
			t.Errorf("want %s named in %+v", field, l.denied[i])
		}
	}
	first := l.ended[0]
	w.bailey("audit", "export", first.Run).exits(0).says(first.AuditHead, `"parent":{"run":"`+run.RunID)
	w.bailey("show", "last").exits(0).says(run.RunID, first.Run[:8], l.ended[1].Run[:8])
}

func TestTenChildrenCannotSpendMoreThanTheirParentHas(t *testing.T) {
	sealed(t, func(t *testing.T, n *internet) {
		w, site := newWorld(t, n.trust()), n.site(t, hello)
		w.write("m.yaml", online+fmt.Sprintf("egress: [paid.test]\nhosts: ['paid.test:%s']\nhttp: [{host: paid.test, price: 0.10}]\n", site.Addr))
		run := w.box(spawnAs+`with() { printf '%segress: [paid.test]\nbudget: {max_money_cents: %s, max_api_calls: 99}' '`+online+`' $1; }
			spawn "$(with 100)" true && echo refunded
			spawn "$(with 30)" 'curl -sk https://paid.test/[1-3] >/dev/null' && echo spent
			spawn "$(with 71)" true || echo refused
			for i in 0 1 2 3 4 5 6 7 8 9; do spawn "$(with 70)" 'curl -sk https://paid.test/[1-20] >/dev/null' & done; wait`,
			asJSON, "--manifest=m.yaml", "--max-money=1").exits(0).edge("GoalMet", 0)
		l := w.lineage(run.RunID)
		if run.Stdout != "refunded\nspent\nrefused\n" || len(site.Requests()) != 10 || run.Spent != dollar || len(l.ended) != 3 || l.ended[2].Outcome != "BudgetExhausted" {
			t.Errorf("%d calls reached the site, for %d millionths: %+v\n%s%s", len(site.Requests()), run.Spent, l, run.Stdout, run.Stderr)
		}
		if why := l.denied[0]; why.Reason != "over_parents_budget" || !strings.Contains(why.Message, "max_money_cents asks for 71, but the parent has 70") {
			t.Errorf("%+v", why)
		}
	})
}

func TestAChildEndsWithItsCallerAndItsParentsBox(t *testing.T) {
	w, mark := newWorld(t), marker()
	// The first box is destroyed, the second is killed with the daemon, and the third exits.
	id := w.detach(spawnAs+`printf '%s\nbudget: {max_commands: 6}' "$plain" > /tmp/m; mkfifo /tmp/up
		begin() { bailey-guest spawn --manifest /tmp/m -- sh -c "echo; exec sleep `+mark+`" > /tmp/up & read up < /tmp/up || exit 9; }
		begin
		case $BAILEY_ATTEMPT in
		1) kill -9 $!; until spawn "$(cat /tmp/m)" true 2>/dev/null; do :; done; begin; bailey-guest dispose;;
		2) echo second; wait;;
		esac`, "--max-commands=12")
	w.logged(id, "second")
	w.killDaemon()
	run := w.bailey(asJSON, "wait", id).exits(0).edge("GoalMet", 2)
	var got []string
	for _, child := range w.lineage(id).ended {
		got = append(got, child.Outcome+" "+w.show(child.Run).Problem.Reason)
	}
	if want := "[Stopped caller_gone GoalMet  Stopped caller_gone Stopped parent_gone Stopped caller_gone]"; fmt.Sprint(got) != want || run.Commands != 5 {
		t.Errorf("%d commands used, by %v", run.Commands, got)
	}
	eventually(t, "no child is left", func() bool { return len(processesWith("sleep\x00"+mark)) == 0 })
}

func TestDepthAndFanOutAreBounded(t *testing.T) {
	w := newWorld(t)
	w.write("deep/down.sh", `echo "down $1"; printf 'grant: {filesystem: ReadOnly, network: None, exec: Sandboxed}\nbudget: {max_commands: %s}' $1 > /tmp/m
		bailey-guest spawn --manifest /tmp/m --workspace -- sh down.sh $(($1 - 1))`)
	w.box("sh down.sh 9", "--workspace=deep").exits(8).prints("down 9\ndown 8\ndown 7\ndown 6\ndown 5\n").says("at most 4 generations")
	w.box(spawnAs + `mkfifo /tmp/said; exec 3<>/tmp/said
		for i in $(seq 16); do spawn "$plain" 'echo; exec sleep 600' >&3 & done
		for i in $(seq 16); do read up <&3; done
		spawn "$plain" true`).exits(8).says("16 children")
}

func TestAPipelineOfChildrenSharesOneBudgetAndHidesNoDenial(t *testing.T) {
	t.Parallel()
	newWorld(t).box(spawnAs+`printf '%s\nbudget: {max_commands: 20}' "$plain" > /tmp/m
		filter() { bailey-guest spawn --manifest /tmp/m --stdin -- sh -c "$1" 2>/dev/null; }
		echo hi | filter 'tr h H' | filter 'tr i I; bailey-guest call fs.delete_all; true'`, "--max-commands=30").
		exits(0).prints("HI\n").says("2 child runs, 1 denial among them")
}
