package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"
)

// fencesAFrozenOwner gives the workers one job that outlasts every time-out
// that could hand it out again, and then freezes its owner past the lease and thaws it.
func (s *storm) fencesAFrozenOwner(t *testing.T) {
	// No service acknowledges a message, so the lease is the only one. The long form outlasts JetStream's usual ack wait too.
	lasts := rackLease + time.Second
	if s.long {
		lasts += 30 * time.Second
	}
	open, stale := s.ledger.shut(), marker()
	defer open()
	j := s.submit(fmt.Sprintf(`if [ $BAILEY_ATTEMPT = 1 ]; then sleep %s & sleep %.0f; ask hold; while :; do ask; done; fi
		ask hold; echo done`, stale, lasts.Seconds()), 100)
	owner := s.ledger.holding(t, 1)[0]
	s.running[owner].signal(syscall.SIGSTOP)
	if heir := s.ledger.holding(t, 2)[1]; heir == owner {
		t.Errorf("the job ran twice on %s", owner)
	}
	s.running[owner].signal(syscall.SIGCONT)
	eventually(t, "the stale box is gone", func() bool { return processesWith("sleep\x00"+stale) == nil })
	open()
	run := j.wait().exits(0).edge("GoalMet", 1)
	chain := s.reckon(t)[run.RunID]
	// A resolver that has yet to miss the owner may place the run there again, which is lost too and starts nothing.
	if got := fmt.Sprint(chain.receipts, chain.accepted["box.starting"], chain.accepted["box.exited"]); got != "map[1:1 2:1] 2 1" || chain.accepted["box.lost"] == 0 {
		t.Errorf("the chain is %+v", chain)
	}
}

// ridesOutAnOutage kills every node for longer than a lease. One box ends as the bus goes, with files to save.
func (s *storm) ridesOutAnOutage(t *testing.T) {
	open := s.ledger.shut()
	defer open()
	jobs := []*job{s.submit("ask hold; echo kept > last; echo done", 100), s.submit("ask hold; ask; echo done", 100)}
	busy := s.ledger.holding(t, len(jobs))
	const freezing = "freezing every box"
	before := strings.Count(s.running[busy[0]].stderr.String(), freezing)
	s.kill(rackNodes...)
	began := time.Now()
	open()
	eventually(t, "the outage is longer than a lease", func() bool {
		return strings.Count(s.running[busy[0]].stderr.String(), freezing) > before && time.Since(began) > rackLease
	})
	s.boot(rackNodes...)
	s.await("an outage", jobs)
	chains := s.reckon(t)
	for i, j := range jobs {
		run := j.wait().exits(0).edge("GoalMet", 0)
		if chain := chains[run.RunID]; chain.accepted["box.starting"] != 1 || chain.accepted["checkpoint.saved"] != 1-i {
			t.Errorf("the chain is %+v", chain)
		}
	}
	t.Logf("an outage: %.1f s", time.Since(began).Seconds())
}
