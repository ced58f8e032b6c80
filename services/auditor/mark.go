package auditor

import (
	"context"
	"strconv"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/service"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
)

// answerMark tells a collector that the chains have caught up with its mark, and which runs were open there.
func answerMark(ctx context.Context, env service.Env, tenant event.Tenant, mark bus.Message, open []*fold.Run) error {
	reached := event.MarkReached{Sequence: mark.Seq, Time: mark.Time}
	for _, run := range open {
		switch {
		case run.Key.Tenant != tenant:
		case len(reached.Open) < event.MaxMarkedRuns:
			reached.Open = append(reached.Open, run.Key.Run)
		default:
			reached.OpenOmitted++
		}
	}
	msg, err := bus.SignedEvent(env.Signer, tenant.Mark().AuditSubject(), event.About{}, reached)
	if err != nil {
		return err
	}
	// An answer may be repeated without harm; this only makes it rare.
	msg.Header.Set(jetstream.MsgIDHeader, "mark."+strconv.FormatUint(mark.Seq, 10))
	return bus.Retry(ctx, func() error {
		_, err := env.Bus.Publish(ctx, msg)
		return err
	})
}
