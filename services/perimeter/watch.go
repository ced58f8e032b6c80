package perimeter

import (
	"context"
	"time"

	"github.com/bailey-runtime/bailey/internal/diskspace"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

const (
	// The watch looks more often as a deadline or the disk's reserve comes near.
	minWatch, maxWatch = 50 * time.Millisecond, time.Second
	// fastestFill is more bytes than a host's boxes can write in a second.
	fastestFill = 16 << 30
	// budgetGrace is how long a program has, after its wall clock, to heed SIGTERM.
	budgetGrace = time.Second
)

// watch ends the boxes that are out of time, and all of them when the host's
// disk is down to its reserve. It reads the wall clock each time, because a
// timer would stand still while the machine sleeps.
func (p *perimeter) watch(ctx context.Context) {
	for {
		room, rest := p.config.Reserve.Room(0), p.timeToFill()
		boxes := p.each(func(a *attempt) {
			if left := a.timeLeft(&a.run); left > 0 {
				rest = min(rest, left)
			}
			if problem.Is(room, diskspace.Full) {
				a.haltBox(halt{cause: event.CauseOutOfDisk, why: problem.From(room)})
			}
		})
		var again <-chan time.Time
		if boxes > 0 {
			again = time.After(min(max(rest, minWatch), maxWatch))
		}
		select {
		case <-ctx.Done():
			return
		case <-again:
		case <-p.occupied:
		}
	}
}

// timeToFill is the least time in which the disk can come down to its reserve.
func (p *perimeter) timeToFill() time.Duration {
	free, _ := p.config.Reserve.Free() // what cannot be measured is none
	spare := free - min(free, p.config.Reserve.Bytes)
	return time.Duration(float64(spare) / fastestFill * float64(time.Second))
}
