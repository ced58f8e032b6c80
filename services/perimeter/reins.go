package perimeter

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

// stopGrace is how long a stopped program has to heed SIGTERM.
const stopGrace = 10 * time.Second

// halt is an order to end a box.
type halt struct {
	cause event.Cause
	why   *problem.Problem
	// grace is the time between SIGTERM and SIGKILL.
	grace time.Duration
	// death, in place of cause and why, has the run rebuilt.
	death *problem.Problem
	// planned takes a checkpoint before the death, and spares the run a reprovision.
	planned bool
}

func stopped(stop event.RunStop) halt {
	if stop.Force {
		return halt{cause: event.CauseStopped}
	}
	return halt{cause: event.CauseStopped, grace: stopGrace}
}

// reins are how the rest of the perimeter steers a box, which may not exist
// yet or any more. They are safe for concurrent use.
type reins struct {
	// unhalted ends with the first halt, and killed when the box is to be killed.
	unhalted, killed context.Context
	onHalt, kill     context.CancelFunc
	breakdown        atomic.Pointer[problem.Problem]

	mu       sync.Mutex
	box      box.Box
	deadline time.Time
	order    *halt
	killAt   time.Time
	frozen   bool
	thaw     func()
}

func newReins(ctx context.Context) *reins {
	r := &reins{}
	r.unhalted, r.onHalt = context.WithCancel(ctx)
	r.killed, r.kill = context.WithCancel(ctx)
	return r
}

// halt ends the box. The first order gives the reason; a later one can only
// bring the kill forward.
func (r *reins) halt(h halt) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.haltLocked(h)
}

// haltBox is halt, but only if the box is running.
func (r *reins) haltBox(h halt) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.box != nil {
		r.haltLocked(h)
	}
}

func (r *reins) haltLocked(h halt) {
	at := time.Now().Add(h.grace)
	if r.order != nil && !at.Before(r.killAt) {
		return
	}
	if r.order == nil {
		r.order = &h
		r.onHalt()
		r.terminate()
	}
	r.killAt = at
	time.AfterFunc(h.grace, r.kill)
}

func (r *reins) terminate() {
	if r.box != nil && r.order != nil && r.order.grace > 0 {
		r.box.Terminate()
	}
}

func (r *reins) halted() *halt {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.order
}

// attach hands over the box, and applies the orders that came before it.
func (r *reins) attach(b box.Box) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.box = b
	context.AfterFunc(r.killed, b.Kill)
	r.terminate()
	r.applyFreeze()
}

// detach is called when the program has ended. It returns the order that ended it, if any.
func (r *reins) detach() *halt {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.frozen = false
	r.applyFreeze()
	r.box = nil
	return r.order
}

func (r *reins) setFrozen(frozen bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.frozen = frozen
	r.applyFreeze()
}

func (r *reins) applyFreeze() {
	switch {
	case r.box == nil:
	case r.frozen && r.thaw == nil:
		var err error
		if r.thaw, err = r.box.Freeze(); err != nil {
			r.haltLocked(halt{death: problem.Failed("freeze_failed", "the box could not be frozen while its lease was in doubt: %v", err)})
		}
	case !r.frozen && r.thaw != nil:
		// A box that is being killed is stale, and must not run for even a moment.
		if r.killed.Err() != nil {
			r.box.Kill()
		}
		r.thaw()
		r.thaw = nil
	}
}

func (r *reins) setDeadline(deadline time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.deadline = deadline.Round(0)
}

// timeLeft is what remains of the run's wall clock. If that is nothing, it halts the box.
func (r *reins) timeLeft(run *fold.Run) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.deadline.IsZero() {
		return maxWatch
	}
	left := time.Until(r.deadline)
	if left <= 0 {
		r.haltLocked(halt{cause: event.CauseBudget, why: run.OutOfTime(), grace: budgetGrace})
	}
	return left
}
