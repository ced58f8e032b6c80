package auditor

import (
	"bytes"
	"context"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/bustest"
	"github.com/bailey-runtime/bailey/internal/chain"
	"github.com/bailey-runtime/bailey/internal/runtest"
	"github.com/bailey-runtime/bailey/internal/service"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

var key = event.Key{Tenant: event.LocalTenant, Run: "r"}

func start(t *testing.T, b *bus.Bus) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		// Not Run, so that two are active at once.
		if err := serve(ctx, bustest.Env(b, trust.Auditor)); err != nil && ctx.Err() == nil {
			t.Error(err)
		}
	})
	t.Cleanup(func() { cancel(); running.Wait() })
}

// publishRun publishes a run that is stopped, with a repeat and a forgery on the way.
func publishRun(t *testing.T, b *bus.Bus) {
	forged := bustest.Message(t, key, event.RunEnded{Attempt: 1, Outcome: event.GoalMet})
	forged.Header = nil
	request := bustest.Message(t, key, runtest.Request(manifest.Default()))
	for _, msg := range []*nats.Msg{request, request, forged, bustest.Message(t, key, event.RunEnded{Attempt: 1, Outcome: event.Stopped})} {
		bustest.Publish(t, b, msg)
	}
}

func expectChain(t *testing.T, b *bus.Bus) {
	t.Helper()
	var verdicts []event.Verdict
	bustest.Eventually(t, "the auditor's messages are one sealed chain", func() bool {
		var log bytes.Buffer
		verdicts = nil
		for _, m := range bustest.All(t, b, event.AuditStream, key.AuditSubject()) {
			if _, e, err := m.Open(runtest.Keyring()); err == nil && event.TypeOf(e.Data) != event.TypeOf(event.SealProved{}) {
				log.Write(append(e.Raw, '\n'))
				if entry, ok := e.Data.(event.Entry); ok {
					verdicts = append(verdicts, entry.Verdict)
				}
			}
		}
		_, err := chain.Verify(&log)
		return err == nil
	})
	if len(verdicts) != 4 || [4]event.Verdict(verdicts) != [4]event.Verdict{event.Accepted, event.Void, event.Rejected, event.Accepted} {
		t.Fatalf("verdicts: %v", verdicts)
	}
}

func TestTwoAuditorsAndJunkMakeOneChain(t *testing.T) {
	b := bustest.Start(t)
	bustest.Publish(t, b, &nats.Msg{Subject: key.AuditSubject(), Data: []byte(`{"seq":0}`)})
	start(t, b)
	start(t, b)
	publishRun(t, b)
	expectChain(t, b)
}

// An auditor may die after any write, the last entry before the seal included.
func TestAnAuditorCarriesOnFromAnyWrite(t *testing.T) {
	source := bustest.Start(t)
	start(t, source)
	publishRun(t, source)
	expectChain(t, source)
	written := bustest.All(t, source, event.AuditStream, key.AuditSubject())
	for cut := range len(written) + 1 {
		b := bustest.Start(t)
		for _, m := range append(bustest.All(t, source, event.RunsStream, ">"), written[:cut]...) {
			bustest.Publish(t, b, &nats.Msg{Subject: m.Subject, Data: m.Data, Header: nats.Header{trust.Header: {string(m.Signature())}}})
		}
		start(t, b)
		expectChain(t, b)
	}
}

func TestWhatComesAfterTheEndGetsNoReceipt(t *testing.T) {
	b := bustest.Start(t)
	start(t, b)
	publishRun(t, b)
	bustest.Publish(t, b, bustest.Message(t, key, event.RunStop{}))
	bustest.Eventually(t, "the late message is set aside", func() bool {
		return len(bustest.All(t, b, event.AsideStream, event.AsideSubject(trust.Auditor))) == 1
	})
	expectChain(t, b)
}

func TestARejectedMessageIsNamedButNotCopied(t *testing.T) {
	entry := entryFor(service.Folded{Key: key, Verdict: event.Rejected, Message: bus.Message{Data: []byte(`{"a":1}`)}})
	if entry.Event != nil || entry.Message.Bytes != 7 {
		t.Fatalf("got %+v", entry)
	}
}
