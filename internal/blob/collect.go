package blob

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// CollectOptions says what a collection keeps.
type CollectOptions struct {
	// Mark names everything that is live. It is called once, after every
	// earlier writer has closed, and must read the roots on record then, not
	// before. Its error ends the collection with nothing deleted.
	Mark func(ctx context.Context, live *Marker) error
	// DryRun reports what would be freed, and deletes nothing.
	DryRun bool
	// Wait is how long to wait for earlier writers. Zero means one minute.
	Wait time.Duration
}

// CollectReport says what a collection freed, or would free.
type CollectReport struct {
	PacksDeleted   int `json:"packs_deleted"`   // held nothing live, or were damaged
	PacksRewritten int `json:"packs_rewritten"` // had their live blobs moved to new packs
	PacksKept      int `json:"packs_kept"`
	// BytesFreed counts compressed bytes. A dry run estimates it.
	BytesFreed int64 `json:"bytes_freed"`
	// BrokenTrees are the marked trees that could not be read whole.
	BrokenTrees []digest.Digest `json:"broken_trees,omitempty"`
}

// Collect deletes the blobs that opts.Mark does not name, and rewrites each
// pack of which a quarter or more is dead. Readers and writers carry on
// meanwhile, and it can be interrupted at any point without loss.
func (s *Store) Collect(ctx context.Context, opts CollectOptions) (CollectReport, error) {
	if opts.Mark == nil {
		return CollectReport{}, errors.New("collecting blobs: no Mark function says what is live")
	}
	b, err := s.bucket(ctx)
	if err != nil {
		return CollectReport{}, err
	}
	held, err := b.lock(ctx, collectorRole, s.lockTTL)
	if err != nil {
		return CollectReport{}, err
	}
	defer held.release(ctx) //nolint:errcheck // a lock that stays behind expires
	c := &collection{store: s, bucket: b, lock: held, dryRun: opts.DryRun}
	if err := c.begin(ctx, cmp.Or(opts.Wait, time.Minute)); err != nil {
		return CollectReport{}, err
	}
	marker := newMarker(s)
	if err := opts.Mark(ctx, marker); err != nil {
		return CollectReport{}, err
	}
	c.report.BrokenTrees = marker.broken
	err = c.sweep(ctx, marker.live)
	return c.report, err
}

type collection struct {
	store  *Store
	bucket *bucket
	lock   *lock
	dryRun bool
	first  inventory // only what is in it may be deleted
	now    inventory // after the earlier writers closed
	report CollectReport
}

func (c *collection) begin(ctx context.Context, patience time.Duration) (err error) {
	if c.first, err = c.bucket.list(ctx); err != nil {
		return err
	}
	expired := c.first.at.Add(-c.store.lockTTL)
	others := slices.DeleteFunc(c.first.named(string(collectorRole)), func(name string) bool { return name == c.lock.name })
	if others, err = c.bucket.held(ctx, others, expired); err != nil {
		return err
	} else if len(others) > 0 {
		return problem.Refused(ReasonBusy, "another `bailey gc` is running").
			Fix("Let it finish. If it was killed, try again in %v.", c.store.lockTTL)
	}
	writers := c.first.named(string(writerRole))
	for start := time.Now(); ; {
		waited := time.Since(start)
		if writers, err = c.bucket.held(ctx, writers, expired.Add(waited)); err != nil {
			return err
		} else if len(writers) == 0 {
			c.now, err = c.store.refresh(ctx, c.bucket)
			return err
		} else if waited > patience {
			return problem.Refused(ReasonBusy, "after %v, uploads or checkpoints are still being written (%d)", patience, len(writers)).
				Fix("Try again when they have finished.")
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(min(10*time.Millisecond+waited/4, time.Second)):
		}
	}
}
