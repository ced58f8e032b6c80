package fleet

import (
	"context"
	"errors"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/roster"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

// Change publishes what next asks for, until it finds nothing left to change
// and returns nil. next sees the roster afresh each time, so two operators, or
// an acknowledgement that is lost, do no harm. The serial is filled in.
func (l *Live) Change(ctx context.Context, operator trust.Signer, next func(roster.Roster) *event.RosterChanged) error {
	if err := l.Now().Base.Vouch(trust.Claim{Service: trust.Operator, Key: operator.Public()}); err != nil {
		return problem.Refused("not_operator", "the services would not believe this change: %v", err).Fix("use the operator's credential")
	}
	return bus.Retry(ctx, func() error {
		for {
			done, err := l.step(ctx, operator, next)
			if done || err != nil && !errors.Is(err, bus.ErrConflict) {
				return err
			}
		}
	})
}

func (l *Live) step(ctx context.Context, operator trust.Signer, next func(roster.Roster) *event.RosterChanged) (done bool, err error) {
	last, err := l.refresh(ctx)
	if err != nil {
		return false, err
	}
	before := l.Now()
	change := next(before)
	if change == nil {
		return true, nil
	}
	change.Serial = before.Serial + 1
	if _, err := before.Apply(*change, trust.Now); err != nil {
		return false, problem.Invalid("bad_change", "the roster cannot take this change: %v", err).Fix("check the name, and use a new key for a new member")
	}
	msg, err := bus.SignedEvent(operator, event.RosterSubject, event.About{}, *change)
	if err == nil {
		_, err = l.bus.PublishAfter(ctx, msg, last)
	}
	return false, err
}
