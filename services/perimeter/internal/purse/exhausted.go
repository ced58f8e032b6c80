package purse

import (
	"fmt"

	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/money"
)

// Kind names a budget.
type Kind string

// The budgets that a purse counts.
const (
	Commands Kind = "commands"
	APICalls Kind = "API calls"
	Money    Kind = "money"
)

// Short says that a child's budget does not fit what is Left just now.
type Short struct{ Left event.Usage }

func (*Short) Error() string { return "too little of the budget is left" }

// Exhausted says that a call cannot fit even after all others settle. Money is
// in millionths. Used leaves out the reservations that could have been waited for.
type Exhausted struct {
	Budget              Kind
	Limit, Used, Needed uint64
}

func (e *Exhausted) Error() string {
	if e.Budget == Money {
		return fmt.Sprintf("the run has spent %s of its %s, and this call could cost %s",
			money.Amount(e.Used), money.Amount(e.Limit), money.Amount(e.Needed))
	}
	return fmt.Sprintf("the run has used %d of its %d %s", e.Used, e.Limit, e.Budget)
}
