package gateway

import (
	"context"
	"sync"

	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/route"
)

// How many denials of one box get an entry each. The rest are counted.
const (
	maxDenials      = 256
	maxDenialsAlike = 8
)

// denials keeps a flood of denials from filling the log.
type denials struct {
	mu     sync.Mutex
	listed int
	alike  map[likeness]int
	// counted is all that got no entry, and reported those of them that are on the record.
	counted, reported uint64
}

type likeness struct {
	kind               event.EffectKind
	target, host, path string
	port               uint16
	reason             problem.Reason
}

// list reports whether a denial gets an entry of its own.
func (d *denials) list(denied event.EffectDenied) bool {
	e := denied.Effect
	like := likeness{e.Kind, e.Target, e.Host, e.Path, e.Port, denied.Problem.Reason}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.listed >= maxDenials || d.alike[like] >= maxDenialsAlike {
		return false
	}
	if d.alike == nil {
		d.alike = map[likeness]int{}
	}
	d.listed++
	d.alike[like]++
	return true
}

// count adds more, and returns how many are due for the record: all that are
// not on it yet, at the last and each time that the total has grown tenfold.
func (d *denials) count(more uint64, last bool) (due uint64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.counted += more; last || d.counted >= 10*max(d.reported, 1) {
		due, d.reported = d.counted-d.reported, d.counted
	}
	return due
}

func (b *books) deny(ctx context.Context, denied event.EffectDenied) {
	if denied.Problem = denied.Problem.Clipped(); b.denials.list(denied) {
		b.recorder.Deny(ctx, denied)
		return
	}
	b.recordCount(ctx, b.denials.count(1, false))
}

func (b *books) flushDenials(ctx context.Context) { b.recordCount(ctx, b.denials.count(0, true)) }

func (b *books) recordCount(ctx context.Context, due uint64) {
	if due > 0 {
		b.recorder.Deny(ctx, event.EffectDenied{
			Effect: event.Effect{Kind: event.EffectUnlisted}, Count: due,
			Problem: problem.Refused(ReasonUnlisted, "further denials were counted, and not listed"),
		})
	}
}

// deny records that something about a destination was refused.
func (g *Gateway) deny(ctx context.Context, effect event.Effect, to egress.Destination, no *refusal) {
	denied := event.EffectDenied{Effect: effect, Problem: no.why}
	if reason := no.why.Reason; reason == ReasonWebSocket ||
		reason != ReasonExhausted && g.policy.expects(route.Request{To: to, Method: effect.Method, Path: effect.Path}) {
		denied.Expected, denied.Problem = true, no.why.Fix("")
	}
	g.books.deny(ctx, denied)
}
