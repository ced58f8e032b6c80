package checker

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/bailey-runtime/bailey/internal/blob"
	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/bustest"
	"github.com/bailey-runtime/bailey/internal/capsule"
	"github.com/bailey-runtime/bailey/internal/capsule/capsuletest"
	"github.com/bailey-runtime/bailey/internal/ceiling"
	"github.com/bailey-runtime/bailey/internal/runtest"
	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/lexicon"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

const (
	needsNothing = "grant: {filesystem: None, network: None, exec: None}"
	needsToRead  = "grant: {filesystem: ReadOnly, network: None, exec: None}"
	withTool     = `
grant: {filesystem: ReadWrite, network: None, exec: Sandboxed}
tools:
  t: {capsule: t.json, archive: t.tgz, grant: {filesystem: ReadOnly, network: None, exec: None}}`

	pureLex   = "fn main() -> Int { 1 }"
	writerLex = "import \"std.io\" as io\nfn main() -> [io] Result[Unit, Str] { io.write(\"a\", \"b\") }"
)

// bench is a checker with a real store.
type bench struct {
	*testing.T
	*checker
	store *blob.Store
}

func newBench(t *testing.T) bench {
	js := bustest.Start(t).JS
	if err := blob.Ensure(t.Context(), js, string(event.LocalTenant)); err != nil {
		t.Fatal(err)
	}
	c := &checker{ceilings: ceiling.InDir(t.TempDir(), ceiling.Shared()), stores: &stores{bus: &bus.Bus{JS: js}}}
	return bench{t, c, blob.Open(js, string(event.LocalTenant))}
}

func (b bench) signed(source, needs string) *event.Capsule {
	writer := b.store.NewWriter(blob.WriterOptions{})
	defer writer.Close(b.Context())
	c := capsuletest.Sign(b, writer, capsuletest.Archive(b, capsuletest.File(event.DefaultEntry, source)), needs)
	if err := writer.Flush(b.Context()); err != nil {
		b.Fatal(err)
	}
	return &c
}

func (b bench) caller(tool *event.Capsule) fold.Run {
	request := runtest.Request(capsuletest.Manifest(b, withTool))
	request.Tools = []event.ToolPin{{Name: "t", Capsule: tool}}
	return runtest.Then(b, fold.Run{Key: event.Key{Tenant: event.LocalTenant, Run: "caller"}}, request)
}

// judged folds the verdict of the real desk into the last of the open runs.
func (b bench) judged(open ...*fold.Run) fold.Run {
	poked := make(chan struct{}, 1)
	d := desk{ctx: b.Context(), judge: b.decide, poke: func() { poked <- struct{}{} }}
	plan := d.plan(open, runtest.Now)
	if len(plan.Decisions) == 0 {
		<-poked
		plan = d.plan(open, runtest.Now)
	}
	d.plan(nil, runtest.Now)
	return runtest.Then(b, *open[len(open)-1], plan.Decisions[0].Data)
}

func TestAToolsCapsuleIsHeldToTheToolsOwnGrant(t *testing.T) {
	b := newBench(t)
	for reason, tool := range map[problem.Reason]*event.Capsule{
		manifest.ReasonWidens: b.signed(pureLex, "grant: {filesystem: ReadWrite, network: None, exec: None}"),
		capsule.ReasonSwapped: {Contract: b.signed(pureLex, needsToRead).Contract, Archive: b.signed(writerLex, needsToRead).Archive},
		lexicon.ReasonRefused: b.signed(writerLex, needsToRead),
	} {
		run := b.judged(new(b.caller(tool)))
		if why := run.Refusal; why == nil || !strings.HasPrefix(why.Message, "the tool t: ") || why.Reason != reason || (reason == lexicon.ReasonRefused) != (len(run.Refused.Findings) > 0) {
			t.Errorf("got %+v, want %q", why, reason)
		}
	}
}

func TestAChildTakesItsCapsulesFromAParentThatVouchesForIt(t *testing.T) {
	b := newBench(t)
	parent := runtest.Until(t, b.judged(new(b.caller(b.signed(pureLex, needsNothing)))), fold.Running)
	want, _ := parent.Installed("t")

	call, err := parent.ToolRequest("t")
	passOn, passErr := parent.ChildRequest(fold.Proposal{Manifest: manifest.Default(), Program: parent.Request.Program, Tools: []manifest.ToolName{"t"}})
	if err != nil || passErr != nil {
		t.Fatal(err, passErr)
	}
	for as, request := range map[manifest.ToolName]event.RunRequested{"": call, "t": passOn} {
		after, child := runtest.Beget(t, parent, "child", request)
		if run := b.judged(&parent, &child); run.Refusal == nil || run.Refusal.Reason != fold.ReasonNotItsChild {
			t.Errorf("a child that nobody asked for: got %+v", run.Refusal)
		}
		run := b.judged(&after, &child)
		got, _ := run.Installed(as)
		if want.Tool = as; got != want || got.Files.IsZero() {
			t.Errorf("as %q: got %+v, want %+v: %v", as, got, want, run.Refusal)
		}
		if as == "" && (run.Manifest().Grant.String() != "fs=none net=none exec=none" || run.Admission.Check != event.CheckLex) {
			t.Errorf("a call gets %+v", run.Admission)
		}
	}
}

func TestATreeIsShieldedUntilItsAdmissionIsOnRecord(t *testing.T) {
	b := newBench(t)
	run := b.caller(b.signed(pureLex, needsNothing))
	poked := make(chan struct{})
	d := desk{ctx: t.Context(), judge: b.decide, poke: func() { close(poked) }}
	d.plan([]*fold.Run{&run}, runtest.Now)
	<-poked
	admitted := d.plan([]*fold.Run{&run}, runtest.Now).Decisions[0].Data.(event.RunAdmitted)
	collect := func(wait time.Duration) error {
		_, err := b.store.Collect(t.Context(), blob.CollectOptions{Wait: wait, Mark: func(context.Context, *blob.Marker) error { return nil }})
		return err
	}
	if err := collect(time.Millisecond); !problem.Is(err, blob.ReasonBusy) {
		t.Fatalf("gc did not wait for the checker: %v", err)
	}
	if summary, err := tree.Size(t.Context(), b.store, admitted.Capsules[0].Files); err != nil || summary.Files != 1 {
		t.Fatalf("got %+v, %v", summary, err)
	}
	d.plan([]*fold.Run{new(runtest.Then(t, run, admitted))}, runtest.Now)
	if err := collect(20 * time.Second); err != nil {
		t.Errorf("the checker kept its lock: %v", err)
	}
}

func TestAWorkspaceIsNotDroppedSilently(t *testing.T) {
	b := newBench(t)
	run := b.caller(b.signed(pureLex, needsNothing))
	run.Request.Program = event.Program{Capsule: b.signed(pureLex, needsNothing)}
	run.Request.Workspace.Files.Workspace = digest.Of()
	if why := b.judged(&run).Refusal; why == nil || !strings.Contains(why.Message, "needs filesystem None") {
		t.Errorf("got %v", why)
	}
}
