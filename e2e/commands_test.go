package e2e

import (
	"strings"
	"testing"
)

func TestMediatedCommands(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	const registry = "../.local/state/bailey/commands/"
	w.write(registry+"mail.yaml", `
class: irreversible-bounded
cost: {money: 0.25}
arguments: {type: object, required: [to]}
run: [sh, -c, 'cat >> ../outbox; echo "sent $(wc -c < ../outbox)"']
`)
	w.write(registry+"wipe.yaml", "{class: irreversible-consequential, run: [touch, ../wiped]}")
	w.write(registry+"time.yaml", "{class: reversible-cheap, run: [sh, -c, 'echo noon; exit 4']}")
	w.box("true", "--command", "absent", asJSON).exits(8).fails(refused, "command_unregistered")

	// The first box dies after it has sent the mail, and the second asks again.
	r := w.box(`
		bailey-guest call --key first mail '{"to": "a"}'
		[ $BAILEY_ATTEMPT = 2 ] || bailey-guest dispose
		bailey-guest call wipe; echo wipe $?
		bailey-guest call time; echo time $?
		bailey-guest call mail; echo mail $?`,
		"--command", "mail", "--command", "wipe", "--max-money", "1")
	r.exits(0).prints("sent 10\nsent 10\nwipe 8\ntime 8\nmail 2\n").says("add --command time", "spent $0.25 of $1.00, 1 command")
	if outbox := w.read(registry + "../outbox"); outbox != `{"to":"a"}` {
		t.Errorf("the host sent %s", outbox)
	}
	w.sh("test ! -e " + registry + "../wiped")
	if counts := w.accepted("last"); counts["effect.allowed"] != 1 || counts["budget.charged"] != 1 || counts["effect.denied"] != 3 {
		t.Errorf("the chain holds %v", counts)
	}

	w.write(registry+"slow.yaml", "{class: reversible-cheap, timeout: 1h, run: [sh, -c, 'touch ../begun; exec sleep 3000']}")
	id := w.detach("bailey-guest call slow", "--command", "slow")
	eventually(t, "the command has begun", func() bool { return w.exec(nil, "test", "-e", registry+"../begun").state.Success() })
	w.bailey("stop", "--force", id).exits(0).says("Stopped")

	// The budget is the run's and not the box's, and ends it whatever the program's status.
	for _, rung := range []string{"namespace", "process"} {
		r = w.box(`bailey-guest call time; [ $BAILEY_ATTEMPT = 2 ] || bailey-guest dispose; bailey-guest call time; bailey-guest call time; echo kept > work`,
			"--command", "time", "--max-commands", "2", "--rung", rung, asJSON)
		if run := r.exits(124).ended("BudgetExhausted", 1); run.Stdout != "noon\nnoon\n" || !strings.Contains(run.Problem.Hint, "--max-commands") {
			t.Errorf("got %s", r)
		}
		w.box("cat work", "--from", "last").exits(0).prints("kept\n")
	}
}
