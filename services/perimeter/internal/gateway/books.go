package gateway

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/money"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/purse"
)

// books holds a box to its budgets, and keeps the record in step with them.
type books struct {
	run      event.RunID
	recorder Recorder
	purse    *purse.Purse
	denials  denials
	watches  watches
	// pending counts the requests and commands that are allowed and not yet charged.
	pending counter

	exhaustion atomic.Pointer[problem.Problem]
	exhausted  chan struct{}
}

func newBooks(config Config) *books {
	limit := fold.Limit(config.Manifest.Budget)
	return &books{run: config.Run.Run, recorder: config.Recorder, purse: purse.New(limit, config.Used), exhausted: make(chan struct{})}
}

// ticket is leave to carry out one effect. It must be closed.
type ticket struct {
	books   *books
	hold    *purse.Hold
	step    uint64
	pending bool
}

// admit is the budget's gate, and returns once the effect is in the chain.
// quote may complete effect. The error is a *refusal if a budget has run out.
func (b *books) admit(ctx context.Context, effect *event.Effect, counts event.Usage, quote purse.Quote) (*ticket, error) {
	if err := b.spent(); err != nil {
		return nil, err
	}
	hold, err := b.purse.Reserve(ctx, counts, quote)
	if short, ok := errors.AsType[*purse.Exhausted](err); ok {
		return nil, b.exhaust(short)
	}
	if err != nil {
		return nil, err
	}
	t := &ticket{books: b, hold: hold, pending: effect.Kind != event.EffectConnect}
	if t.pending {
		b.pending.add(1)
	}
	if t.step, err = b.recorder.Allow(ctx, event.EffectAllowed{Effect: *effect, Reserved: hold.Reserved()}); err != nil {
		t.close(event.Usage{}, event.Result{Problem: problem.Failed(reasonDropped, "it was given up before its receipt came")})
		return nil, err
	}
	return t, nil
}

func (b *books) exhaust(short *purse.Exhausted) error {
	if b.exhaustion.CompareAndSwap(nil, b.explain(short)) {
		close(b.exhausted)
	}
	return b.spent()
}

func (b *books) spent() error {
	if why := b.exhaustion.Load(); why != nil {
		return refuseFor(why).with(http.StatusPaymentRequired)
	}
	return nil
}

func (b *books) explain(short *purse.Exhausted) *problem.Problem {
	what, flag := fmt.Sprintf("used %d of its %d API calls", short.Used, short.Limit), "--max-calls N"
	switch short.Budget {
	case purse.Commands:
		what, flag = fmt.Sprintf("used %d of its %d commands", short.Used, short.Limit), "--max-commands N"
	case purse.Money:
		what = fmt.Sprintf("spent %s of its %s, and the rest does not cover its next call", money.Amount(short.Used), money.Amount(short.Limit))
		flag = "--max-money DOLLARS"
	default:
	}
	return problem.Failed(ReasonExhausted, "the run has %s", what).Fix("go on from its last checkpoint with `bailey run --from %s %s`", b.run, flag)
}

// close charges cost in place of what was reserved. The record comes first, so
// that it never shows more in use than the purse allowed.
func (t *ticket) close(cost event.Usage, result event.Result) {
	if t.step != 0 {
		result.Problem = result.Problem.Clipped()
		t.books.recorder.Charge(event.BudgetCharged{Of: t.step, Cost: cost, Released: t.hold.Reserved(), Result: result})
	}
	t.settle(cost)
}

// settle is close with no event. Alone, it is for an effect that costs just what it reserved.
func (t *ticket) settle(cost event.Usage) {
	t.hold.Settle(cost)
	if t.pending {
		t.books.pending.add(-1)
	}
}

// counter is a sync.WaitGroup whose wait can be given up.
type counter struct {
	mu   sync.Mutex
	n    int
	zero chan struct{}
}

func (c *counter) add(delta int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.n == 0 {
		c.zero = make(chan struct{})
	}
	if c.n += delta; c.n == 0 {
		close(c.zero)
	}
}

func (c *counter) wait(ctx context.Context) {
	c.mu.Lock()
	zero := c.zero
	c.mu.Unlock()
	if zero != nil {
		select {
		case <-zero:
		case <-ctx.Done():
		}
	}
}
