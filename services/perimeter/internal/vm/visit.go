package vm

import (
	"context"

	"github.com/bailey-runtime/bailey/internal/machine"
	"github.com/bailey-runtime/bailey/schemas/visit"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/hostbox"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/link"
)

// Visit need not wait for a thaw: a paused machine starts nothing.
func (b *machineBox) Visit(ctx context.Context, v box.Visit) (box.End, error) {
	program, err := hostbox.VisitProgram(b.spec, v.Exec, hostbox.WalledProgram)
	if err != nil {
		return box.End{}, err
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	// The channel of a killed box stays open, and its guest may never say a last word.
	defer context.AfterFunc(b.condemned, func() { fail(link.Interrupted()) })()
	end, err := b.link.Visit(ctx, program, v, nil)
	switch {
	case err != nil:
	case b.condemned.Err() != nil:
		return box.End{}, link.Interrupted()
	case end.Status == statusKilled:
		// A guest that cannot say has nothing excused.
		state, _ := b.guest.order(ctx, machine.Order{Inspect: true}, nil)
		b.kills.Excuse(state.MemoryKills)
	}
	return end, err
}

func (b *machineBox) Resize(size visit.Window) { b.link.Resize(size) }
