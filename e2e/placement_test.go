package e2e

import (
	"strings"
	"syscall"
	"testing"
)

type hostData struct {
	Host, State    string
	Draining       bool
	Rungs          []string
	Labels         map[string]string
	Load, Capacity struct{ Boxes, Memory int }
}

func (w *world) hosts() map[string]hostData {
	w.t.Helper()
	all := map[string]hostData{}
	for _, h := range parse[struct{ Data struct{ Hosts []hostData } }](w.t, w.bailey("hosts", "--output", "json").exits(0).stdout).Data.Hosts {
		all[h.Host] = h
	}
	return all
}

// placements lists what the resolver has said of a run: hosts, and reasons for waiting.
func (w *world) placements(run string) string {
	w.t.Helper()
	var said []string
	for _, e := range entries(w.t, w.bailey("audit", "export", run).stdout) {
		if e.Verdict == "accepted" && (e.Event.Type == "bailey.run.placed.v1" || e.Event.Type == "bailey.run.queued.v1") {
			data := parse[struct {
				Reason string
				Holder struct{ Host string }
			}](w.t, string(e.Event.Data))
			said = append(said, data.Reason+data.Holder.Host)
		}
	}
	return strings.Join(said, " ")
}

func (w *world) awaitPlacements(run, want string) {
	w.t.Helper()
	eventually(w.t, run+" has been through: "+want, func() bool { return w.placements(run) == want })
}

// resumable prints how often it has started, which only its files can tell it.
const resumable = `echo x >> starts; echo "start $(wc -l < starts)"; exec sleep 600`

func TestPlacementOnAFleet(t *testing.T) {
	t.Parallel()
	f := fleetOf(t, 1)
	european := []string{"BAILEY_LABELS=region=eu", "BAILEY_MEMORY=1G"}
	f.addWorker("w2", european...)
	f.write("eu.yaml", "{grant: {filesystem: ReadWrite, exec: Sandboxed}, labels: {region: eu}}")
	operator, acme, pinned := f.as("operator"), f.addTenant("acme"), f.addTenant("pinned", "--ceiling", "eu.yaml", "--max-runs", "1")
	json := func(w *world, script string, flags ...string) result {
		return w.box(script, append(flags, "--output", "json")...)
	}
	const refused = "PRECONDITION_FAILED"

	json(acme, "true", "--label", "region=us").says("none of the 2 known hosts").fails(refused, "labels_not_offered")
	json(acme, "true", "--label", "region=eu", "--memory", "2G").says("On w2", "On w1").fails(refused, "larger_than_host")
	json(pinned, "true", "--label", "region=us").fails(refused, "over_ceiling")
	acme.bailey("hosts", "--output", "json").fails(refused, "hosts_hidden")
	acme.bailey("resolve", "--output", "json").fails(refused, "hosts_hidden")
	acme.bailey("hosts", "drain", "w2", "--output", "json").fails(refused, "not_operator")
	acme.bailey("doctor").exits(0).says("only its operator can see its hosts")
	operator.bailey("hosts", "drain", "w9").exits(3).says("w1, w2")

	held := pinned.detach(resumable, "--max-reprovisions", "0")
	pinned.logged(held, "start 1")
	if h := operator.hosts()["w2"]; h.State != "ready" || h.Labels["region"] != "eu" || h.Load.Boxes != 1 || h.Load.Memory != 256<<20 || h.Capacity.Memory != 1<<30 {
		t.Errorf("w2 is %+v", h)
	}
	second := pinned.detach("true")
	pinned.awaitPlacements(second, "at_quota")

	// Its only host is drained, and then restarted, and still it waits.
	operator.bailey("hosts", "drain", "w2", "--wait").exits(0).says("w2 is drained")
	pinned.awaitPlacements(held, "w2 hosts_away")
	f.running["worker-w2"].signal(syscall.SIGTERM)
	f.running["worker-w2"].wait()
	operator.bailey("hosts").exits(0).says("stopped,draining", "region=eu")
	f.bailey("cluster", "set", "tenant", "acme", "--queue-deadline", "1s").exits(0)
	json(acme, "true", "--label", "region=eu").says("deadline of 1s", "draining, stopped or lost").fails(refused, "queue_timeout")
	f.serve("worker-w2", european...)
	eventually(t, "w2 is drained after its restart", func() bool { return operator.hosts()["w2"].State == "drained" })
	operator.bailey("hosts", "undrain", "w2").exits(0)
	pinned.logged(held, "start 2")

	// With a second host to go to, it moves.
	f.addWorker("w3", european...)
	operator.bailey("hosts", "drain", "w2", "--wait").exits(0)
	pinned.logged(held, "start 3")
	pinned.bailey("stop", held).exits(0)
	pinned.bailey("wait", second).exits(0)
	if run, went := pinned.show(held), pinned.placements(held); run.Outcome != "Stopped" || run.Reprovisions != 0 || !run.AuditVerified || went != "w2 hosts_away w2 w3" {
		t.Errorf("it went through %q, and is %+v", went, run)
	}
}

func TestDrainingTheLocalDaemon(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "BAILEY_LABELS=disk=ssd")
	w.box("true", "--label", "disk=tape").exits(8).says("this host has disk=ssd")
	w.box("true", "--label", "disk=a", "--label", "disk=b").exits(2).says("both a and b")
	run := w.detach(resumable, "--label", "disk=ssd")
	w.logged(run, "start 1")
	for name := range w.hosts() {
		w.bailey("hosts", "drain", name, "--wait").exits(0)
		w.bailey("resolve").exits(0).says("hosts undrain " + name)
		w.bailey("hosts", "undrain", name).exits(0)
	}
	w.logged(run, "start 2")
	w.bailey("stop", run).exits(0)
}
