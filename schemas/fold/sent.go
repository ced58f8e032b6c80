package fold

import (
	"slices"

	"github.com/bailey-runtime/bailey/schemas/event"
)

// Sent lists the effects that had an idempotency key, oldest first.
type Sent []Sending

// Sending is one effect that must not happen again.
type Sending struct {
	Step   event.Step
	Effect event.Effect
	// Result is nil if its end is not on the record.
	Result *event.Result
}

func (s Sent) with(allowed event.EffectAllowed) Sent {
	if allowed.Effect.Key == "" {
		return s
	}
	return append(slices.Clip(s), Sending{Step: allowed.Step, Effect: allowed.Effect})
}

func (s Sent) finished(charged event.BudgetCharged) Sent {
	i := slices.IndexFunc(s, func(sending Sending) bool { return sending.Step == event.Step{Box: charged.Box, Number: charged.Of} })
	if i >= 0 {
		s = slices.Clone(s)
		s[i].Result = &charged.Result
	}
	return s
}
