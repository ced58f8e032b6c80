package gateway

import (
	"context"
	"errors"

	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/money"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/purse"
)

// ReasonOverBudget marks a child that asks for more than its parent has left. The parent goes on.
const ReasonOverBudget problem.Reason = "over_parents_budget"

// Lend sets a child's budget aside, with the one command that asks for it.
func (g *Gateway) Lend(want event.Usage) (*purse.Hold, error) {
	b := g.books
	if err := b.spent(); err != nil {
		return nil, err
	}
	hold, err := b.purse.Lend(want)
	if short, ok := errors.AsType[*purse.Exhausted](err); ok {
		return nil, problem.Refused(ReasonExhausted, "%s", b.exhaust(short).Error())
	}
	if short, ok := errors.AsType[*purse.Short](err); ok {
		return nil, overBudget(want, short.Left)
	}
	return hold, err
}

func overBudget(want, left event.Usage) error {
	over := func(field string, asked, left uint64) error {
		return problem.Refused(ReasonOverBudget, "budget.%s asks for %d, but the parent has %d left that is neither spent nor reserved", field, asked, left).
			Fix("lower budget.%s, or wait for another child to end", field)
	}
	switch {
	case want.MoneyMillionths > left.MoneyMillionths:
		return over("max_money_cents", want.MoneyMillionths/uint64(money.Cent), left.MoneyMillionths/uint64(money.Cent))
	case want.APICalls > left.APICalls:
		return over("max_api_calls", want.APICalls, left.APICalls)
	case left.Commands == 0:
		return problem.Refused(ReasonOverBudget, "the parent's last commands are reserved for its other children").Fix("wait for one of them to end")
	}
	return over("max_commands", want.Commands-1, left.Commands-1)
}

// Deny records a denial that was decided elsewhere, under the box's one limit on entries.
func (g *Gateway) Deny(ctx context.Context, effect event.Effect, why *problem.Problem) {
	g.books.deny(ctx, event.EffectDenied{Effect: effect, Problem: why})
}
