package report

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/bailey-runtime/bailey/internal/runtest"
	"github.com/bailey-runtime/bailey/internal/workspace"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/money"
	"github.com/bailey-runtime/bailey/schemas/route"
)

// scene shows a Builder the events that the fold accepts.
type scene struct {
	t *testing.T
	Builder
	run fold.Run
	at  time.Time
}

func newScene(t *testing.T, m manifest.Manifest) *scene {
	s := &scene{t: t, at: runtest.Now, run: fold.Run{Key: event.Key{Tenant: event.LocalTenant, Run: "r"}}}
	s.then(runtest.Request(m))
	s.until(fold.Running)
	return s
}

func (s *scene) then(data event.Data) {
	s.run, s.at = runtest.Then(s.t, s.run, data), s.at.Add(time.Second)
	s.Add(Entry{s.at, event.Accepted, data})
}

func (s *scene) until(phase fold.Phase) {
	for s.run.Phase != phase {
		s.then(runtest.Next(s.run))
	}
}

func (s *scene) step() event.Step { return event.Step{Box: s.run.Box(), Number: s.run.Step + 1} }

func (s *scene) summary() Summary { return s.Summary(s.run, Chain{}, s.at) }

func render(t *testing.T, s Summary, want ...string) string {
	t.Helper()
	var page strings.Builder
	if err := s.WriteHTML(&page); err != nil {
		t.Fatal(err)
	}
	for _, text := range want {
		if !strings.Contains(page.String(), text) {
			t.Errorf("the page lacks %q", text)
		}
	}
	for _, slip := range []string{"ZgotmplZ", "NaN", "Inf%", "&lt;nil&gt;"} {
		if strings.Contains(page.String(), slip) {
			t.Errorf("the page has %s", slip)
		}
	}
	return page.String()
}

func TestALongRunIsCappedAndStillAddsUp(t *testing.T) {
	s, random := newScene(t, manifest.Manifest{}), rand.New(rand.NewPCG(1, 2))
	var allowed, ended, denied, attempts uint64
	for i := range 12_000 {
		e := event.Effect{Kind: event.EffectRequest, Host: fmt.Sprint("h", i), Port: 443, Path: strings.Repeat("/<", 400), Class: route.IrreversibleBounded}
		switch dice := random.IntN(100); {
		case dice == 0:
			s.then(event.BoxDied{Box: s.run.Box(), Problem: runtest.Why})
			s.until(fold.Running)
			attempts++
		case dice < 10:
			s.then(event.CheckpointSaved{Step: s.step()})
		case dice < 40:
			n := random.Uint64N(3)
			s.then(event.EffectDenied{Step: s.step(), Effect: e, Problem: runtest.Why, Count: n})
			denied += max(n, 1)
		default:
			reserved := event.Usage{APICalls: 1, MoneyMillionths: 900}
			s.then(event.EffectAllowed{Step: s.step(), Effect: e, Reserved: reserved})
			if allowed++; dice > 45 {
				s.then(event.BudgetCharged{Step: s.step(), Of: s.run.Step, Released: reserved, Cost: event.Usage{APICalls: 1, MoneyMillionths: random.Uint64N(900)}})
				ended++
			}
		}
	}
	s.until(fold.Ended)
	got := s.summary()
	if want := (Totals{Count: allowed, Unfinished: allowed - ended, Cost: money.Amount(s.run.Used.MoneyMillionths)}); got.Irreversible.All != want || got.Hosts.All != want {
		t.Errorf("got %+v and %+v, want %+v", got.Irreversible.All, got.Hosts.All, want)
	}
	var marks Marks
	var spent event.Usage
	for _, sample := range got.Samples {
		if sample.Spent.MoneyMillionths < spent.MoneyMillionths {
			t.Fatalf("spending falls at %s", sample.At)
		}
		spent, marks = sample.Spent, Marks{marks.Checkpoints + sample.Checkpoints, marks.Denials + sample.Denials, marks.Irreversible + sample.Irreversible}
	}
	if spent != s.run.Used || marks != (Marks{s.run.Checkpoints, denied, allowed}) || got.Denied.All.Count != denied {
		t.Errorf("the samples come to %+v and %+v", spent, marks)
	}
	if len(got.Samples) > maxSamples || len(s.hosts.rows) > maxTracked || got.Attempts.Omitted != attempts+1-2*keptAtEachEnd {
		t.Errorf("%d samples, %d hosts, %d attempts omitted", len(got.Samples), len(s.hosts.rows), got.Attempts.Omitted)
	}
	listed := uint64(0)
	for _, row := range got.Denied.Rows {
		listed += row.Count
	}
	page := render(t, got, counted(allowed-maxRows, "more irreversible action"), counted(denied-listed, "more denial"), counted(got.Timeline.Omitted, "event"))
	if len(page) > 300<<10 {
		t.Errorf("the page has %d bytes", len(page))
	}
}

