package perimeter

import (
	"context"
	"time"

	"github.com/bailey-runtime/bailey/internal/diskspace"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

const (
	// watchEvery is short because a box can write a gigabyte a second.
	watchEvery = 50 * time.Millisecond
	// budgetGrace is how long a program has, after its wall clock, to heed SIGTERM.
	budgetGrace = time.Second
)

// watch ends the boxes that are out of time, and all of them when the host's
// disk is down to its reserve. It reads the wall clock each time, because a
// timer would stand still while the machine sleeps.
func (p *perimeter) watch(ctx context.Context) {
	for {
		room := p.config.Reserve.Room(0)
		boxes := p.each(func(a *attempt) {
			a.inTime(a.run)
			if problem.Is(room, diskspace.Full) {
				a.haltBox(halt{cause: event.CauseOutOfDisk, why: problem.From(room)})
			}
		})
		var again <-chan time.Time
		if boxes > 0 {
			again = time.After(watchEvery)
		}
		select {
		case <-ctx.Done():
			return
		case <-again:
		case <-p.occupied:
		}
	}
}
