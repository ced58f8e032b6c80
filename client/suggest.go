package client

import (
	"context"
	"fmt"
	"slices"

	"github.com/bailey-runtime/bailey/internal/suggest"
	"github.com/bailey-runtime/bailey/internal/trail"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

type (
	// Suggestion is the least manifest that covers some runs, and what to know before using it.
	Suggestion = suggest.Suggestion
	// SuggestionNote is one remark about a field of a suggested manifest.
	SuggestionNote = suggest.Note
	// SuggestionDenial is something that the runs were refused. It is never added to a suggestion.
	SuggestionDenial = suggest.Denial
)

// DefaultHeadroom is the percentage that the command adds to what runs used of their budgets.
const DefaultHeadroom = suggest.DefaultHeadroom

// Suggest returns the least manifest that covers what the runs did, with headroom
// percent more of each budget than they used. A run that has not ended, or whose
// chain or a child's does not verify, is an error of class PreconditionFailed.
func (c *Client) Suggest(ctx context.Context, headroom uint64, runs ...event.RunID) (Suggestion, error) {
	if err := suggest.CheckInput(len(runs), headroom); err != nil {
		return Suggestion{}, err
	}
	var all []*suggest.Run
	for i, id := range runs {
		if slices.Contains(runs[:i], id) {
			continue
		}
		seen := suggest.NewRun()
		rec, unread, err := c.Run(id).survey(ctx, digest.Digest{}, seen)
		if err != nil {
			return Suggestion{}, fmt.Errorf("run %s: %w", id, err)
		}
		seen.Close(rec.Run, unread)
		all = append(all, seen)
	}
	return suggest.Least(all, headroom)
}

// survey gives seen the run's accepted events, and those of each chain whose
// head it holds, at any depth. They count only if there is no error. unread is
// the number of children whose heads were never recorded. want is the head that
// the run's parent recorded, or zero for the top one.
func (r *Run) survey(ctx context.Context, want digest.Digest, seen *suggest.Run) (rec *record, unread uint64, err error) {
	add := seen.AddBelow
	if want.IsZero() {
		add = seen.Add
	}
	var settled []event.ChildEnded
	rec, err = r.read(ctx, func(l trail.Line) error {
		if charged, ok := l.Event.(event.BudgetCharged); ok && charged.Child != nil && !charged.Child.AuditHead.IsZero() {
			settled = append(settled, event.ChildEnded{Run: charged.Child.Run, AuditHead: charged.Child.AuditHead})
		}
		add(l.Event)
		return nil
	})
	if err == nil {
		err = rec.Head.Complete()
	}
	if err != nil {
		return nil, 0, err
	}
	if !want.IsZero() && rec.Head.Hash != want {
		return nil, 0, untrusted("its chain has the head %s, but its parent recorded %s", rec.Head.Hash.Short(), want.Short())
	}
	unread = rec.Run.Spawned - uint64(len(settled))
	for _, child := range settled {
		_, more, err := r.c.Run(child.Run).survey(ctx, child.AuditHead, seen)
		if problem.Is(err, RunNotFound) {
			err = untrusted("its chain is missing")
		}
		if err != nil {
			return nil, 0, fmt.Errorf("child %s: %w", child.Run, err)
		}
		unread += more
	}
	return rec, unread, nil
}
