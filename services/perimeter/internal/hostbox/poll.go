package hostbox

import (
	"context"
	"time"

	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/scratch"
)

// A large tree is measured less often, so that polling takes a fifth of a core at most.
const (
	pollInterval = 100 * time.Millisecond
	restFactor   = 4
)

func outOfDisk(limit manifest.Bytes, status int) box.End {
	return box.End{Kind: box.OutOfDisk, Status: status,
		Problem: problem.Failed(box.ReasonDiskLimit, "the program reached its disk limit of %s", limit).
			Fix("Raise it with --disk. The workspace, $HOME and /tmp all count.")}
}

// pollDisk ends a program that is over its limit, or whose use cannot be measured.
func (b *Box) pollDisk() {
	limit := b.parts.Spec.Resources.Disk
	for rest := pollInterval; ; {
		select {
		case <-b.link.Ended():
			return
		case <-time.After(rest):
		}
		began := time.Now()
		used, err := b.measure()
		if err != nil || used > uint64(limit) {
			end := outOfDisk(limit, statusKilled)
			if err != nil {
				end.Problem = problem.Failed(box.ReasonDiskLimit, "the program was ended because its use of disk could not be measured: %v", err).
					Fix("Run it again, or without --disk.")
			}
			b.condemn(end)
			return
		}
		rest = max(pollInterval, restFactor*time.Since(began))
	}
}

// measure freezes the program only if that moved or locked a directory.
func (b *Box) measure() (uint64, error) {
	b.disk.Lock()
	used, err := b.usage(b.alive, false)
	b.disk.Unlock()
	if err != nil {
		err = b.still(b.alive, func(ctx context.Context) (err error) {
			used, err = b.usage(ctx, true)
			return err
		})
	}
	return used, err
}

// overAtEnd catches a program that ended between two polls.
func (b *Box) overAtEnd() bool {
	b.disk.Lock()
	defer b.disk.Unlock()
	used, err := b.usage(b.alive, true)
	return err == nil && used > uint64(b.parts.Spec.Resources.Disk)
}

// usage needs b.disk.
func (b *Box) usage(ctx context.Context, still bool) (uint64, error) {
	if b.alive.Err() != nil {
		return 0, errDestroyed
	}
	return scratch.Usage(ctx, b.parts.Site.Disk, b.parts.Guest.PID, still)
}
