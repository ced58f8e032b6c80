// Package purse is the ledger of one box: commands, API calls and money. An
// effect reserves the most that it can cost before it happens, and settles on
// what it did cost, so effects in parallel cannot pass a limit together.
package purse

import (
	"context"
	"math"
	"slices"
	"sync"

	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/money"
)

// Quote says what a call would reserve if left were all the money there is.
// Cramped means that it would rather wait for more. If it does not fit,
// reserve is the least that it needs.
//
// A Quote is called under the purse's lock, perhaps several times and from
// other goroutines, but never after Reserve returns. Its last answer holds.
type Quote func(left money.Amount) (reserve money.Amount, cramped, fits bool)

// Flat quotes a fixed price.
func Flat(price money.Amount) Quote {
	return func(left money.Amount) (money.Amount, bool, bool) { return price, false, price <= left }
}

// Purse is safe for concurrent use.
type Purse struct {
	limit event.Usage

	mu sync.Mutex
	// used includes the holds that reserve no money. Those may last as long as
	// a connection does, so nobody waits for them.
	used event.Usage
	// held is the sum of the holds that reserve money, and of those for children.
	held    event.Usage
	waiting []*claim
}

// claim is one call of Reserve.
type claim struct {
	counts event.Usage
	quote  Quote
	// paid is set once the claim is known to need money.
	paid bool
	hold *Hold
	err  error
	done chan struct{}
}

// New returns a purse from which earlier boxes have taken used. A limit of
// math.MaxUint64 is none.
func New(limit, used event.Usage) *Purse { return &Purse{limit: limit, used: used} }

// Used is what is spent or reserved.
func (p *Purse) Used() event.Usage {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.used.Plus(p.held)
}

// Reserve holds the commands and API calls in counts, and the money that quote
// asks for. A nil quote is free.
//
// A call that would fit, or be less cramped, once others settle waits for
// them. Calls that need money are served in order of arrival, and free ones
// pass them. The error is ctx's or an *Exhausted, and then nothing is charged.
func (p *Purse) Reserve(ctx context.Context, counts event.Usage, quote Quote) (*Hold, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if quote == nil {
		quote = Flat(0)
	}
	counts.MoneyMillionths = 0
	c := &claim{counts: counts, quote: quote, done: make(chan struct{})}

	p.mu.Lock()
	if p.decide(c, slices.ContainsFunc(p.waiting, func(w *claim) bool { return w.paid })) {
		p.mu.Unlock()
		return c.hold, c.err
	}
	p.waiting = append(p.waiting, c)
	p.mu.Unlock()

	select {
	case <-c.done:
	case <-ctx.Done():
	}
	if ctx.Err() == nil {
		return c.hold, c.err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting = slices.DeleteFunc(p.waiting, func(w *claim) bool { return w == c })
	if c.hold != nil {
		c.hold.settle(event.Usage{})
	}
	p.serve()
	return nil, ctx.Err()
}

// Lend holds want for a child, at once or not at all. Calls that would fit once
// the child has ended wait for it. The error is an *Exhausted if the budget has
// not one command left, and else a *Short.
func (p *Purse) Lend(want event.Usage) (*Hold, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if room(p.limit, p.used).Commands == 0 {
		return nil, &Exhausted{Commands, p.limit.Commands, p.used.Commands, 1}
	}
	if left := room(p.limit, p.used.Plus(p.held)); want.Minus(left) != (event.Usage{}) {
		return nil, &Short{Left: left}
	}
	p.held = p.held.Plus(want)
	return &Hold{purse: p, reserved: want, lent: true}, nil
}

// serve decides every waiting claim that can be decided. The caller holds mu.
func (p *Purse) serve() {
	var still []*claim
	queued := false
	for _, c := range p.waiting {
		if (queued && c.paid) || !p.decide(c, queued) {
			still, queued = append(still, c), queued || c.paid
			continue
		}
		close(c.done)
	}
	p.waiting = still
}

// decide gives c a hold or an error, or reports false if c must wait. Queued
// says that an earlier claim waits for money. The caller holds mu.
func (p *Purse) decide(c *claim, queued bool) bool {
	best, now := room(p.limit, p.used), room(p.limit, p.used.Plus(p.held))
	switch {
	case c.counts.Commands > best.Commands:
		c.err = &Exhausted{Commands, p.limit.Commands, p.used.Commands, c.counts.Commands}
		return true
	case c.counts.APICalls > best.APICalls:
		c.err = &Exhausted{APICalls, p.limit.APICalls, p.used.APICalls, c.counts.APICalls}
		return true
	}
	most, cramped, fits := c.ask(best)
	if !fits {
		c.err = &Exhausted{Money, p.limit.MoneyMillionths, p.used.MoneyMillionths, most}
		return true
	}
	c.paid = most > 0
	if (queued && c.paid) || c.counts.Commands > now.Commands || c.counts.APICalls > now.APICalls {
		return false
	}
	reserve := most
	if now.MoneyMillionths != best.MoneyMillionths {
		crampedAtBest := cramped
		reserve, cramped, fits = c.ask(now)
		if !fits || (cramped && (!crampedAtBest || reserve < most)) {
			return false
		}
	}
	c.hold = &Hold{purse: p, reserved: c.counts.Plus(event.Usage{MoneyMillionths: reserve})}
	account := c.hold.account()
	*account = account.Plus(c.hold.reserved)
	return true
}

// ask does not take a quote's word that it fits.
func (c *claim) ask(left event.Usage) (reserve uint64, cramped, fits bool) {
	amount, cramped, fits := c.quote(money.Amount(left.MoneyMillionths))
	return uint64(amount), cramped, fits && uint64(amount) <= left.MoneyMillionths
}

func room(limit, taken event.Usage) event.Usage {
	left := func(limit, taken uint64) uint64 {
		if limit == math.MaxUint64 {
			return limit
		}
		return limit - min(limit, taken)
	}
	return event.Usage{
		Commands:        left(limit.Commands, taken.Commands),
		APICalls:        left(limit.APICalls, taken.APICalls),
		MoneyMillionths: left(limit.MoneyMillionths, taken.MoneyMillionths),
	}
}

// Hold is a reservation. Every hold must be settled, since others may wait for
// it: one whose cost is unknown, with Reserved.
type Hold struct {
	purse    *Purse
	reserved event.Usage
	lent     bool
	settled  bool
}

// Reserved is what the hold took.
func (h *Hold) Reserved() event.Usage { return h.reserved }

// Settle puts cost in the place of the reservation, counts included, even if
// it is more. Only the first call has an effect.
func (h *Hold) Settle(cost event.Usage) {
	h.purse.mu.Lock()
	defer h.purse.mu.Unlock()
	h.settle(cost)
	h.purse.serve()
}

func (h *Hold) settle(cost event.Usage) {
	if h.settled {
		return
	}
	h.settled = true
	account := h.account()
	*account = account.Minus(h.reserved)
	h.purse.used = h.purse.used.Plus(cost)
}

func (h *Hold) account() *event.Usage {
	if h.reserved.MoneyMillionths > 0 || h.lent {
		return &h.purse.held
	}
	return &h.purse.used
}
