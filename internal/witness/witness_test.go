package witness

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/bustest"
	"github.com/bailey-runtime/bailey/internal/chain"
	"github.com/bailey-runtime/bailey/internal/merkle"
	"github.com/bailey-runtime/bailey/internal/runtest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

var auditor = runtest.Signer(trust.Auditor)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// forger writes a log by hand, with the auditor's key.
type forger struct {
	Source
	t    *testing.T
	tree merkle.Tree
	at   uint64
}

func newForger(t *testing.T) *forger {
	return &forger{t: t, Source: Source{Bus: bustest.Start(t), Base: runtest.Keyring()}}
}

func (f *forger) publish(subject string, data event.Data) uint64 {
	msg, err := bus.SignedEvent(auditor, subject, event.About{}, data)
	must(f.t, err)
	return bustest.Publish(f.t, f.Bus, msg)
}

// line adds a run of one entry.
func (f *forger) line(run event.RunID, seq uint64) *forger {
	entry, err := chain.Head{Key: event.Key{Tenant: "local", Run: run}, Entries: seq}.Link(event.Entry{Verdict: event.Void})
	must(f.t, err)
	text, err := event.Marshal(entry)
	must(f.t, err)
	f.tree, f.at = f.tree.Append(merkle.LeafHash(text)), f.publish(entry.AuditSubject(), entry)
	return f
}

func (f *forger) head() *forger {
	proof, err := f.tree.Prove(merkle.OriginOf(f.Base), auditor)
	must(f.t, err)
	f.publish(event.HeadSubject, event.LogSigned{Inclusion: proof, Leaf: f.tree.Last(), Sequence: f.at})
	return f
}

func (f *forger) runs(ids ...event.RunID) *forger {
	for _, id := range ids {
		f.line(id, 0).head()
	}
	return f
}

// check is one life of a witness.
func check(t *testing.T, source Source, state string, depth Depth, after time.Duration, want problem.Reason) Report {
	t.Helper()
	w, err := Open(source, Config{State: state, Patience: time.Hour, Grace: time.Millisecond})
	must(t, err)
	defer w.Close()
	report, err := w.Check(t.Context(), depth, runtest.Now.Add(after))
	if (err == nil) != (want == "") || err != nil && !problem.Is(err, want) {
		t.Fatalf("want %q, got %v", want, err)
	}
	return report
}

func TestEachRewriteHasItsReasonAtEveryDepth(t *testing.T) {
	state := filepath.Join(t.TempDir(), "state")
	honest := newForger(t).runs("a", "b", "c")
	check(t, honest.Source, state, Whole, 0, "")
	other := newForger(t).runs("a", "b", "c")
	other.Base = trust.Keyring{trust.Auditor: {auditor.Public()}, trust.Operator: {{1}}}
	// Its last leaf is the same, and in the same place.
	middle := newForger(t).runs("a", "x", "c")
	for source, want := range map[*forger]problem.Reason{
		newForger(t).runs("a", "b"): RolledBack, middle: Forked, newForger(t).runs("x"): Replaced, other: Replaced,
	} {
		check(t, source.Source, state, New, 0, want)
		if err := (Keeper{Source: source.Source, Path: state}).Check(t.Context(), Glance); !problem.Is(err, Contradicted) {
			t.Errorf("a glance at a %s: %v", want, err)
		}
	}
	// A head that is signed, and is not the tree's.
	honest.tree = middle.tree
	check(t, honest.runs("d").Source, state, New, 0, EntriesMissing)
}

func TestLinesThatNoHeadCoversBecomeAnAlarm(t *testing.T) {
	state, log := filepath.Join(t.TempDir(), "state"), newForger(t).runs("a")
	check(t, log.Source, state, New, 0, "")
	check(t, log.Source, state, New, 5*time.Hour, "")
	check(t, log.line("b", 0).Source, state, New, 6*time.Hour, "")
	if report := check(t, log.head().line("c", 0).Source, state, New, 8*time.Hour, ""); report.Size != 2 || report.Unsigned != 1 {
		t.Fatalf("got %+v", report)
	}
	check(t, log.Source, state, New, 9*time.Hour, Silent)
	check(t, log.head().Source, state, New, 10*time.Hour, "")
	must(t, log.Bus.JS.DeleteStream(t.Context(), event.AuditStream))
	check(t, log.Source, state, New, 11*time.Hour, Behind)
	check(t, log.Source, state, New, 12*time.Hour, Silent)
}

