package retain

import (
	"bytes"
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/bailey-runtime/bailey/internal/blob"
	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/bustest"
	"github.com/bailey-runtime/bailey/internal/chain"
	"github.com/bailey-runtime/bailey/internal/runtest"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

func TestACensusReadsOnlyTheChainsThatItKeeps(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.startAuditor()
	silent, long := w.run("silent", fold.Running), w.run("long", fold.Running)
	for i := range 10 {
		w.run(event.RunID(fmt.Sprint("old", i)), fold.Ended)
	}
	w.catchUp()
	w.catchUp() // The last run's seal may follow the first answer.
	cutoff := time.Now()
	w.until(long, fold.Ended)
	reached := w.catchUp()
	crowded := reached
	crowded.Open, crowded.OpenOmitted = nil, 1
	for chains, reached := range map[int]event.MarkReached{2: reached, 12: crowded} {
		census, err := w.pass(reached.Time.Sub(cutoff)).census(t.Context(), reached)
		w.must(err)
		if census.ChainsRead != chains || len(census.Kept) != 2 || census.Kept[silent.Key.Run] == nil || census.Kept[long.Key.Run] == nil {
			t.Errorf("it read %d chains, not %d, and kept %v", census.ChainsRead, chains, census.Kept)
		}
	}
}

func TestAPassTakesOnlyWhatIsOldAndItsTenants(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.startAuditor()
	open, ended, foreign := w.run("open", fold.Running), w.run("ended", fold.Ended), event.Key{Tenant: "other", Run: "ended"}
	w.print(foreign)
	dry := w.pass(0)
	dry.DryRun = true
	if report, err := dry.Run(t.Context()); err != nil || report.OutputRuns != 1 || report.Blobs.BytesFreed == 0 {
		t.Errorf("a dry run gave %+v, %v", report, err)
	}
	w.has(ended, all)
	entries := len(bustest.All(t, w.bus, event.AuditStream, ended.Key.AuditSubject()))
	w.collect(time.Hour)
	w.has(ended, "files output ")
	w.collect(0)
	w.has(ended, "")
	w.has(open, all)
	if !w.holds(event.OutputStream, foreign.OutputSubject()) || len(bustest.All(t, w.bus, event.AuditStream, ended.Key.AuditSubject())) != entries {
		t.Error("it touched another tenant's output, or a chain")
	}
	for _, note := range bustest.All(t, w.bus, event.AsideStream, ">") {
		if bytes.Contains(note.Data, []byte(tenant.Mark().Run)) {
			t.Errorf("a mark or its answer was taken for junk: %s", note.Data)
		}
	}
}

func TestWhatTheChainsDoNotShowYetIsKept(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	stop := w.startAuditor()
	old, running := w.run("old", fold.Ended), w.run("running", fold.Running)
	w.catchUp()
	stop()
	replaced := w.checkpoint(running, "first", event.TriggerTimer)
	running, requested := w.checkpoint(replaced, "second", event.TriggerTimer), w.run("requested", fold.Requested)

	// Neither an earlier answer published again, nor another service's, stands for the auditor's.
	earlier := bustest.All(t, w.bus, event.AuditStream, tenant.Mark().AuditSubject())[0]
	forged, err := bus.SignedEvent(runtest.Signer(trust.Perimeter), earlier.Subject, event.About{}, event.MarkReached{Sequence: 1 << 40, Time: time.Now()})
	w.must(err)
	sub, err := w.bus.Conn.Subscribe(tenant.Mark().RequestSubject(), func(*nats.Msg) {
		_ = w.bus.Conn.PublishMsg(bus.Signed(runtest.Signer(trust.Auditor), earlier.Subject, earlier.Data))
		_ = w.bus.Conn.PublishMsg(forged)
	})
	w.must(err)
	impatient := w.pass(0)
	impatient.Patience = 500 * time.Millisecond
	if _, err := impatient.Run(t.Context()); !problem.Is(err, ReasonBehind) {
		t.Fatalf("with no auditor it gave %v", err)
	}
	w.must(sub.Unsubscribe())
	w.has(old, all)

	done := make(chan error)
	go func() { _, err := w.pass(0).Run(t.Context()); done <- err }()
	w.startAuditor()
	w.must(<-done)
	w.has(running, all)
	w.has(requested, all)
	w.has(replaced, "output input ")
	w.has(old, "")
}

func TestAnOpenRunKeepsWhatItsChildrenNeedAndLeave(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.startAuditor()
	parent := w.run("parent", fold.Running)
	forChild := w.checkpoint(parent, "for a child that is yet to be asked for", event.TriggerProgram)
	parent = w.checkpoint(forChild, "later", event.TriggerTimer)
	request, err := parent.ChildRequest(fold.Proposal{Manifest: manifest.Default(), Program: runtest.Request(manifest.Default()).Program})
	w.must(err)
	parent = w.then(parent, event.EffectAllowed{
		Step: event.Step{Box: parent.Box(), Number: parent.Step + 1}, Effect: event.Effect{Kind: event.EffectSpawn},
		Reserved: parent.Reservation(request.Manifest.Budget), Child: &event.Child{Run: "child", Request: request},
	})
	child := w.until(w.then(fold.Run{Key: event.Key{Tenant: tenant, Run: "child"}}, request), fold.Ended)
	w.print(child.Key)
	early := fold.Run{Key: event.Key{Tenant: tenant, Run: "not-requested-yet"}}
	w.feed(early.Key)

	w.collect(0)
	w.has(forChild, all)
	w.has(child, "output ")
	w.has(early, "input ")
	w.until(parent, fold.Ended)
	w.collect(0)
	w.has(forChild, "")
	w.has(child, "")
}

func TestABrokenChainStopsAPass(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.startAuditor()
	old, open := w.run("old", fold.Ended), w.run("open", fold.Running)
	w.catchUp()
	outOfPlace := event.Entry{Version: event.ChainVersion, Key: open.Key, Seq: 99, Verdict: event.Void}
	msg, err := bus.SignedEvent(runtest.Signer(trust.Auditor), open.Key.AuditSubject(), open.About(), outOfPlace)
	w.must(err)
	bustest.Publish(t, w.bus, msg)
	if _, err := w.pass(0).Run(t.Context()); !problem.Is(err, chain.Broken) {
		t.Fatalf("got %v", err)
	}
	w.has(old, all)
}

func TestFilesThatAreHeldDuringACollectionOutliveIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	held, dropped := w.upload("held"), w.upload("dropped")
	hold := func(id digest.Digest) bool {
		writer := w.store().NewWriter(blob.WriterOptions{})
		defer writer.Close(t.Context())
		whole, err := writer.Hold(t.Context(), func(live *blob.Marker) error { return live.Trees(t.Context(), id) })
		w.must(err)
		w.must(writer.Flush(t.Context()))
		return whole
	}
	_, err := w.store().Collect(t.Context(), blob.CollectOptions{Mark: func(context.Context, *blob.Marker) error {
		hold(held) // too late for the collector to hear of
		return nil
	}})
	w.must(err)
	if !hold(held) || hold(dropped) {
		t.Errorf("the held tree is whole: %t; the other: %t", hold(held), hold(dropped))
	}
}

