package pool

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

// counter is a rung that only counts. The conformance suite has the pool with real ones.
type counter struct {
	box.Rung
	cold, boots, drawn, discarded atomic.Int32
	broken, spoilt                atomic.Bool
}

type counted struct {
	box.Box
	rung  *counter
	shape string
}

const bootTime = time.Second

func (c *counter) Blank(spec box.Spec) (box.Spec, box.Shape, bool) {
	return box.Spec{Argv: spec.Argv}, box.Shape(spec.Argv[0]), spec.Argv[0] != "mounted"
}

func (c *counter) Start(context.Context, box.Spec, box.Ports) (box.Box, error) {
	c.cold.Add(1)
	return counted{}, nil
}

func (c *counter) Boot(ctx context.Context, blank box.Spec) (box.Spare, error) {
	c.boots.Add(1)
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-time.After(bootTime):
	}
	if c.broken.Load() {
		return nil, errors.New("broken")
	}
	return counted{rung: c, shape: blank.Argv[0]}, nil
}

func (s counted) Start(_ context.Context, spec box.Spec, _ box.Ports) (box.Box, error) {
	switch {
	case s.rung.spoilt.Swap(false):
		return nil, box.ErrSpoilt
	case s.shape != spec.Argv[0]:
		return nil, errors.New("a spare of another shape")
	}
	s.rung.drawn.Add(1)
	return s, nil
}

func (s counted) Discard() error { s.rung.discarded.Add(1); return nil }
func (counted) Destroy() error   { return nil }

type bench struct {
	*testing.T
	*Pool
	rung counter
	room atomic.Int32
	stop context.CancelFunc
}

func withPool(t *testing.T, room int32, test func(*bench)) {
	synctest.Test(t, func(t *testing.T) {
		b := &bench{T: t}
		b.room.Store(room)
		b.Pool = New(Config{Room: func() int { return int(b.room.Load()) }, Lifetime: time.Hour, Report: func(error) {}})
		var ctx context.Context
		ctx, b.stop = context.WithCancel(t.Context())
		go b.Keep(ctx)
		test(b)
	})
}

func (b *bench) start(shape string) box.Box {
	started, err := b.Start(b.Context(), &b.rung, box.Spec{Argv: []string{shape}}, box.Ports{})
	if err != nil {
		b.Fatal(err)
	}
	return started
}

// run starts the boxes together, ends them, and lets the pool settle.
func (b *bench) run(shapes ...string) {
	var boxes []box.Box
	for _, shape := range shapes {
		boxes = append(boxes, b.start(shape))
	}
	for _, started := range boxes {
		_ = started.Destroy()
	}
	time.Sleep(time.Minute)
}

func (b *bench) has(cold, boots, drawn, discarded int32) {
	b.Helper()
	synctest.Wait()
	got, want := [4]int32{b.rung.cold.Load(), b.rung.boots.Load(), b.rung.drawn.Load(), b.rung.discarded.Load()}, [4]int32{cold, boots, drawn, discarded}
	if got != want {
		b.Fatalf("cold starts, boots, draws and discards: %v, want %v", got, want)
	}
}

func TestAShapeThatRecursEarnsSparesUntilItIsForgotten(t *testing.T) {
	withPool(t, 4, func(b *bench) {
		b.run("a", "once", "mounted", "mounted")
		b.has(4, 0, 0, 0)
		b.run("a")
		b.has(5, 1, 0, 0)
		b.run("a")
		b.has(5, 2, 1, 0)
		time.Sleep(24 * time.Hour)
		b.has(5, 2, 1, 1)
	})
}

func TestTheRoomIsSharedAndGivenBack(t *testing.T) {
	withPool(t, 3, func(b *bench) {
		b.run("a", "a", "a", "a", "a", "a")
		b.has(6, 3, 0, 0)
		b.run("b", "b")
		b.has(8, 4, 0, 1)
		b.room.Store(1)
		b.Review()
		b.has(8, 4, 0, 3)
		b.run("b")
		b.stop()
		b.has(8, 5, 1, 4)
	})
	withPool(t, 0, func(b *bench) {
		b.run("a", "a", "a")
		b.has(3, 0, 0, 0)
	})
}

func TestANewBoxHasAHeadStartAndTheNextWaitsForABoot(t *testing.T) {
	withPool(t, 1, func(b *bench) {
		b.run("a")
		b.start("a")
		b.has(2, 0, 0, 0)
		time.Sleep(headStart)
		b.has(2, 1, 0, 0)
		b.start("a")
		b.has(2, 2, 1, 0)
	})
}

func TestABadSpareCostsNoRun(t *testing.T) {
	withPool(t, 2, func(b *bench) {
		b.run("a", "a", "a")
		b.rung.spoilt.Store(true)
		b.rung.broken.Store(true)
		b.run("a")
		// Its twin is discarded, and the boot that fails is not repeated.
		b.has(4, 3, 0, 1)
	})
}
