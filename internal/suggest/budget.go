package suggest

import (
	"math/bits"
	"slices"
	"time"

	"github.com/bailey-runtime/bailey/internal/secrets"
	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/money"
)

const (
	// spareSecs is added to the wall clock, since a percentage of a short run would not cover a slow start.
	spareSecs = 60
	// The gateway lets a model call write workingOutput tokens while it reserves at
	// most one part in workingShare of what is left, and any number up to one in ampleShare.
	workingOutput = 16_000
	workingShare  = 2
	ampleShare    = 10
)

// spending follows a run's budgets through its chain.
type spending struct {
	// used leaves out what is lent, and counts the rest of what is reserved.
	used, peakUsed event.Usage
	// lent is what open children asked for. A parent with no limit reserves none of it, and one with a limit would.
	lent     map[event.RunID]event.Usage
	peakLent event.Usage
	// held is the money that the run's own calls have reserved.
	held, peakHeld uint64
	// largestCall is the most that one model call reserved, and longestAnswer the most tokens that one wrote.
	largestCall, longestAnswer uint64
	// spent is the money that is settled.
	spent uint64
}

var oneCommand = event.Usage{Commands: 1}

func (s *spending) allowed(data event.EffectAllowed) {
	reserved := data.Reserved
	if data.Child != nil {
		if s.lent == nil {
			s.lent = map[event.RunID]event.Usage{}
		}
		s.lent[data.Child.Run], reserved = fold.Limit(data.Child.Request.Manifest.Budget), oneCommand
		var all event.Usage
		for _, one := range s.lent {
			all = all.Plus(one)
		}
		s.peakLent = most(s.peakLent, all)
	}
	if data.Effect.Model != "" {
		s.largestCall = max(s.largestCall, reserved.MoneyMillionths)
	}
	s.used, s.held = s.used.Plus(reserved), sum(s.held, reserved.MoneyMillionths)
	s.peakUsed, s.peakHeld = most(s.peakUsed, s.used), max(s.peakHeld, s.held)
}

func (s *spending) charged(data event.BudgetCharged) {
	released := data.Released
	if data.Child != nil {
		delete(s.lent, data.Child.Run)
		released = oneCommand
	}
	s.used, s.held = s.used.Minus(released).Plus(data.Cost), s.held-min(s.held, released.MoneyMillionths)
	s.peakUsed, s.spent = most(s.peakUsed, s.used), sum(s.spent, data.Cost.MoneyMillionths)
	s.longestAnswer = max(s.longestAnswer, data.Result.Tokens.Output)
}

// budget is enough to do the run again in any order, with headroom, and never more than it had.
func (r *Run) budget(headroom uint64, review *notes) manifest.Budget {
	given, s := r.state.Manifest().Budget, r.spending
	if !r.finished() || r.crowdedChildren {
		return given
	}
	raised := func(n uint64) uint64 { return sum(n, sum(times(n, headroom), 99)/100) }
	share := uint64(workingShare)
	if raised(s.longestAnswer) > workingOutput {
		share = ampleShare
	}
	room := sum(max(s.peakHeld, times(s.largestCall, share)), s.peakLent.MoneyMillionths)
	cents := manifest.Unlimited
	if total := sum(raised(s.spent), room); total < manifest.Unlimited-uint64(money.Cent) {
		cents = (total + uint64(money.Cent) - 1) / uint64(money.Cent)
	}
	if room > 0 && cents < *given.MaxMoneyCents {
		review.add("budget.max_money_cents", "run %s spent %s; a cap must also leave %s free, for what calls and children reserve before they start",
			r.state.Key.Run, money.Amount(s.spent), money.Amount(room))
	}
	elapsed := max(r.state.EndedAt.Sub(r.state.StartedAt), 0)
	return manifest.Budget{
		WallClockSecs: new(min(*given.WallClockSecs, sum(raised(uint64(elapsed/time.Second)+1), spareSecs))),
		MaxCommands:   new(min(*given.MaxCommands, sum(raised(s.peakUsed.Commands), s.peakLent.Commands))),
		MaxAPICalls:   new(min(*given.MaxAPICalls, sum(raised(s.peakUsed.APICalls), s.peakLent.APICalls))),
		MaxMoneyCents: new(min(*given.MaxMoneyCents, cents)),
	}
}

// cappable reports whether all that the run did would pass under m with a money cap.
func (r *Run) cappable(m manifest.Manifest) bool {
	if _, capped := r.state.Manifest().Budget.Money(); !capped && (r.unmeterable || r.crowdedHosts) {
		return false
	}
	for to, v := range r.hosts {
		if _, capped := r.state.Manifest().Budget.Money(); capped && (meters(r.state.Manifest(), to) || !meters(m, to)) {
			continue // It passed under a cap that was no less strict.
		}
		for q := range v.requests {
			if q.model && (q.cut || !plainModelPath(q.path)) || !q.model && (meters(m, to) || v.paidKey) && (q.cut || m.HTTP.Judge(q.at(to)).Price == nil) {
				return false
			}
		}
	}
	return true
}

// meters reports whether a host is metered whatever secrets are bound to it.
func meters(m manifest.Manifest, to egress.Destination) bool {
	return egress.Policy{Entries: slices.Concat(secrets.ProviderHosts(), m.Metered)}.Allows(to)
}

// isFree reports whether a secret is known to make no host metered. The record does not say.
func isFree(name manifest.SecretName) bool {
	known, _ := secrets.Lookup(name)
	return known.Free
}

// larger takes each field from the budget that allows more. One that is omitted allows nothing.
func larger(a, b manifest.Budget) manifest.Budget {
	of := func(x, y *uint64) *uint64 {
		if x == nil || y != nil && *y > *x {
			return y
		}
		return x
	}
	return manifest.Budget{
		WallClockSecs: of(a.WallClockSecs, b.WallClockSecs), MaxCommands: of(a.MaxCommands, b.MaxCommands),
		MaxMoneyCents: of(a.MaxMoneyCents, b.MaxMoneyCents), MaxAPICalls: of(a.MaxAPICalls, b.MaxAPICalls),
	}
}

// withoutUnlimited leaves out the counts that nothing bounds, which means the same and reads better.
func withoutUnlimited(m manifest.Manifest) manifest.Manifest {
	for _, limit := range []**uint64{&m.Budget.MaxCommands, &m.Budget.MaxMoneyCents, &m.Budget.MaxAPICalls} {
		if **limit == manifest.Unlimited {
			*limit = nil
		}
	}
	return m
}

func most(a, b event.Usage) event.Usage { return a.Plus(b.Minus(a)) }

// sum and times saturate.
func sum(a, b uint64) uint64 { return a + min(b, ^a) }

func times(a, b uint64) uint64 {
	if high, low := bits.Mul64(a, b); high == 0 {
		return low
	}
	return manifest.Unlimited
}
