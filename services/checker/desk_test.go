package checker

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/bailey-runtime/bailey/internal/ceiling"
	"github.com/bailey-runtime/bailey/internal/runtest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/lexicon"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

func lexRun(t *testing.T, id int, text string) *fold.Run {
	run := runtest.At(t, event.RunID(fmt.Sprint("r", id)), manifest.Default(), fold.Requested)
	run.Request.Program = event.Program{Lex: &lexicon.Invocation{Main: "m.lex", Files: map[string]string{"m.lex": text}}}
	return &run
}

func TestSlowChecksAreFewAreMadeOnceAndHoldUpNoCommand(t *testing.T) {
	var judged atomic.Int32
	release, poked := make(chan struct{}), make(chan struct{})
	d := desk{ctx: t.Context(), poke: func() { poked <- struct{}{} }, judge: func(_ context.Context, run, _ *fold.Run) event.Data {
		if run.Request.Program.Lex != nil {
			judged.Add(1)
			<-release
		}
		return refusal(run, runtest.Why)
	}}
	var open []*fold.Run
	for i := range maxChecks + 1 {
		open = append(open, lexRun(t, i, ""))
	}
	open = append(open, new(runtest.At(t, "command", manifest.Default(), fold.Requested)))
	expect := func(runs []*fold.Run, decisions, held int) {
		t.Helper()
		for range 3 {
			if plan := d.plan(runs, runtest.Now); len(plan.Decisions) != decisions || len(d.checks) != held {
				t.Fatalf("%d decisions and %d checks, want %d and %d", len(plan.Decisions), len(d.checks), decisions, held)
			}
		}
	}
	expect(open, 1, maxChecks)
	// A check whose run has gone still has its worker.
	expect(open[1:], 1, maxChecks)
	close(release)
	for range maxChecks {
		<-poked
	}
	d.plan(open[1:], runtest.Now)
	<-poked
	expect(open[1:], maxChecks+1, maxChecks)
	expect(nil, 0, 0)
	if judged.Load() != maxChecks+1 {
		t.Errorf("%d checks of %d programs", judged.Load(), maxChecks+1)
	}
}

func TestTheLargestRefusalFitsTheBus(t *testing.T) {
	const calls = 2 * lexicon.MaxFindings
	name := strings.Repeat("d/", 400) + "m.lex"
	run := lexRun(t, 0, "")
	run.Request.Program.Lex = &lexicon.Invocation{Main: name, Files: map[string]string{
		name: "import \"std.net\" as net\nfn main() -> [net] Int {\n" + strings.Repeat("let _ := net.get(\"http://a.test\")\n", calls) + "0 }",
	}}
	refused, _ := (&checker{ceilings: ceiling.InDir(t.TempDir(), ceiling.Shared())}).decide(t.Context(), run, nil).(event.RunRefused)
	body, err := event.Encode(run.Key, trust.Checker, runtest.Now, refused)
	if kept := len(refused.Findings); err != nil || len(body) > event.MaxSize || kept == 0 || kept >= lexicon.MaxFindings || kept+refused.FindingsOmitted < calls {
		t.Errorf("%d bytes hold %d findings and omit %d: %v", len(body), kept, refused.FindingsOmitted, err)
	}
}
