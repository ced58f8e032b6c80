package e2e

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// storm is a rack with two tenants, a provider, and a seed.
type storm struct {
	*rack
	random  *rand.Rand
	ledger  *ledger
	mapping string
	tenants []*world
	jobs    []*job
	long    bool
}

// job is one `bailey run`, which stays attached through whatever happens.
type job struct {
	*process
	// greedy asks until its cap ends it. Any other makes three calls, and must meet its goal.
	greedy bool
	cap    int64
}

func setting(t testing.TB, name string, otherwise int) int {
	n, err := strconv.Atoi(cmp.Or(os.Getenv(name), strconv.Itoa(otherwise)))
	must(t, err)
	return n
}

func newStorm(t *testing.T, n *internet) *storm {
	seed := setting(t, "BAILEY_TEST_SEED", 1)
	t.Logf("BAILEY_TEST_SEED=%d", seed)
	s := &storm{rack: newRack(t, n), random: rand.New(rand.NewPCG(uint64(seed), 0)), ledger: newLedger()}
	s.mapping = mapped(anthropicHost, n.site(t, s.ledger))
	for _, name := range []string{"acme", "zenith"} {
		tenant := s.addTenant(name, "--grant", "secrets", "--grant", "host-mappings", "--max-runs", "8")
		tenant.exec(strings.NewReader(s.ledger.key), "bailey", "secret", "set", "ANTHROPIC_API_KEY", "--host", anthropicHost).exits(0)
		s.tenants = append(s.tenants, tenant)
	}
	s.write("job/given", "given\n")
	return s
}

func (s *storm) submit(script string, cents int64) *job {
	tenant := s.tenants[s.random.IntN(len(s.tenants))]
	j := &job{cap: cents * dollar / 100, process: tenant.start(nil, boxed(askAs+script, asJSON, "--workspace=job", "--max-reprovisions=20",
		"--secret=ANTHROPIC_API_KEY", "--allow", anthropicHost, s.mapping, fmt.Sprintf("--max-money=%d.%02d", cents/100, cents%100))...)}
	s.jobs = append(s.jobs, j)
	return j
}

func (s *storm) submitSome(count int) (jobs []*job) {
	const begin = "set -e; grep -q given given; ask; echo half > half; bailey-guest checkpoint; ask hold; "
	for range count {
		if s.random.IntN(3) > 0 {
			jobs = append(jobs, s.submit(begin+"ask; echo whole > whole; echo done", 100))
			continue
		}
		j := s.submit(begin+"while ask; do :; done", 12)
		j.greedy, jobs = true, append(jobs, j)
	}
	return jobs
}

// fault breaks one thing, given a worker that has a box, and returns the way to mend it.
type fault struct {
	name   string
	strike func(s *storm, busy string) (mend func())
}

func killing(name string, victim func(s *storm, busy string) string) fault {
	return fault{"kill " + name, func(s *storm, busy string) func() {
		name := victim(s, busy)
		s.kill(name)
		return func() { s.boot(name) }
	}}
}

func killingOne(service string) fault {
	return killing("a "+service, func(s *storm, _ string) string { return fmt.Sprint(service, "-", 1+s.random.IntN(2)) })
}

var faults = []fault{
	killing("a worker", func(_ *storm, busy string) string { return busy }),
	killingOne("checker"), killingOne("resolver"), killingOne("supervisor"),
	killing("the active auditor", func(s *storm, _ string) string { return s.activeAuditor() }),
	killing("the stream's leader", func(s *storm, _ string) string { return s.leader() }),
	{"freeze a worker", func(s *storm, busy string) func() {
		s.running[busy].signal(syscall.SIGSTOP)
		return func() { s.running[busy].signal(syscall.SIGCONT) }
	}},
	{"partition a worker", func(s *storm, busy string) func() { return s.unplug(busy) }},
}

// unplugging is slow to recover from, since no connection is closed, and so is left to the long form.
var unplugging = fault{"unplug the stream's leader", func(s *storm, _ string) func() { return s.unplug(s.leader()) }}

// weather strikes while boxes are in the middle of a call, and as more runs
// arrive. It mends nothing until the runs that it struck have ended.
func (s *storm) weather(f fault, runs int) {
	began := time.Now()
	open := s.ledger.shut()
	defer open()
	struck := s.submitSome((runs + 1) / 2)
	busy := s.ledger.holding(s.t, min(len(struck), 4))
	later := s.submitSome(runs - len(struck))
	mend := f.strike(s, busy[s.random.IntN(len(busy))])
	open()
	s.await(f.name, struck)
	mend()
	s.await(f.name, later)
	s.leader()
	s.t.Logf("%s: %d runs, %.1f s", f.name, runs, time.Since(began).Seconds())
}

func (s *storm) await(what string, jobs []*job) {
	s.t.Helper()
	for _, j := range jobs {
		select {
		case <-j.done:
		case <-time.After(hang):
			j.signal(syscall.SIGQUIT)
			s.t.Fatalf("%s: a run is stuck:\n%s%s\n%s", what, s.tenants[0].bailey("ps").stdout, s.tenants[1].bailey("ps").stdout, j.wait().stderr)
		}
	}
}

// reckon holds every run so far to the provider's books and the audit stream.
func (s *storm) reckon(t *testing.T) map[string]*tally {
	s.leader()
	chains, rebuilds := s.operator.tallies(t), 0
	for _, j := range s.jobs {
		result := j.wait()
		run := parse[envelope[edgeData]](t, result.stdout).Data
		chain, billed := chains[run.RunID], s.ledger.billed(run.RunID)
		rebuilds += run.Reprovisions
		switch {
		case chain == nil || !run.AuditVerified || !run.Authenticated || chain.seals != 1 || chain.accepted["run.ended"] != 1 || chain.entries != run.AuditEntries:
			t.Errorf("the chain is %+v for %s", chain, result)
		case billed == 0 || billed > run.Spent || run.Spent > j.cap:
			t.Errorf("the provider billed %d of a cap of %d to %s", billed, j.cap, result)
		case j.greedy && run.Outcome != "BudgetExhausted", !j.greedy && (run.Outcome != "GoalMet" || !strings.HasSuffix(run.Stdout, "done\n")):
			t.Errorf("greedy is %v, and the chain %+v, for %s", j.greedy, chain, result)
		}
	}
	if len(chains) != len(s.jobs) {
		t.Errorf("%d chains for %d runs", len(chains), len(s.jobs))
	}
	for name := range s.running {
		s.alive(name)
	}
	t.Logf("%d runs, %d rebuilds, %d calls", len(s.jobs), rebuilds, s.ledger.audit(t, chains))
	return chains
}

// BAILEY_TEST_RUNS=200 is the long form. The seed orders the faults, and picks their victims and the runs.
func TestTheFleetSurvivesAnyOneFailure(t *testing.T) {
	sealed(t, func(t *testing.T, n *internet) {
		s := newStorm(t, n)
		runs, faults := setting(t, "BAILEY_TEST_RUNS", 0), faults
		if s.long = runs > 0; s.long {
			faults = append(faults, unplugging)
		}
		runs = max(runs, 2*len(faults))
		for i, next := range s.random.Perm(len(faults)) {
			s.weather(faults[next], (runs+i)/len(faults))
		}
		lost := 0
		for _, chain := range s.reckon(t) {
			lost += chain.accepted["box.lost"]
		}
		if lost < 3 {
			t.Errorf("three workers were struck, and %d boxes lost", lost)
		}
		s.fencesAFrozenOwner(t)
		s.ridesOutAnOutage(t)
	})
}
