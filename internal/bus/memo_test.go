package bus_test

import (
	"bytes"
	"testing"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/bustest"
	"github.com/bailey-runtime/bailey/internal/runtest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

func TestAMessageThatWasOpenedVouchesForNoOther(t *testing.T) {
	key, other := event.Key{Tenant: "a", Run: "r"}, event.Key{Tenant: "b", Run: "r"}
	msg := bustest.Message(t, key, event.RunEnded{Attempt: 1, Outcome: event.Failed})
	genuine := bus.Message{Subject: msg.Subject, Header: msg.Header, Data: msg.Data}
	moved, edited, unsigned := genuine, genuine, genuine
	moved.Subject, unsigned.Header = other.EventSubject(trust.Supervisor), nil
	edited.Data = bytes.Replace(genuine.Data, []byte(`"attempt":1`), []byte(`"attempt":2`), 1)
	for name, forged := range map[string]bus.Message{"moved": moved, "edited": edited, "unsigned": unsigned} {
		if _, _, err := genuine.Open(runtest.Keyring()); err != nil {
			t.Fatal(err)
		}
		if _, _, err := forged.Open(runtest.Keyring()); err == nil {
			t.Errorf("the %s message was opened", name)
		}
	}
	if _, _, err := genuine.Open(trust.Keyring{}); err == nil {
		t.Error("a reader that does not know the key opened it")
	}
}
