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

// denials keeps a flood of denials from filling the log. It returns the events that are due.
type denials struct {
	mu      sync.Mutex
	listed  int
	tallies []*tally
	alike   map[likeness]*tally
}

type likeness struct {
	kind                         event.EffectKind
	function, target, host, path string
	method                       route.Method
	port                         uint16
	reason                       problem.Reason
	expected                     bool
}

// tally is one kind of denial.
type tally struct {
	sample event.EffectDenied
	listed int
	// counted is all that got no entry, and reported those of them that are on the record.
	counted, reported uint64
}

func likenessOf(denied event.EffectDenied) likeness {
	e := denied.Effect
	return likeness{e.Kind, e.Function, e.Target, e.Host, e.Path, e.Method, e.Port, denied.Problem.Reason, denied.Expected}
}

func unlisted(expected bool) event.EffectDenied {
	return event.EffectDenied{
		Effect: event.Effect{Kind: event.EffectUnlisted}, Expected: expected,
		Problem: problem.Refused(ReasonUnlisted, "further denials were counted, and not listed"),
	}
}

// add returns the denial itself, or a count each time that has grown tenfold, or nothing.
func (d *denials) add(denied event.EffectDenied) (event.EffectDenied, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	full := d.listed >= maxDenials
	if full && d.alike[likenessOf(denied)] == nil {
		denied = unlisted(denied.Expected)
	}
	t := d.tallyOf(denied)
	if !full && t.listed < maxDenialsAlike {
		d.listed++
		t.listed++
		return denied, true
	}
	if t.counted++; t.counted < 10*max(t.reported, 1) {
		return denied, false
	}
	return t.report(), true
}

// drop counts a denial of which nothing is known, for a later event.
func (d *denials) drop() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.tallyOf(unlisted(false)).counted++
}

// rest returns every count that is not on the record yet.
func (d *denials) rest() (due []event.EffectDenied) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, t := range d.tallies {
		if t.counted > t.reported {
			due = append(due, t.report())
		}
	}
	return due
}

// tallyOf needs d.mu.
func (d *denials) tallyOf(denied event.EffectDenied) *tally {
	like := likenessOf(denied)
	if d.alike == nil {
		d.alike = map[likeness]*tally{}
	}
	if d.alike[like] == nil {
		d.alike[like] = &tally{sample: denied}
		d.tallies = append(d.tallies, d.alike[like])
	}
	return d.alike[like]
}

func (t *tally) report() event.EffectDenied {
	due := t.sample
	due.Count, t.reported = t.counted-t.reported, t.counted
	return due
}

func (b *books) deny(ctx context.Context, denied event.EffectDenied) {
	denied.Problem = denied.Problem.Clipped()
	b.watches.tell(denied)
	if due, ok := b.denials.add(denied); ok {
		b.recorder.Deny(ctx, due)
	}
}

func (b *books) flushDenials(ctx context.Context) {
	for _, due := range b.denials.rest() {
		b.recorder.Deny(ctx, due)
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
