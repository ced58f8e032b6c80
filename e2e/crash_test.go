package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
)

// stage parks a run at one point of its life, by pausing the service that would move it on.
type stage struct {
	name, pause string
	// running means that the pause comes once the program runs, and the program then finishes.
	running bool
	reached string
	script  string
}

var stages = []stage{
	{name: "requested", pause: "checker"},
	{name: "admitted", pause: "resolver", reached: "run.admitted"},
	{name: "placed", pause: "perimeter", reached: "run.placed"},
	{name: "starting", pause: "auditor", reached: "box.starting"},
	{name: "running", running: true},
	{name: "checkpointing", pause: "auditor", running: true, reached: "checkpoint.saved", script: "bailey-guest checkpoint"},
	{name: "down", pause: "supervisor", running: true, reached: "box.died", script: "[ $BAILEY_ATTEMPT = 1 ] && bailey-guest dispose"},
	{name: "exited", pause: "supervisor", running: true, reached: "box.exited"},
	{name: "unsealed", pause: "auditor", running: true, reached: "run.ended"},
}

func (c *cluster) park(id string, s stage) {
	c.t.Helper()
	if !s.running {
		c.pause(s.pause)
	}
	c.submit(id, "echo ready; cat\n"+s.script+"\necho done | tee file", `, "stdin": "stream"`)
	if s.running {
		c.awaitOutput(id, "ready")
	}
	if s.running && s.pause != "" {
		c.pause(s.pause)
		c.endInput(id)
	}
	if s.reached != "" {
		c.await(id, s.reached)
	}
}

func TestEachServiceIsKilledAtEachStage(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "BAILEY_LEASE=1m")
	for _, s := range stages {
		for _, victim := range serviceNames {
			id := s.name + "-" + victim
			c.park(id, s)
			c.restart(victim)
			if s.pause != "" {
				c.resume(s.pause)
			}
			c.endInput(id)

			rebuilds := 0
			if s.name == "down" || victim == "perimeter" && slices.Contains([]string{"starting", "running", "checkpointing"}, s.name) {
				rebuilds = 1
			}
			run := c.bailey("wait", id, asJSON).exits(0).ended("GoalMet", rebuilds)
			events := c.accepted(id)
			if strings.Count(run.Stdout, "done") != 1 || c.published(id, "run.ended") != 1 || events["run.admitted"] != 1 || events["box.starting"] != 1+rebuilds {
				t.Fatalf("%s printed %q, and its chain holds %v", id, run.Stdout, events)
			}
			c.sh("bailey audit export " + id + " | bailey audit verify --log - && bailey diff " + id).says("+done")
		}
	}
}

// The stages above are where a run rests. This kills services while they are at work.
func TestServicesAreKilledAtRandom(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	random := rand.New(rand.NewPCG(1, 2))
	var ids []string
	for range 30 {
		for range 3 {
			id := fmt.Sprint("r", len(ids))
			body := request(id, "echo "+id+" > f; bailey-guest checkpoint; cat f", "")
			c.publish("bailey.request.local."+id, strings.Replace(body, `{"grant"`, `{"recovery": {"max_reprovisions": 100}, "grant"`, 1), nil)
			ids = append(ids, id)
		}
		c.await(ids[len(ids)-3], []string{"run.admitted", "run.placed", "box.starting", "checkpoint.saved", "box.exited"}[random.IntN(5)])
		c.restart(serviceNames[random.IntN(len(serviceNames))])
	}
	for _, id := range ids {
		run := c.bailey("wait", id, asJSON).exits(0).run()
		if events := c.accepted(id); !run.AuditVerified || !strings.HasSuffix(run.Stdout, id+"\n") || events["run.ended"] != 1 || events["box.exited"] != 1 {
			t.Fatalf("%+v, and its chain holds %v", run, events)
		}
	}
}

func TestWithNoAuditorNoBoxStarts(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.services["auditor"].kill()
	cli := c.start(nil, boxed("echo ran")...)
	// A run that reaches the end of its clock shows that waiting is all that happens.
	c.publish("bailey.request.local.timed", strings.Replace(request("timed", "echo ran", ""), `{"grant"`, `{"budget": {"wall_clock_secs": 3}, "grant"`, 1), nil)
	c.await("timed", "run.ended")
	cli.printed("the auditor has not recorded it")
	if c.published("*", "box.starting") != 2 || c.output("*") != "" {
		t.Fatalf("with no auditor, boxes printed %q", c.output("*"))
	}
	c.serve("auditor", "auditor")
	cli.wait().exits(0).prints("ran\n").says("audit verified")
	c.bailey("wait", "timed", asJSON).exits(124).ended("BudgetExhausted", 0)
}

func TestALostHostsRunMovesAndItsOldBoxIsFenced(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "BAILEY_LEASE=3s")
	name := marker()
	c.submit("r", "cat f; echo saved > f; bailey-guest checkpoint; echo ready $BAILEY_ATTEMPT; [ $BAILEY_ATTEMPT = 1 ] && exec sleep "+name+"; exec sleep 600", "")
	c.awaitOutput("r", "ready 1")
	c.pause("perimeter")
	c.serve("second", "perimeter", "--host", "second")
	c.awaitOutput("r", "saved\nready 2")
	c.resume("perimeter")
	eventually(t, "the stale box is gone", func() bool { return processesWith("sleep\x00"+name) == nil })
	c.bailey("stop", "r", asJSON).exits(0).ended("Stopped", 1)
	if events := c.accepted("r"); events["box.lost"] != 1 || events["box.exited"] != 1 || events["box.died"] != 0 {
		t.Fatalf("the chain holds %v", events)
	}
}

func TestABusOutageFreezesBoxesAndRebuildsNothing(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "BAILEY_LEASE=3s")
	name := marker()
	cli, release := c.held(boxed("sh -c 'while :; do sleep 0.01; done' spinner-" + name + " & echo ready; cat; echo done")...)
	cli.printed("ready\n")
	var spinner []int
	eventually(t, "the spinner runs", func() bool { spinner = processesWith("\x00spinner-" + name); return len(spinner) == 1 })
	c.stopNATS()
	c.services["perimeter"].printed("freezing")
	// Polled for longer than a lease, in which a running spinner would wake hundreds of times.
	var last string
	still := 0
	eventually(t, "the box has stood still", func() bool {
		now, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", spinner[0]))
		must(t, err)
		_, switches, _ := strings.Cut(string(now), "voluntary_ctxt_switches")
		if still++; switches != last {
			last, still = switches, 0
		}
		return still > 700
	})
	c.startNATS()
	release()
	cli.wait().exits(0).prints("ready\ndone\n").says("GoalMet").omits("rebuild")
}
