package service

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/schemas/event"
)

// inFlight is how many decisions are published at once. Each waits for a quorum's disks.
const inFlight = 16

// attempt is one decision on its way to the bus.
type attempt struct {
	run  *tracked
	data event.Data
	// seq is the decision's own, or, if it lost, that of what came first.
	seq  uint64
	lost bool
	err  error
}

// decide publishes the service's plan, and returns when to ask it again.
func (l *Loop) decide(ctx context.Context) time.Time {
	if l.Decide == nil {
		return time.Time{}
	}
	now := time.Now()
	plan := l.Decide(l.table.open, now)
	var attempts []*attempt
	var sending errgroup.Group
	sending.SetLimit(inFlight)
	for _, decision := range plan.Decisions {
		a := &attempt{run: l.table.byKey[decision.Key], data: decision.Data}
		if now.Before(a.run.hold) {
			plan.WakeBy(a.run.hold)
			continue
		}
		attempts = append(attempts, a)
		sending.Go(func() error {
			a.err = l.publish(ctx, a)
			return a.err
		})
	}
	if sending.Wait() != nil {
		// A write may have landed, so read all there is before deciding.
		end, _ := l.end(ctx)
		l.horizon = max(l.horizon, end)
	}
	for _, a := range attempts {
		l.settle(a, &plan)
	}
	l.submit(ctx, &plan)
	l.stop(ctx, &plan)
	return plan.Wake
}

// publish changes nothing but the attempt.
func (l *Loop) publish(ctx context.Context, a *attempt) error {
	about := a.run.run.About()
	msg, err := bus.SignedEvent(l.env.Signer, about.Key.EventSubject(l.env.Signer.Service()), about, a.data)
	if err != nil {
		return err
	}
	if a.seq, err = l.env.Bus.PublishAfter(ctx, msg, a.run.own); !errors.Is(err, bus.ErrConflict) {
		return err
	}
	last, err := l.env.Bus.Last(ctx, event.RunsStream, msg.Subject)
	a.seq, a.lost = last.Seq, true
	return err
}

func (l *Loop) settle(a *attempt, plan *Plan) {
	key := a.run.run.Key
	l.horizon = max(l.horizon, a.seq)
	switch {
	case a.err != nil:
		l.env.Log.Warn().Err(a.err).Stringer("run", key).Msg("could not publish a decision; deciding again")
		a.run.hold = time.Now().Add(pause)
		plan.WakeBy(a.run.hold)
	case a.lost:
		// A replica decided first, or junk is in the way: fold it and decide again.
		a.run.own = a.seq
		l.Poke()
	default:
		l.env.Log.Info().Stringer("run", key).Str("type", string(event.TypeOf(a.data))).Msg("decided")
	}
}
