package vminit

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/cmd/bailey-guest/internal/pid1"
	"github.com/bailey-runtime/bailey/internal/boot"
	"github.com/bailey-runtime/bailey/internal/machine"
	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// obey carries out one order.
func (g *guest) obey(stream wire.Stream) {
	defer stream.Close()
	var order machine.Order
	if wire.ReadFrame(stream, wire.MaxHostFrame, &order) != nil {
		return
	}
	ctx, host := newExchange(stream)
	var done machine.Done
	if err := g.carryOut(ctx, order, host, &done); err != nil {
		// Small enough for a frame, however JSON escapes it.
		why := problem.From(err)
		why.Message, why.Hint = printable.Clip(why.Message, 1000), printable.Clip(why.Hint, 1000)
		done = machine.Done{Problem: why, DiskFull: errors.Is(err, unix.ENOSPC)}
	}
	_ = host.step(machine.Step{Done: &done}, nil) // Without a host there is nobody to tell.
}

func (g *guest) carryOut(ctx context.Context, order machine.Order, host *exchange, done *machine.Done) error {
	if order.Build != nil {
		return g.build(order.Build)
	}
	<-g.built
	switch {
	case order.Furnish != nil:
		return g.furnish(ctx, order.Furnish, host)
	case order.Save != nil:
		g.disk.saving.Lock()
		defer g.disk.saving.Unlock()
		return g.group.still(ctx, func() (err error) {
			done.Files, err = g.disk.save(ctx, order.Save, host)
			return err
		})
	case order.Kill:
		return g.group.kill(ctx)
	case order.Inspect:
		done.MemoryKills, done.DiskFull = g.group.memoryKills(), g.disk.full()
		return nil
	default:
		return errors.New("an order that this bailey-guest does not know")
	}
}

func (g *guest) build(order *machine.Build) (err error) {
	unix.Umask(0o022)
	if err := errors.Join(setClock(order.Now), reseed(order.Seed), unix.Sethostname([]byte("bailey")), pid1.RaiseLoopback()); err != nil {
		return err
	}
	g.walls = order
	g.plan = boot.Plan{Socket: boot.Socket, Walls: &boot.Walls{Built: true, Jail: order.Jail}}
	if g.group, err = makeCgroup(order, &g.plan.Walls.Jail, &g.files); err != nil {
		return fmt.Errorf("making the program's cgroup: %w", err)
	}
	if g.disk, err = openDisk(order.Jail.ID); err != nil {
		return err
	}
	// The box's own /dev has no way to make one.
	device, err := openNetwork(order.Network)
	if err != nil {
		return err
	}
	if err := enterRoot(order); err != nil {
		return err
	}
	if g.ready, err = pid1.Prepare(g.plan, g.files); err != nil {
		return err
	}
	g.ready.Device = device
	close(g.built)
	return nil
}

func (g *guest) furnish(ctx context.Context, order *machine.Furnish, src tree.Source) error {
	if err := setClock(order.Now); err != nil {
		return err
	}
	if err := g.disk.restore(ctx, order, src); err != nil {
		return err
	}
	if err := finishRoot(g.walls, order, g.disk); err != nil {
		return err
	}
	close(g.furnished)
	return nil
}
