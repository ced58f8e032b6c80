package hostbox

import (
	"context"
	"sync"
	"time"

	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/hold"
)

// freezePatience bounds the wait for a process that is stuck in the kernel.
const freezePatience = 10 * time.Second

// freezer makes freezes nest, and ends them once the program has been killed.
type freezer struct {
	stop   func(context.Context) (thaw func(), err error)
	needed context.Context
	cancel context.CancelFunc

	mu    sync.Mutex
	depth int
	thaw  func()
	// thawed is closed when depth is next zero.
	thawed chan struct{}
}

func newFreezer(parts Parts) *freezer {
	f := &freezer{stop: parts.Freeze}
	if f.stop == nil {
		f.stop = func(ctx context.Context) (func(), error) {
			return hold.Descendants(ctx, parts.Guest.PID, parts.Plan.Walls == nil)
		}
	}
	f.needed, f.cancel = context.WithCancel(context.Background())
	return f
}

func (f *freezer) freeze() (thaw func(), err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.depth == 0 && !f.retired() {
		ctx, cancel := context.WithTimeout(f.needed, freezePatience)
		defer cancel()
		if f.thaw, err = f.stop(ctx); err != nil && !f.retired() {
			return nil, problem.Failed(box.ReasonFreezeFailed, "the box could not be frozen: %v", err).
				Fix("Check that no mounted filesystem hangs. Without cgroup v2, Bailey must be allowed to use ptrace.")
		}
	}
	if f.depth++; f.depth == 1 {
		f.thawed = make(chan struct{})
	}
	return sync.OnceFunc(func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.depth--; f.depth == 0 {
			f.release()
			close(f.thawed)
		}
	}), nil
}

// awaitThaw returns nil at a moment when the box is not frozen. Any later freeze
// therefore finds every process that there was before the call.
func (f *freezer) awaitThaw(ctx context.Context) error {
	f.mu.Lock()
	depth, thawed := f.depth, f.thawed
	f.mu.Unlock()
	if depth == 0 {
		return nil
	}
	select {
	case <-thawed:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// release needs f.mu.
func (f *freezer) release() {
	if f.thaw != nil {
		f.thaw()
		f.thaw = nil
	}
}

// retire lets the killed processes go to be reaped. Later freezes do nothing.
func (f *freezer) retire() {
	f.cancel()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.release()
}

func (f *freezer) retired() bool { return f.needed.Err() != nil }
