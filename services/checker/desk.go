package checker

import (
	"context"
	"time"

	"github.com/bailey-runtime/bailey/internal/service"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
)

// maxChecks is how many slow checks are made at once. Others wait, oldest first.
const maxChecks = 4

// desk keeps the checks of Lex programs and capsules off the loop, so that no
// other run waits for one. Only the loop's goroutine uses it.
type desk struct {
	ctx   context.Context
	judge func(ctx context.Context, run, parent *fold.Run) event.Data
	poke  func()
	// checks holds each until it is over and its run has moved on.
	checks map[event.Key]*check
}

// check may be read once done is closed.
type check struct {
	done    chan struct{}
	verdict event.Data
	// drop ends the work, and the shield on what it stored.
	drop context.CancelFunc
}

func (c *check) over() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

// plan is the service's Decider.
func (d *desk) plan(open []*fold.Run, _ time.Time) (plan service.Plan) {
	kept, busy := map[event.Key]*check{}, 0
	for key, c := range d.checks {
		if !c.over() {
			kept[key] = c
			busy++
		}
	}
	family, wanted := fold.FamilyOf(open), map[event.Key]bool{}
	for _, run := range open {
		if run.Phase != fold.Requested || run.Stop != nil {
			continue
		}
		parent, disowned := family.Vouch(run)
		wanted[run.Key] = disowned == nil
		switch c := d.checks[run.Key]; {
		case disowned != nil:
			plan.Add(run.Key, refusal(run, disowned))
		case !isSlow(run.Request):
			plan.Add(run.Key, d.judge(d.ctx, run, parent))
		case c == nil && busy < maxChecks:
			kept[run.Key] = d.begin(*run, parent)
			busy++
		case c != nil && c.over():
			// The verdict is kept, since the loop asks again if it cannot be published.
			kept[run.Key] = c
			plan.Add(run.Key, c.verdict)
		}
	}
	for key, c := range d.checks {
		if !wanted[key] {
			c.drop()
		}
	}
	d.checks = kept
	return plan
}

func (d *desk) begin(run fold.Run, parent *fold.Run) *check {
	if parent != nil {
		parent = new(*parent) // the loop goes on folding its own
	}
	ctx, drop := context.WithCancel(d.ctx)
	c := &check{done: make(chan struct{}), drop: drop}
	go func() {
		c.verdict = d.judge(ctx, &run, parent)
		close(c.done)
		d.poke()
	}()
	return c
}