func TestAReservationIsNotDrawnUntilItIsSpent(t *testing.T) {
	s := newScene(t, manifest.Manifest{})
	s.then(event.EffectAllowed{Step: s.step(), Effect: event.Effect{Kind: event.EffectRequest}, Reserved: event.Usage{MoneyMillionths: 2e6}})
	if got := s.summary(); got.SpentBy(Money, time.Hour) != 0 {
		t.Errorf("got %+v", got.Samples)
	}
	render(t, s.summary(), "$2.00 of the total is only reserved", "1 with no end on record")
	s.then(event.BoxLost{Box: s.run.Box(), Problem: runtest.Why})
	if got := s.summary(); got.SpentBy(Money, time.Hour) != 2e6 || got.InFlight != (event.Usage{}) {
		t.Errorf("got %+v", got.Samples)
	}
}

func TestAnyAmountAndCapCanBeDrawn(t *testing.T) {
	for _, used := range []uint64{1, 7, 1e6, math.MaxUint64} {
		for _, cents := range []uint64{0, 1, 500, manifest.Unlimited} {
			s := newScene(t, manifest.Manifest{Budget: manifest.Budget{MaxMoneyCents: &cents}})
			s.then(event.EffectAllowed{Step: s.step(), Effect: event.Effect{Kind: event.EffectLex}, Reserved: event.Usage{MoneyMillionths: used}})
			render(t, s.summary(), money.Amount(used).String())
			if levels := s.summary().plot().Spend.Levels; len(levels) < 2 || len(levels) > 6 {
				t.Errorf("%d under a cap of %d has the levels %v", used, cents, levels)
			}
		}
	}
}

func TestOnlyAWholeChainWithAKnownKeyIsCalledVerified(t *testing.T) {
	s, key := newScene(t, manifest.Manifest{}), runtest.Signer("auditor").Public()
	s.until(fold.Ended)
	for want, chain := range map[string]Chain{
		"Chain verified": {Signer: &key, Known: true}, "Chain unauthenticated": {Signer: &key},
		"Chain incomplete": {Known: true}, "Chain BROKEN": {Signer: &key, Known: true, Broken: runtest.Why},
	} {
		got := s.Summary(s.run, chain, s.at)
		if strings.Contains(render(t, got, want), "Chain verified") != (want == "Chain verified") || (got.Outcome().Tone == Good) != (chain.Broken == nil) {
			t.Errorf("%s: %+v", want, got.Outcome())
		}
	}
	render(t, new(Builder).Summary(fold.Run{}, Chain{Broken: runtest.Why}, s.at), "Outcome unknown")
}

func TestADiffIsCountedWhateverItsFilesHold(t *testing.T) {
	d := NewDiff(workspace.ChangeSet{Files: []workspace.Change{{Path: "a b\n"}, {Path: "image"}, {Path: "long"}, {Path: "later"}}})
	text := `diff --git "a/a b\n" "b/a b\n"` + "\nindex 1..2 100644\n--- a\n+++ b\n@@ -1 +1,2 @@\n--- a/long\n+++ b/long\n+diff --git a/long b/long\n" +
		"\nBinary files /dev/null and b/image differ\ndiff --git a/long b/long\nnew file mode 100755\n@@ -0,0 +1,500 @@\n+" +
		strings.Repeat("x", 2*maxHeader) + strings.Repeat("\n+y", 499) + "\ndiff --git a/unlisted b/unlisted\n"
	var err error
	for at := 0; at < len(text) && err == nil; at += 7 {
		_, err = d.Write([]byte(text[at:min(at+7, len(text))]))
	}
	files := d.Files(err)
	var got []string
	for _, f := range files.Listed {
		got = append(got, fmt.Sprintf("+%d -%d %d/%d %s", f.Added, f.Removed, len(f.Lines), f.Omitted, f.Note))
	}
	if want := "+2 -1 4/0 |+0 -0 0/0 binary|+500 -0 400/102 |+0 -0 0/0 not compared"; strings.Join(got, "|") != want || !files.Partial || files.Unavailable != "" {
		t.Errorf("got %q from %+v", got, files.Unavailable)
	}
	s := newScene(t, manifest.Manifest{}).summary()
	s.Files = files
	render(t, s, "at least", "102 more lines", "[line cut]", "100755", `a b\n`)
}

func TestATailKeepsTheEndAndCountsTheRest(t *testing.T) {
	var tail Tail
	for i := range 5000 {
		fmt.Fprintf(&tail, "%04d\n", i)
	}
	if text := tail.Text(); !strings.HasPrefix(text, "4940\n") || !strings.HasSuffix(text, "4999\n") || tail.Omitted() != 4940*5 || len(tail.end) > maxTailBytes {
		t.Errorf("got %q after %d bytes", text, tail.Omitted())
	}
}
