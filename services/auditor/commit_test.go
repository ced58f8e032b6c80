package auditor

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/bustest"
	"github.com/bailey-runtime/bailey/internal/runtest"
	"github.com/bailey-runtime/bailey/internal/trail"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

const batchRuns = 8

func batchKey(i int) event.Key {
	return event.Key{Tenant: event.LocalTenant, Run: event.RunID(fmt.Sprint("r", i))}
}

// storedRuns has each run requested, stopped and ended, in turns.
func storedRuns(t *testing.T) (entries []event.Entry) {
	b := bustest.Start(t)
	for _, data := range []event.Data{runtest.Request(manifest.Default()), event.RunStop{}, event.RunEnded{Attempt: 1, Outcome: event.Stopped}} {
		for i := range batchRuns {
			msg := bustest.Message(t, batchKey(i), data)
			m := bus.Message{Subject: msg.Subject, Seq: bustest.Publish(t, b, msg), Data: msg.Data}
			entries = append(entries, event.Entry{Key: batchKey(i), Message: m.Stored(), Verdict: event.Accepted, Event: m.Data})
		}
	}
	return entries
}

func newAuditor(b *bus.Bus) *auditor {
	return &auditor{env: bustest.Env(b, trust.Auditor), books: map[event.Key]*book{}}
}

func (a *auditor) chain(t *testing.T, entries []event.Entry) {
	for i, entry := range entries {
		if a.books[entry.Key] == nil {
			a.books[entry.Key] = newBook(a.env, event.About{Key: entry.Key})
		}
		a.due = append(a.due, due{book: a.books[entry.Key], entry: entry, opens: i < batchRuns})
	}
	if err := a.commit(t.Context()); err != nil {
		t.Error(err)
	}
}

// expectChains wants every chain sealed, with no line twice, and returns how many lines came in batches.
func expectChains(t *testing.T, b *bus.Bus) (batched int) {
	t.Helper()
	for i := range batchRuns {
		record := trail.NewRecord(runtest.Keyring(), batchKey(i))
		for _, m := range bustest.All(t, b, event.AuditStream, batchKey(i).AuditSubject()) {
			if line, err := record.Add(m); err != nil || line.Text == nil && m.Signature() != "" {
				t.Fatalf("%v: %s", err, m.Data)
			}
			if m.Header.Get("Nats-Batch-Id") != "" {
				batched++
			}
		}
		if !record.Sealed() || record.Head.Entries != 3 {
			t.Fatalf("run %d has %+v", i, record.Head)
		}
	}
	return batched
}

func TestGroupCommit(t *testing.T) {
	t.Parallel()
	entries := storedRuns(t)
	const lines = 4 * batchRuns
	for name, c := range map[string]struct {
		write   func(*testing.T, *bus.Bus)
		batched int
	}{
		"entries and seals share one batch": {batched: lines, write: func(t *testing.T, b *bus.Bus) { newAuditor(b).chain(t, entries) }},
		"a batch follows a batch's last lines": {batched: lines, write: func(t *testing.T, b *bus.Bus) {
			a := newAuditor(b)
			a.chain(t, entries[:2*batchRuns])
			// With repeats, to be worth a batch.
			a.chain(t, entries[batchRuns:])
			if len(a.books) != 0 {
				t.Errorf("%d books are still open", len(a.books))
			}
		}},
		"junk on one subject": {write: func(t *testing.T, b *bus.Bus) {
			bustest.Publish(t, b, &nats.Msg{Subject: batchKey(5).AuditSubject(), Data: []byte("{}")})
			newAuditor(b).chain(t, entries)
		}},
		"a lost acknowledgement": {batched: lines, write: func(t *testing.T, b *bus.Bus) {
			newAuditor(b).chain(t, entries)
			newAuditor(b).chain(t, entries)
		}},
		"a crash after a batch": {batched: 2*batchRuns + 6, write: func(t *testing.T, b *bus.Bus) {
			newAuditor(b).chain(t, entries[:2*batchRuns+3])
			newAuditor(b).chain(t, entries)
		}},
		"two auditors": {batched: lines, write: func(t *testing.T, b *bus.Bus) {
			var both sync.WaitGroup
			for range 2 {
				both.Go(func() { newAuditor(b).chain(t, entries) })
			}
			both.Wait()
		}},
		"a stream that takes no batch": {write: func(t *testing.T, b *bus.Bus) {
			all := bus.Streams()
			plain := all[slices.IndexFunc(all, func(c jetstream.StreamConfig) bool { return c.Name == event.AuditStream })]
			if _, err := b.JS.UpdateStream(t.Context(), plain); err != nil {
				t.Fatal(err)
			}
			newAuditor(b).chain(t, entries)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := bustest.Start(t)
			c.write(t, b)
			if batched := expectChains(t, b); batched != c.batched {
				t.Errorf("%d lines came in batches, not %d", batched, c.batched)
			}
		})
	}
}
