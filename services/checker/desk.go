package checker

import (
	"time"

	"github.com/bailey-runtime/bailey/internal/service"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
)

// maxChecks is how many Lex programs are checked at once. Others wait, oldest first.
const maxChecks = 4

// desk keeps the checks of Lex programs off the loop, so that no other run
// waits for one. Only the loop's goroutine uses it.
type desk struct {
	judge func(*fold.Run) event.Data
	poke  func()
	// checks holds each until it is over and its run has moved on.
	checks map[event.Key]*check
}

// check may be read once done is closed.
type check struct {
	done    chan struct{}
	verdict event.Data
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
	for _, run := range open {
		switch c := d.checks[run.Key]; {
		case run.Phase != fold.Requested || run.Stop != nil:
		case run.Request.Program.Lex == nil:
			plan.Add(run.Key, d.judge(run))
		case c == nil && busy < maxChecks:
			kept[run.Key] = d.begin(*run)
			busy++
		case c != nil && c.over():
			// The verdict is kept, since the loop asks again if it cannot be published.
			kept[run.Key] = c
			plan.Add(run.Key, c.verdict)
		}
	}
	d.checks = kept
	return plan
}

func (d *desk) begin(run fold.Run) *check {
	c := &check{done: make(chan struct{})}
	go func() {
		c.verdict = d.judge(&run)
		close(c.done)
		d.poke()
	}()
	return c
}