func TestAStoreThatWritersHaveFilledCanBeCollected(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.startAuditor()
	ended := w.run("ended", fold.Ended)
	config := blob.StreamConfig(string(tenant))
	config.MaxBytes, config.DenyDelete = 16<<10, false
	_, err := w.bus.JS.UpdateStream(t.Context(), config)
	w.must(err)
	for i := 0; err == nil; i++ {
		writer := w.store().NewWriter(blob.WriterOptions{})
		if _, err = writer.Put(t.Context(), fmt.Append(nil, i)); err == nil {
			err = writer.Flush(t.Context())
		}
		w.must(writer.Close(t.Context()))
	}
	w.collect(0)
	w.has(ended, "")
	w.upload("there is room again")
}

func TestNoPassIsDueUntilARunHasAged(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.startAuditor()
	due := func(olderThan time.Duration, before time.Time, want bool) {
		t.Helper()
		if got, err := w.pass(olderThan).Due(t.Context(), before); got != want || err != nil {
			t.Errorf("due is %t, %v", got, err)
		}
	}
	due(0, time.Time{}, false)
	w.run("r", fold.Ended)
	w.catchUp()
	due(time.Hour, time.Time{}, false)
	due(0, time.Time{}, true)
	due(0, w.collect(0).Cutoff, false)
}

// BenchmarkPass keeps ten open runs, after more and more that have ended.
func BenchmarkPass(b *testing.B) {
	for _, ended := range []int{100, 5000} {
		b.Run(fmt.Sprint("ended=", ended), func(b *testing.B) {
			w := newWorld(b)
			w.startAuditor()
			for i := range 10 {
				w.run(event.RunID(fmt.Sprint("open", i)), fold.Running)
			}
			for range ended {
				w.until(w.then(fold.Run{Key: event.Key{Tenant: tenant, Run: event.NewRunID()}}, runtest.Request(manifest.Default())), fold.Ended)
			}
			bustest.Eventually(b, "the auditor has caught up", func() bool { _, err := w.pass(0).Run(b.Context()); return err == nil })
			for b.Loop() {
				w.collect(0)
			}
		})
	}
}
