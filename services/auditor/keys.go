package auditor

import (
	"context"
	"encoding/json"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/service"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

// announce publishes the keyring, so that a client with no keys of its own
// can still tell the services' messages from junk. That proves no authorship:
// only a key that the client got elsewhere does.
func announce(ctx context.Context, env service.Env) error {
	if env.Member != nil {
		return nil // Every credential of a fleet holds the operator's key.
	}
	body, err := json.Marshal(env.Roster.Now().Base)
	if err != nil {
		return err
	}
	return bus.Retry(ctx, func() error {
		_, err := env.Bus.Publish(ctx, bus.Signed(env.Signer, bus.State.Subject(bus.KeyringKey), body))
		return err
	})
}

// copyKey shows a change of key to those who read only the audit stream,
// ahead of any entry for what that key signs.
func copyKey(ctx context.Context, env service.Env, m bus.Message, change event.RosterChanged) error {
	if change.Member == nil {
		return nil
	}
	msg := nats.NewMsg(event.KeysSubject)
	msg.Data = m.Data
	msg.Header.Set("Content-Type", event.ContentType)
	msg.Header.Set(trust.Header, string(m.Signature()))
	// A copy may be repeated without harm; this only makes it rare.
	msg.Header.Set(jetstream.MsgIDHeader, "roster."+strconv.FormatUint(change.Serial, 10))
	return bus.Retry(ctx, func() error {
		_, err := env.Bus.Publish(ctx, msg)
		return err
	})
}
