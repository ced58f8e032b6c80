package perimeter

import (
	"context"
	"time"

	"github.com/bailey-runtime/bailey/internal/diskspace"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

const (
	// watchEvery is short because a box can take any amount of disk at once.
	watchEvery = 50 * time.Millisecond
	// maxWatch is the longest that a box goes without a look at its deadline.
	maxWatch = time.Second
	// budgetGrace is how long a program has, after its wall clock, to heed SIGTERM.
	budgetGrace = time.Second
)

// watch ends the boxes that are out of time, and all of them when the host's
// disk is down to its reserve. It reads the wall clock each time, because a
// timer would stand still while the machine sleeps.
func (p *perimeter) watch(ctx context.Context) {
	// Until due, no box needs a look while the disk has room.
	var due time.Time
	for boxes := 0; ; {
		room, now := p.config.Reserve.Room(0), time.Now().Round(0)
		if full := problem.Is(room, diskspace.Full); full || !now.Before(due) || due.Sub(now) > maxWatch {
			rest := maxWatch
			boxes = p.each(func(a *attempt) {
				if left := a.timeLeft(&a.run); left > 0 {
					rest = min(rest, left)
				}
				if full {
					a.haltBox(halt{cause: event.CauseOutOfDisk, why: problem.From(room)})
				}
			})
			due = now.Add(rest)
		}
		var again <-chan time.Time
		if boxes > 0 {
			again = time.After(watchEvery)
		}
		select {
		case <-ctx.Done():
			return
		case <-again:
		case <-p.occupied:
			due = time.Time{}
		}
	}
}
