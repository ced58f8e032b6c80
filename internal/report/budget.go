package report

import (
	"strconv"
	"strings"
	"time"

	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/money"
)

// Unit is what a budget counts.
type Unit string

// The units.
const (
	Money     Unit = "money_millionths"
	WallClock Unit = "wall_clock_ns"
	APICalls  Unit = "api_calls"
	Commands  Unit = "commands"
)

// Name is what people call the budget.
func (u Unit) Name() string {
	return map[Unit]string{Money: "Money", WallClock: "Wall clock", APICalls: "API calls", Commands: "Commands"}[u]
}

// Format writes an amount as people would.
func (u Unit) Format(amount uint64) string {
	switch u {
	case Money:
		return money.Amount(amount).String()
	case WallClock:
		return printable.Span(time.Duration(amount))
	default:
		return grouped(amount)
	}
}

func (u Unit) of(used event.Usage) uint64 {
	switch u {
	case Money:
		return used.MoneyMillionths
	case APICalls:
		return used.APICalls
	default:
		return used.Commands
	}
}

// Budget is one limit, and its use.
type Budget struct {
	Unit Unit   `json:"unit"`
	Used uint64 `json:"used"`
	// Cap is nil if nothing bounds it.
	Cap *uint64 `json:"cap"`
}

// Share is the part of the cap that is used, from 0 to 1.
func (b Budget) Share() float64 {
	if b.Cap == nil || b.Used == 0 {
		return 0
	}
	return float64(b.Used) / float64(max(*b.Cap, b.Used))
}

// Amount is the use, exactly.
func (b Budget) Amount() string { return b.Unit.Format(b.Used) }

// Rounded is Amount for a headline: ten cents or more are rounded up to a cent.
func (b Budget) Rounded() string {
	if spent := money.Amount(b.Used); b.Unit == Money && spent >= 10*money.Cent {
		return money.FromCents(uint64((spent-1)/money.Cent + 1)).String()
	}
	return b.Amount()
}

// Limit completes Amount.
func (b Budget) Limit() string {
	if b.Cap == nil {
		return "with no cap"
	}
	return "of " + b.Unit.Format(*b.Cap)
}

// budgets is empty for a run that never had a box.
func budgets(run fold.Run, elapsed time.Duration) []Budget {
	if run.Started == nil {
		return []Budget{}
	}
	stated := run.Manifest().Budget
	bound := func(limit *uint64) *uint64 {
		if limit == nil || *limit == manifest.Unlimited {
			return nil
		}
		return limit
	}
	var dollars, clock *uint64
	if limit, capped := stated.Money(); capped {
		dollars = new(uint64(limit))
	}
	if bound(stated.WallClockSecs) != nil {
		clock = new(uint64(stated.WallClock()))
	}
	return []Budget{
		{Money, run.Used.MoneyMillionths, dollars}, {WallClock, uint64(elapsed), clock},
		{APICalls, run.Used.APICalls, bound(stated.MaxAPICalls)}, {Commands, run.Used.Commands, bound(stated.MaxCommands)},
	}
}

// Charted is the budget that a chart of spending should show: money, or else the first counted one that was used.
func (s Summary) Charted() (Budget, bool) {
	for _, b := range s.Budgets {
		if b.Unit != WallClock && b.Used > 0 {
			return b, true
		}
	}
	return Budget{}, false
}

func grouped(n uint64) string {
	text := strconv.FormatUint(n, 10)
	for at := len(text) - 3; at > 0; at -= 3 {
		text = text[:at] + "," + text[at:]
	}
	return text
}

// counted is a number of things. A noun that takes more than an s is written "entry/entries".
func counted(n uint64, noun string) string {
	one, many, irregular := strings.Cut(noun, "/")
	switch {
	case n == 1:
		return "1 " + one
	case irregular:
		return grouped(n) + " " + many
	default:
		return grouped(n) + " " + one + "s"
	}
}
