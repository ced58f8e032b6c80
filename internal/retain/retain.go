// Package retain removes the output, input and files that a tenant's runs no
// longer need. It never touches a request, an event or a chain.
//
// It reads only the audit stream, of which a tenant has a mirror, and both the
// auditor and the mirror may lag. So a pass goes in this order:
//
//  1. It lists what could be removed, and waits for the blob writers at work.
//     Each of those closes only when a request or event names its blobs.
//  2. It puts a mark in the stream of runs, and waits for the auditor's answer
//     to show. All that was listed is then accounted for in the chains that it sees.
//  3. It keeps what the answer calls open, and what ended after the cut-off.
//
// With no answer, or a kept chain that does not verify, it removes nothing.
package retain

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/bailey-runtime/bailey/internal/blob"
	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

// Pass is one collection of one tenant's data. Any number may run at once: all but one then fail with blob.ReasonBusy.
type Pass struct {
	Bus    *bus.Bus
	Keys   trust.Verifier
	Tenant event.Tenant
	// OlderThan is how long ago, by the bus's clock, a run must have ended to lose its output and files.
	OlderThan time.Duration
	DryRun    bool
	// Patience is how long to wait for the auditor. Zero means 30 seconds.
	Patience time.Duration
}

// Report says what a pass removed, or would remove.
type Report struct {
	Census
	// OutputRuns counts the runs that lost their output.
	OutputRuns int
	Blobs      blob.CollectReport
}

// Run makes the pass. It can be interrupted at any point without loss.
func (p Pass) Run(ctx context.Context) (report Report, err error) {
	stdio, err := p.listStdio(ctx)
	if err != nil {
		return report, err
	}
	counted := false
	// Output first: removing it takes no space, and rewriting packs does.
	freeStdio := func(ctx context.Context) error {
		counted = true
		reached, err := p.catchUp(ctx)
		if err != nil {
			return err
		}
		if report.Census, err = p.census(ctx, reached); err == nil {
			report.OutputRuns, err = p.purgeStdio(ctx, stdio, report.Census)
		}
		return err
	}
	store := blob.Open(p.Bus.For(p.Tenant).JS, string(p.Tenant))
	report.Blobs, err = store.Collect(ctx, blob.CollectOptions{DryRun: p.DryRun, Mark: func(ctx context.Context, live *blob.Marker) error {
		if err := freeStdio(ctx); err != nil {
			return err
		}
		for _, kept := range report.Kept {
			if err := kept.mark(ctx, live); err != nil {
				return err
			}
		}
		return nil
	}})
	if !counted && ctx.Err() == nil && len(stdio.output)+len(stdio.input) > 0 {
		// A store that is busy or full need not hold up the output.
		err = errors.Join(err, freeStdio(ctx))
	}
	return report, err
}

// Due reports whether a pass may find anything that one which had this cut-off
// left. It writes nothing, so an idle tenant's streams do not fill with marks.
func (p Pass) Due(ctx context.Context, before time.Time) (due bool, err error) {
	query, err := p.since(ctx, before)
	if err != nil {
		return false, err
	}
	err = p.Bus.Scan(ctx, query, func(m bus.Message) error {
		if _, mark := event.ParseMark(m.Subject); mark {
			return nil
		}
		due = time.Since(m.Time) > p.OlderThan
		return bus.ErrStop
	})
	return due, err
}

func (p Pass) patience() time.Duration { return cmp.Or(p.Patience, 30*time.Second) }
