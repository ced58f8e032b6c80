package auditor

import (
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/bustest"
	"github.com/bailey-runtime/bailey/internal/chain"
	"github.com/bailey-runtime/bailey/internal/merkle"
	"github.com/bailey-runtime/bailey/internal/runtest"
	"github.com/bailey-runtime/bailey/internal/witness"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

func again(t *testing.T, b *bus.Bus, messages ...bus.Message) {
	for _, m := range messages {
		bustest.Publish(t, b, &nats.Msg{Subject: m.Subject, Data: m.Data, Header: nats.Header{trust.Header: {string(m.Signature())}}})
	}
}

// expectLog waits for heads that cover so many lines, and for the one run's seal to have so many proofs, the first of them good.
func expectLog(t *testing.T, b *bus.Bus, lines uint64, proofs int) {
	t.Helper()
	var seal []byte
	var found []event.Inclusion
	for _, m := range bustest.All(t, b, event.AuditStream, key.AuditSubject()) {
		if _, e, _ := m.Open(runtest.Keyring()); e.Data != nil && event.TypeOf(e.Data) == event.TypeOf(event.Seal{}) {
			seal = e.Raw
		}
	}
	audit := func(claimed *merkle.Checkpoint) witness.Summary {
		s, err := witness.Keeper{Source: witness.Source{Bus: b, Base: runtest.Keyring()}}.Audit(t.Context(), runtest.Keyring(), claimed)
		if err != nil {
			t.Fatal(err)
		}
		return s
	}
	bustest.Eventually(t, "a head covers the log", func() bool { s := audit(nil); return s.Size == lines && s.Unsigned == 0 })
	for _, m := range bustest.All(t, b, event.AuditStream, key.AuditSubject()) {
		_, e, _ := m.Open(runtest.Keyring())
		if proved, ok := e.Data.(event.SealProved); ok {
			found = append(found, proved.Inclusion)
		}
	}
	if len(found) != proofs {
		t.Fatalf("%d proofs", len(found))
	}
	placed, err := chain.Place(seal, found[0])
	if err != nil {
		t.Fatal(err)
	}
	if s := audit(&placed.Checkpoint); s.Sealed != 1 || s.Open != 0 {
		t.Fatalf("got %+v", s)
	}
}

func TestTwoSequencersSignOneTreeDespiteJunkAndCopies(t *testing.T) {
	b := bustest.Start(t)
	bustest.Publish(t, b, &nats.Msg{Subject: event.HeadSubject, Data: []byte("junk")})
	start(t, b)
	start(t, b)
	publishRun(t, b)
	expectChain(t, b)
	expectLog(t, b, 5, 1)
	lines, heads := bustest.All(t, b, event.AuditStream, key.AuditSubject()), bustest.All(t, b, event.AuditStream, event.HeadSubject)
	bustest.Publish(t, b, bus.Signed(runtest.Signer(trust.Checker), key.AuditSubject(), lines[0].Data))
	again(t, b, heads[1], lines[0], lines[2], lines[4])
	expectLog(t, b, 8, 2)
	again(t, b, heads[1])
	expectLog(t, b, 8, 2)
}

// It may die before the proof, between the proof and the head, or after both.
func TestASequencerCarriesOnFromAnyWrite(t *testing.T) {
	source := bustest.Start(t)
	start(t, source)
	publishRun(t, source)
	expectChain(t, source)
	expectLog(t, source, 5, 1)
	written := bustest.All(t, source, event.AuditStream, ">")
	for cut := len(written) - 2; cut <= len(written); cut++ {
		b := bustest.Start(t)
		again(t, b, written[:cut]...)
		start(t, b)
		expectLog(t, b, 5, 1)
	}
}
