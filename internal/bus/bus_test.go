package bus_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/bustest"
	"github.com/bailey-runtime/bailey/internal/runtest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

var key = event.Key{Tenant: "local", Run: "r"}

func TestAnAppenderStoresEachMessageOnce(t *testing.T) {
	b, subject := bustest.Start(t), key.OutputSubject()
	appender := bus.Appender{Bus: b, Stream: event.OutputStream}
	message := func(text string) *nats.Msg { return bus.Signed(runtest.Signer(trust.Perimeter), subject, []byte(text)) }
	add := func(text string) {
		t.Helper()
		if _, err := appender.Append(t.Context(), message(text)); err != nil {
			t.Fatal(err)
		}
	}
	add("gone")
	if err := b.Purge(t.Context(), event.OutputStream, subject, 0); err != nil {
		t.Fatal(err)
	}
	add("a")
	// An unsigned twin is not ours; a signed one is a write whose acknowledgement was lost.
	bustest.Publish(t, b, &nats.Msg{Subject: subject, Data: []byte("b")})
	add("b")
	bustest.Publish(t, b, message("c"))
	add("c")
	add("d")
	var got []string
	for _, m := range bustest.All(t, b, event.OutputStream, subject) {
		got = append(got, string(m.Data))
	}
	if strings.Join(got, "") != "abbcd" {
		t.Fatalf("stored %q", got)
	}
}

func TestCompareAndSwap(t *testing.T) {
	b := bustest.Start(t)
	if _, err := b.PublishAfter(t.Context(), nats.NewMsg(key.AuditSubject()), 0); err != nil {
		t.Fatal(err)
	}
	if _, err := b.PublishAfter(t.Context(), nats.NewMsg(key.AuditSubject()), 0); !errors.Is(err, bus.ErrConflict) {
		t.Fatalf("got %v", err)
	}
}

func TestTheRecordCannotBePurged(t *testing.T) {
	b := bustest.Start(t)
	for stream, subject := range map[string]string{event.RunsStream: key.RequestSubject(), event.AuditStream: key.AuditSubject()} {
		bustest.Publish(t, b, nats.NewMsg(subject))
		if err := b.Purge(t.Context(), stream, subject, 0); err == nil || len(bustest.All(t, b, stream, subject)) != 1 {
			t.Errorf("%s was purged: %v", stream, err)
		}
	}
}

func TestAnOversizedMessageIsRefusedAtOnce(t *testing.T) {
	b := bustest.Start(t)
	for _, size := range []int{event.MaxSize + 1, 2 << 20} {
		appender := bus.Appender{Bus: b, Stream: event.RunsStream}
		msg := nats.NewMsg(key.RequestSubject())
		msg.Data = make([]byte, size)
		if _, err := appender.Append(t.Context(), msg); err == nil {
			t.Errorf("%d bytes were stored", size)
		}
	}
}

func TestTheSlowestReaderCounts(t *testing.T) {
	b := bustest.Start(t)
	ask := func() bus.Readers {
		readers, err := b.AskReaders(t.Context(), key)
		if err != nil {
			t.Fatal(err)
		}
		return readers
	}
	if ask().Attached {
		t.Fatal("a reader is attached before any is")
	}
	for _, position := range []uint64{9, 4} {
		if _, err := b.Attach(key, func() uint64 { return position }); err != nil {
			t.Fatal(err)
		}
	}
	bustest.Eventually(t, "both have answered", func() bool { return ask() == bus.Readers{Attached: true, Slowest: 4} })
}

func TestAReaderThatPausesMissesNothing(t *testing.T) {
	bus.ReapConsumersAfter(t, 100*time.Millisecond)
	b := bustest.Start(t)
	const stored = 600
	for range stored {
		bustest.Publish(t, b, nats.NewMsg(key.OutputSubject()))
	}
	var read uint64
	err := b.Scan(t.Context(), bus.Query{Stream: event.OutputStream}, func(m bus.Message) error {
		if read++; m.Seq != read {
			t.Fatalf("message %d came as number %d", m.Seq, read)
		}
		if read == 1 {
			bustest.Eventually(t, "the server has dropped the consumer", func() bool {
				state, err := b.State(t.Context(), event.OutputStream, "")
				return err == nil && state.Consumers == 0
			})
		}
		return nil
	})
	if err != nil || read != stored {
		t.Fatalf("read %d: %v", read, err)
	}
}

func TestAStoredMessageCannotPassForTheServersOwn(t *testing.T) {
	b := bustest.Start(t)
	statuses := []string{"100", "404", "408", "409", "503"}
	for _, status := range statuses {
		bustest.Publish(t, b, &nats.Msg{Subject: key.RequestSubject(), Header: nats.Header{"Status": {status}, "Description": {"Consumer Deleted"}}})
	}
	if read := bustest.All(t, b, event.RunsStream, key.RequestSubject()); len(read) != len(statuses) {
		t.Fatalf("read %d of %d", len(read), len(statuses))
	}
}

func TestLargeMessagesAreReadInSeveralPulls(t *testing.T) {
	b := bustest.Start(t)
	const stored = 40
	for range stored {
		bustest.Publish(t, b, &nats.Msg{Subject: key.OutputSubject(), Data: make([]byte, event.MaxChunkSize)})
	}
	if read := bustest.All(t, b, event.OutputStream, key.OutputSubject()); len(read) != stored {
		t.Fatalf("read %d of %d", len(read), stored)
	}
}
