package auditor

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/fleet"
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

// introduce sees to it that the auditor's own key is in the audit stream ahead of
// all that it signs. It may have older messages to chain before it gets to its own enrolment.
func introduce(ctx context.Context, env service.Env) error {
	copies, own := fleet.WatchCopies(ctx, env.Bus, env.Roster.Now().Base), env.Signer.Public()
	if copies.Now().Knows(own) {
		return nil
	}
	return bus.Retry(ctx, func() error {
		if err := copies.Refresh(ctx); err != nil || copies.Now().Knows(own) {
			return err
		}
		// The earlier changes too, since a reader takes them only in order.
		copied := false
		err := env.Bus.Scan(ctx, bus.Query{Stream: event.RunsStream, Subjects: []string{event.RosterSubject}}, func(m bus.Message) error {
			change, err := fleet.Open(m, copies.Now().Base)
			if err != nil || copied {
				return nil
			}
			if copied = change.Member != nil && change.Member.Key == own; change.Serial <= copies.Now().Serial {
				return nil
			}
			return copyKey(ctx, env, m, change)
		})
		if err == nil && !copied {
			env.Log.Warn().Msg("waiting for the operator to put this auditor's key on the roster")
			return errors.New("the auditor's key is not on the roster")
		}
		return err
	})
}
