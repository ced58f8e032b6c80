package report

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/visit"
)

func TestExecsAreListedInOrderWithTheirEnds(t *testing.T) {
	s := newScene(t, manifest.Manifest{})
	start := func(e event.Effect) uint64 {
		step := s.step()
		s.then(event.EffectAllowed{Step: step, Effect: e})
		return step.Number
	}
	exec := func(argv ...string) event.Effect {
		return event.Effect{Kind: event.EffectExec, Exec: &visit.Exec{Argv: argv}}
	}
	end := func(of uint64, result event.Result) {
		s.then(event.BudgetCharged{Step: s.step(), Of: of, Result: result})
	}

	slow := start(exec("<script>\x1b", strings.Repeat("x", 100_000)))
	for i := range 100 {
		end(start(exec("job", fmt.Sprint(i))), event.Result{ExitCode: new(i % 2)})
	}
	end(slow, event.Result{Problem: problem.Failed(visit.TimedOut, "too slow")})
	start(event.Effect{Kind: event.EffectExec})
	end(start(event.Effect{Kind: event.EffectWrite, Target: "a.txt"}), event.Result{ExitCode: new(0), Streams: &event.Streams{Stdin: event.Printed{Bytes: 7}}})
	s.then(event.EffectDenied{Step: s.step(), Effect: exec("only-the-first"), Count: 10, Problem: problem.Refused(visit.NotGranted, "no")})

	summary := s.summary()
	x := summary.Execs
	if x.All.Count != 102 || x.All.Failed != 51 || x.All.Unfinished != 1 || x.Omitted != 52 || len(x.First[0].Command) > maxName {
		t.Errorf("got %+v, less %d", x.All, x.Omitted)
	}
	if summary.Transfers.All.Sent != 7 || summary.Commands.All.Count != 0 || summary.Hosts.All.Count != 0 {
		t.Errorf("got %+v, %+v and %+v", summary.Transfers, summary.Commands, summary.Hosts)
	}
	page := render(t, summary, "cut short", "too slow", "job 99", "exit 1", "no end on record", "write a.txt", `&lt;script&gt;\x1b`, "52 commands from the middle")
	if strings.Contains(page, "only-the-first") {
		t.Error("a count of denials is laid to one command")
	}
}
