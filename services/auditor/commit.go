package auditor

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/schemas/event"
)

// due is a message that has its verdict, and is yet to be chained.
type due struct {
	book  *book
	entry event.Entry
	// opens is true for a run's request.
	opens bool
}

// commit chains all that is due: what came in while the last commit was being synced.
func (a *auditor) commit(ctx context.Context) error {
	all := a.due
	a.due = nil
	if !a.together(ctx, all) {
		if err := singly(ctx, all); err != nil {
			return err
		}
	}
	for _, d := range all {
		if head := d.book.head; head.Signer != nil && d.entry.Message.Sequence >= head.StreamSeq {
			delete(a.books, head.Key)
		}
	}
	return nil
}

// together reports whether one atomic batch is known to have chained them all.
// Otherwise it changes no book, and compare-and-swap finds out what was stored.
func (a *auditor) together(ctx context.Context, all []due) bool {
	bytes := 0
	for _, d := range all {
		bytes += len(d.entry.Event)
	}
	if !a.env.Bus.WorthABatch(len(all), bytes) {
		return false
	}
	var msgs []*nats.Msg
	// A draft's last is its place in the batch, until that is stored.
	drafts := map[*book]book{}
	for _, d := range all {
		for {
			draft, begun := drafts[d.book]
			if !begun {
				draft = *d.book
			}
			next, msg, err := draft.towards(d.entry)
			if err != nil {
				return false
			} else if msg == nil {
				break
			}
			if !begun {
				bus.Expect(msg, d.book.last)
			}
			next.last = uint64(len(msgs))
			drafts[d.book], msgs = next, append(msgs, msg)
		}
	}
	if msgs == nil {
		return true
	}
	first, err := a.env.Bus.PublishBatch(ctx, msgs)
	if err != nil {
		a.env.Log.Debug().Err(err).Msg("a batch failed; chaining its entries one by one")
		return false
	}
	for b, draft := range drafts {
		draft.last += first
		*b = draft
	}
	return true
}

// singly writes to different chains at once, so that a cluster can sync them
// together. A chain opens only after all that came before its request, since
// that may be the decision which allowed it.
func singly(ctx context.Context, all []due) error {
	for len(all) > 0 {
		byBook := map[*book][]event.Entry{}
		for len(all) > 0 && (len(byBook) == 0 || !all[0].opens) {
			byBook[all[0].book], all = append(byBook[all[0].book], all[0].entry), all[1:]
		}
		writing, ctx := errgroup.WithContext(ctx)
		for b, entries := range byBook {
			writing.Go(func() error {
				for _, entry := range entries {
					if err := bus.Retry(ctx, func() error { return b.record(ctx, entry) }); err != nil {
						return fmt.Errorf("chaining message %d: %w", entry.Message.Sequence, err)
					}
				}
				return nil
			})
		}
		if err := writing.Wait(); err != nil {
			return err
		}
	}
	return nil
}
