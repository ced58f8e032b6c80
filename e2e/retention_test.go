package e2e

import (
	"strings"
	"syscall"
	"testing"
)

func TestATenantsDataGoesByGCAndByRetention(t *testing.T) {
	t.Parallel()
	f := fleetOf(t, 1)
	f.launch("supervisor-2")
	acme, other := f.addTenant("acme"), f.addTenant("other")
	f.bailey("cluster", "add", "reader", "eye", "--tenant=acme").exits(0)
	reader := f.as("reader-eye")
	f.write("given", "text")
	work := func(w *world) string {
		return w.box("echo said; echo made > file", "--workspace=.", asJSON).exits(0).run().RunID
	}
	whole := func(w *world, id string) {
		t.Helper()
		w.bailey("logs", id).exits(0).prints("said\n")
		w.bailey("diff", id).exits(0).says("+made")
	}
	gone := func(w *world, id string) {
		t.Helper()
		w.bailey("logs", id).exits(0).prints("").says("no longer stored")
		w.bailey("diff", id).exits(3).says("no longer stored", "retention")
		w.box("true", "--from", id).exits(3).says("no longer stored")
		w.bailey("audit", "verify", id).exits(0)
	}
	mine, theirs := work(acme), work(other)

	acme.reported(mine, 0).says("Chain verified", "+made", "stdout said")
	reader.reported(mine, 0).says("Chain verified", "The files cannot be read", "The output cannot be read").omits("+made", "stdout said")
	reader.bailey("wait", mine).exits(0)
	reader.bailey("audit", "verify", mine[:6]).exits(0)
	for _, args := range [][]string{{"gc"}, {"logs", mine}, {"diff", mine}, {"secret", "list"}, {"audit", "ignored"}, {"run", "true"}} {
		reader.bailey(append([]string{asJSON}, args...)...).exits(8).fails(refused, "not_permitted")
	}

	f.as("operator").bailey("gc").exits(2).says("--tenant")
	f.as("operator").bailey("gc", "--tenant=acme", "--older-than=0", "--dry-run").exits(0).says("output of 1 run")

	// An auditor that is behind looks to a tenant just as a mirror that is.
	f.running["auditor-1"].signal(syscall.SIGSTOP)
	stock := f.peer("tenant-acme")
	stock.publish("bailey.request.acme.late", request("late", "echo early; sleep "+marker(), ""), nil)
	show, wait, gc := acme.start(nil, "show", "late"), acme.start(nil, "wait", "late"), acme.start(nil, "gc", "--older-than=0")
	acme.bailey("show", "unknown").exits(3)
	reader.bailey("show", "unknown").exits(3)
	whole(acme, mine)
	f.running["auditor-1"].signal(syscall.SIGCONT)
	if shown := show.wait(); !shown.state.Success() {
		shown.says("no record of it has appeared") // on a slow machine
	}
	gc.wait().exits(0).says("output of 1 run")
	gone(acme, mine)
	whole(other, theirs)
	acme.logged("late", "early")

	// Retention needs no command, spares the open run, and leaves a tenant without it alone.
	mine = work(acme)
	f.bailey("cluster", "set", "tenant", "acme", "--retain=1s").exits(0)
	eventually(t, "the files have gone", func() bool { return strings.Contains(acme.bailey("diff", mine).stderr, "no longer stored") })
	gone(acme, mine)
	whole(other, theirs)
	acme.bailey("logs", "late").prints("early\n")
	acme.bailey("stop", "--force", "late").exits(0)
	wait.wait().exits(125).says("Stopped")
	for _, name := range []string{"supervisor-1", "supervisor-2"} {
		if log := f.running[name].stderr.String(); strings.Contains(log, "could not apply") {
			t.Errorf("%s: %s", name, log)
		}
	}
}
