package gateway

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/purse"
)

// maxWatched is how many different denials one watch keeps.
const maxWatched = 16

// Visit is the budget's gate for what a client does in the box. It returns once
// that is in the chain, with the event that is to record its end.
//
// A command for which there is no budget ends the run only if the box is idle.
// Someone who looks in on a program must not be the end of it.
func (g *Gateway) Visit(ctx context.Context, effect event.Effect, idle bool) (charge event.BudgetCharged, err error) {
	b := g.books
	var counts event.Usage
	if effect.Kind == event.EffectExec {
		counts.Commands = 1
	}
	hold, err := b.purse.Reserve(ctx, counts, nil)
	if short, ok := errors.AsType[*purse.Exhausted](err); ok {
		why := b.explain(short)
		why.Code = problem.PreconditionFailed
		// On the record first, since the box may end at once.
		if b.deny(ctx, event.EffectDenied{Effect: effect, Problem: why}); idle {
			_ = b.exhaust(short) // why says the same
		}
		return charge, why
	}
	if err != nil {
		return charge, err
	}
	// Once it is being recorded, it is spent.
	defer hold.Settle(counts)
	step, err := b.recorder.Allow(ctx, event.EffectAllowed{Effect: effect, Reserved: counts})
	return event.BudgetCharged{Of: step, Cost: counts, Released: counts}, err
}

// WatchDenials collects what is denied until the function that it returns is called, listed or not.
func (g *Gateway) WatchDenials() func() []event.EffectDenied {
	w, seen := &g.books.watches, new([]event.EffectDenied)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.open = append(w.open, seen)
	return func() []event.EffectDenied {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.open = slices.DeleteFunc(w.open, func(other *[]event.EffectDenied) bool { return other == seen })
		return *seen
	}
}

type watches struct {
	mu   sync.Mutex
	open []*[]event.EffectDenied
}

func (w *watches) tell(denied event.EffectDenied) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch denied.Effect.Kind {
	case event.EffectExec, event.EffectRead, event.EffectWrite, event.EffectList:
		return // These are other clients', and not the box's.
	default:
	}
	alike := func(other event.EffectDenied) bool { return likenessOf(other) == likenessOf(denied) }
	for _, seen := range w.open {
		if len(*seen) < maxWatched && !slices.ContainsFunc(*seen, alike) {
			*seen = append(*seen, denied)
		}
	}
}
