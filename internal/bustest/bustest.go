// Package bustest gives tests a real embedded NATS server with Bailey's streams.
package bustest

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/bailey-runtime/bailey/internal/broker"
	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/fleet"
	"github.com/bailey-runtime/bailey/internal/runtest"
	"github.com/bailey-runtime/bailey/internal/service"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

// Start runs a server until the test ends, and returns a connection to it.
func Start(t testing.TB) *bus.Bus {
	t.Helper()
	server, err := broker.Start(broker.Config{Name: "test", Store: t.TempDir(), Log: zerolog.Nop()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)
	b, err := server.Connect()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Close)
	if err := errors.Join(b.Ensure(t.Context()), b.AllowBatches(t.Context())); err != nil {
		t.Fatal(err)
	}
	return b
}

// Env is what a service needs, with the keys of package runtest.
func Env(b *bus.Bus, name trust.Service) service.Env {
	return service.Env{Bus: b, Signer: runtest.Signer(name), Roster: fleet.Watch(context.Background(), b, runtest.Keyring()), Log: zerolog.Nop(), Settled: func(int) {}}
}

// Message is data as its writer would publish it about a run.
func Message(t testing.TB, key event.Key, data event.Data) *nats.Msg {
	t.Helper()
	writer := runtest.Writer(data)
	subject := key.EventSubject(writer)
	if writer == "" {
		subject = key.RequestSubject()
	}
	body, err := event.Encode(key, writer, time.Now(), data)
	if err != nil {
		t.Fatal(err)
	}
	return bus.Signed(runtest.Signer(writer), subject, body)
}

// Publish stores a message and returns its sequence.
func Publish(t testing.TB, b *bus.Bus, msg *nats.Msg) uint64 {
	t.Helper()
	seq, err := b.Publish(t.Context(), msg)
	if err != nil {
		t.Fatal(err)
	}
	return seq
}

// All returns the messages that a stream holds on a subject.
func All(t testing.TB, b *bus.Bus, stream, subject string) (messages []bus.Message) {
	t.Helper()
	err := b.Scan(t.Context(), bus.Query{Stream: stream, Subjects: []string{subject}}, func(m bus.Message) error {
		messages = append(messages, m)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return messages
}

// Eventually waits for a condition, and fails the test if it never holds.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
