package perimeter

import (
	"context"

	"github.com/bailey-runtime/bailey/schemas/event"
)

// recorder is a gateway's and a nursery's way into the journal.
type recorder struct {
	// attempt bounds each write. A caller who leaves must not cut one short, or its fate would be unknown.
	attempt context.Context
	journal *journal
}

func (r recorder) Allow(ctx context.Context, allowed event.EffectAllowed) (uint64, error) {
	receipt, err := r.journal.step(r.attempt, func(step event.Step) event.Data {
		allowed.Step = step
		return allowed
	})
	if err != nil {
		return 0, err
	}
	return allowed.Number, receipt.wait(ctx)
}

func (r recorder) Deny(ctx context.Context, denied event.EffectDenied) {
	receipt, err := r.journal.step(r.attempt, func(step event.Step) event.Data {
		denied.Step = step
		return denied
	})
	if err == nil {
		_ = receipt.wait(ctx) // It is denied either way.
	}
}

func (r recorder) Charge(charged event.BudgetCharged) {
	// Without this event, the reservation stays spent.
	_, _ = r.journal.step(r.attempt, func(step event.Step) event.Data {
		charged.Step = step
		return charged
	})
}

func (r recorder) Recall(recalled event.ChildRecalled) {
	// Without this event, the child ends with the box.
	_, _ = r.journal.step(r.attempt, func(step event.Step) event.Data {
		recalled.Step = step
		return recalled
	})
}
