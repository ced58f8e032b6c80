package bus_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/bustest"
	"github.com/bailey-runtime/bailey/internal/runtest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

func numbered(writer, n int) *nats.Msg {
	return bus.Signed(runtest.Signer(trust.Auditor), fmt.Sprint("bailey.audit.local.r", writer), fmt.Append(nil, n))
}

func TestABatchWithOneConflictStoresNothing(t *testing.T) {
	b := bustest.Start(t)
	taken := bustest.Publish(t, b, numbered(1, 0))
	msgs := []*nats.Msg{numbered(0, 1), numbered(1, 1), numbered(2, 1)}
	bus.Expect(msgs[1], 0)
	if _, err := b.PublishBatch(t.Context(), msgs); !errors.Is(err, bus.ErrConflict) || len(bustest.All(t, b, event.AuditStream, ">")) != 1 {
		t.Fatalf("got %v", err)
	}
	bus.Expect(msgs[1], taken)
	if first, err := b.PublishBatch(t.Context(), msgs); err != nil || first != taken+1 || len(bustest.All(t, b, event.AuditStream, ">")) != 4 {
		t.Fatalf("got %d, %v", first, err)
	}
}

func TestABatchIsNotReadOnceASyncHasFailed(t *testing.T) {
	b := bustest.Start(t)
	bustest.Publish(t, b, numbered(0, 0))
	if _, err := b.PublishBatch(t.Context(), []*nats.Msg{numbered(0, 1), numbered(1, 1)}); err != nil {
		t.Fatal(err)
	}
	b.UseBatches(func() bool { return true })
	read := 0
	err := b.Scan(t.Context(), bus.Query{Stream: event.AuditStream}, func(bus.Message) error { read++; return nil })
	if err == nil || read != 1 {
		t.Fatalf("read %d messages: %v", read, err)
	}
}

func TestAGroupStoresEachWriteOnceAmongJunk(t *testing.T) {
	const writers, each = 64, 6
	b := bustest.Start(t)
	group := &bus.Group{Bus: b}
	var seqs [writers][each]uint64
	var all sync.WaitGroup
	for w := range writers {
		all.Go(func() {
			appender := bus.Appender{Bus: b, Stream: event.AuditStream, Group: group}
			for n := range each {
				var err error
				if w == 7 && n == 3 {
					_, err = b.Publish(context.Background(), &nats.Msg{Subject: numbered(w, n).Subject})
				}
				if err == nil {
					seqs[w][n], err = appender.Append(t.Context(), numbered(w, n))
				}
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	all.Wait()
	stored, batched := bustest.All(t, b, event.AuditStream, ">"), false
	for w := range writers {
		for n, seq := range seqs[w] {
			m, want := stored[seq-1], numbered(w, n)
			if batched = batched || m.Header.Get("Nats-Batch-Id") != ""; m.Subject != want.Subject || string(m.Data) != string(want.Data) {
				t.Fatalf("write %d of %d was said to be at %d, where there is %s on %s", n, w, seq, m.Data, m.Subject)
			}
		}
	}
	if len(stored) != writers*each+1 || !batched {
		t.Errorf("%d messages are stored; batched: %t", len(stored), batched)
	}
}
