package auditor

import (
	"context"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/fleet"
	"github.com/bailey-runtime/bailey/internal/service"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

// patrol records what does not belong in the other streams, from now until
// ctx ends. Safety does not rest on it: every reader checks for itself.
func patrol(ctx context.Context, env service.Env) error {
	for stream, check := range map[string]func(bus.Message) error{
		event.AuditStream: func(m bus.Message) error {
			if m.Subject == event.KeysSubject {
				_, err := fleet.Open(m, env.Roster.Now().Base)
				return err
			}
			if _, mark := event.ParseMark(m.Subject); mark || m.Subject == event.HeadSubject {
				return m.SignedBy(env.Roster, trust.Auditor, trust.Ever)
			}
			_, _, err := m.Open(env.Roster)
			return err
		},
		event.OutputStream: func(m bus.Message) error {
			_, err := m.Output(env.Roster)
			return err
		},
		event.InputStream: func(m bus.Message) error {
			_, err := m.Input()
			return err
		},
	} {
		if env.Member != nil && stream != event.AuditStream {
			continue // Each tenant has its own, and can spoil no other's.
		}
		query := bus.Query{Stream: stream}
		err := bus.Retry(ctx, func() error {
			state, err := env.Bus.State(ctx, stream, "")
			query.After = state.LastSeq
			return err
		})
		if err != nil {
			return err
		}
		go func() {
			err := env.Bus.Follow(ctx, query, func(m bus.Message) error {
				if err := check(m); err != nil {
					return env.Bus.SetAside(ctx, env.Signer, stream, m, err.Error())
				}
				return nil
			})
			if ctx.Err() == nil {
				env.Log.Error().Err(err).Str("stream", stream).Msg("stopped watching for foreign messages")
			}
		}()
	}
	return nil
}