func TestAShortMirrorIsNoRollbackAndNoPass(t *testing.T) {
	state, log, mirror := filepath.Join(t.TempDir(), "state"), newForger(t).runs("a", "b"), newForger(t)
	check(t, log.Source, state, Whole, 0, "")
	js := mirror.Bus.JS
	must(t, js.DeleteStream(t.Context(), event.AuditStream))
	_, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "SOURCE", Subjects: []string{"bailey.audit.>"}})
	must(t, err)
	_, err = js.CreateStream(t.Context(), jetstream.StreamConfig{Name: event.AuditStream, Mirror: &jetstream.StreamSource{Name: "SOURCE"}})
	must(t, err)
	for i, m := range bustest.All(t, log.Bus, event.AuditStream, ">") {
		if i == 2 {
			check(t, mirror.Source, state, Whole, 2*time.Hour, Silent)
		} else if i < 2 {
			check(t, mirror.Source, state, New, 0, Behind)
		}
		bustest.Publish(t, mirror.Bus, &nats.Msg{Subject: m.Subject, Data: m.Data, Header: m.Header})
	}
	bustest.Eventually(t, "the mirror is full", func() bool { return len(bustest.All(t, mirror.Bus, event.AuditStream, ">")) == 4 })
	check(t, mirror.Source, state, New, 3*time.Hour, "")
}

func TestConcurrentClientsOnlyAdvanceTheKeptHead(t *testing.T) {
	log := newForger(t).runs("a")
	keeper := Keeper{Source: log.Source, Path: filepath.Join(t.TempDir(), "heads", "log")}
	var clients sync.WaitGroup
	for i := range 12 {
		log.runs(event.RunID(fmt.Sprint("r", i)))
		clients.Go(func() {
			if err := keeper.Check(t.Context(), Depth(i%3)); err != nil {
				t.Error(err)
			}
		})
	}
	clients.Wait()
	must(t, keeper.Check(t.Context(), Glance))
	if _, kept, err := load(keeper.Path); err != nil || kept.checkpoint.Root != log.tree.Root() {
		t.Fatalf("kept %+v: %v", kept, err)
	}
}

func TestAnAuditReadsEveryBatchOfHeadsAndEveryChain(t *testing.T) {
	defer func(was int) { headBatch = was }(headBatch)
	headBatch = 2
	log := newForger(t).runs("a", "b").head().runs("x", "y").line("z", 0)
	keeper := Keeper{Source: log.Source}
	if s, err := keeper.Audit(t.Context(), log.Base, nil); err != nil || s.Open != 5 || s.Heads != 5 || s.Unsigned != 1 {
		t.Fatalf("got %+v, %v", s, err)
	}
	log.line("c", 3).head()
	if _, err := keeper.Audit(t.Context(), log.Base, nil); !problem.Is(err, chain.Broken) {
		t.Fatalf("a chain with no start: %v", err)
	}
}

func TestAStateOfVersion1OpensAndNoOtherFileDoes(t *testing.T) {
	s, kept, err := load("testdata/state-v1.json")
	if err != nil || kept.checkpoint.Size != 3 || s.Seed.IsZero() || s.Doubted.IsZero() {
		t.Fatalf("got %+v, %v", s, err)
	}
	s.Head.Index++
	edited, _ := json.Marshal(s)
	for _, text := range []string{"", "{}", `{"version":2}`, `{"version":1,"keys":{}}`, string(edited)} {
		path := filepath.Join(t.TempDir(), "state")
		must(t, os.WriteFile(path, []byte(text), 0o600))
		if _, err := Open(Source{}, Config{State: path}); !problem.Is(err, BadState) {
			t.Errorf("%.40q: %v", text, err)
		}
	}
}
