package vm

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bailey-runtime/bailey/internal/machine"
	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/hostbox"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/link"
)

const (
	// lastOutputGrace is how long a guest has to pass on what a killed program had written.
	lastOutputGrace = time.Second
	statusKilled    = 137
)

// machineBox implements box.Box. The machine outlives its program, because
// only the guest can read the files.
type machineBox struct {
	site  *hostbox.Site
	spec  box.Spec
	guest *guest
	link  *link.Link
	kills hostbox.Kills

	// condemned ends with Kill.
	condemned context.Context
	condemn   context.CancelFunc
	// killed is set if Kill came before the guest's last word.
	killed atomic.Bool
	// over is closed once end is set.
	over chan struct{}
	end  box.End

	// saved is what the guest last restored or saved in full.
	saved atomic.Pointer[box.Files]

	clearing sync.Mutex

	mu sync.Mutex
	// thawed is nil unless the machine is paused.
	thawed  chan struct{}
	freezes int
	retired bool
}

func newBox(site *hostbox.Site, spec box.Spec, g *guest, conversation *link.Link) *machineBox {
	b := &machineBox{site: site, spec: spec, guest: g, link: conversation, over: make(chan struct{})}
	b.saved.Store(&spec.Files)
	b.condemned, b.condemn = context.WithCancel(context.Background())
	go func() {
		defer close(b.over)
		b.end = b.finish()
	}()
	return b
}

func (b *machineBox) finish() box.End {
	select {
	case <-b.link.Ended():
	case <-b.condemned.Done():
	}
	b.retire()
	defer b.link.Drain()
	if !b.killed.Load() {
		return b.judge(b.link.End())
	}
	b.link.Halt()
	b.killProgram()
	select {
	case <-b.link.Ended():
	case <-time.After(lastOutputGrace):
	}
	return box.End{Kind: box.Killed, Status: statusKilled}
}

// killProgram is the watchdog: a guest that does not kill its program in time
// is killed itself, with the files that it has not saved.
func (b *machineBox) killProgram() {
	ctx, cancel := context.WithTimeout(context.Background(), b.guest.patience/3)
	defer cancel()
	if _, err := b.guest.order(ctx, machine.Order{Kill: true}, nil); err != nil {
		b.guest.machine.Kill()
	}
}

// judge adds to the guest's last word what only the machine can tell.
func (b *machineBox) judge(end box.End) box.End {
	switch {
	case end.Kind == box.Died && end.Problem.Reason == box.ReasonChannelLost:
		end.Problem = lost(b.guest.machine)
	case end.Kind == box.Died:
		b.guest.machine.Kill()
	case end.Kind == box.Exited && end.Status != 0:
		// A guest that cannot say leaves the status to speak for itself.
		state, _ := b.guest.order(b.condemned, machine.Order{Inspect: true}, nil)
		return hostbox.Blame(end, b.spec.Resources, b.kills.Unexcused(state.MemoryKills), state.DiskFull)
	}
	return end
}

func (b *machineBox) Terminate() { b.link.Terminate() }

func (b *machineBox) Kill() {
	select {
	case <-b.link.Ended():
	default:
		b.killed.Store(true)
	}
	b.condemn()
}

func (b *machineBox) Wait() box.End {
	<-b.over
	b.link.Wait()
	return b.end
}

// Freeze pauses the whole machine from outside, so it needs nothing of the guest.
func (b *machineBox) Freeze() (thaw func(), err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.thawed == nil && !b.retired {
		select {
		case <-b.guest.machine.Exited():
		default:
			if err := b.guest.machine.Pause(); err != nil {
				return nil, problem.Failed(box.ReasonFreezeFailed, "the machine could not be paused: %v", err).Fix("Run `bailey doctor --probe`.")
			}
		}
		b.thawed = make(chan struct{})
	}
	b.freezes++
	return sync.OnceFunc(func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.freezes--; b.freezes == 0 {
			b.resume()
		}
	}), nil
}

// resume needs b.mu.
func (b *machineBox) resume() {
	if b.thawed != nil {
		b.guest.machine.Resume()
		close(b.thawed)
		b.thawed = nil
	}
}

// retire lets the guest run to its end. Later freezes do nothing.
func (b *machineBox) retire() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.retired = true
	b.resume()
}

func (b *machineBox) Save(ctx context.Context, sink tree.Sink) (box.Files, error) {
	return b.save(ctx, sink, nil, nil)
}

func (b *machineBox) Salvage(ctx context.Context, sink tree.Sink, last box.Files, unsaved func(path string)) (box.Files, error) {
	return b.save(ctx, sink, new(machine.Files(last)), unsaved)
}

func (b *machineBox) save(ctx context.Context, sink tree.Sink, last *machine.Files, unsaved func(string)) (box.Files, error) {
	if err := b.awake(ctx); err != nil {
		return box.Files{}, err
	}
	quota := int64(b.spec.Resources.Disk)
	order := &machine.Save{Workspace: b.spec.Grant.Filesystem >= grant.FilesystemReadWrite, MaxBytes: quota, Salvage: last}
	var lent machine.Files
	if last != nil {
		lent = *last
	}
	blobs, err := lend(ctx, b.spec.Blobs, lent.Home, lent.Workspace)
	if err != nil {
		return box.Files{}, err
	}
	blobs.receive(sink, quota, unsaved)
	if saved := b.saved.Load(); last == nil {
		if order.Kept.Home = blobs.keep(ctx, saved.Home); order.Workspace {
			order.Kept.Workspace = blobs.keep(ctx, saved.Workspace)
		}
	}
	done, err := b.guest.order(ctx, machine.Order{Save: order}, blobs)
	if err != nil {
		return box.Files{}, err
	}
	err = blobs.vouch(ctx, done.Files.Home, quota)
	// That a read-only workspace stays as it was does not rest on the guest.
	if !order.Workspace {
		done.Files.Workspace = b.spec.Files.Workspace
	} else if err == nil {
		err = blobs.vouch(ctx, done.Files.Workspace, quota)
	}
	if err != nil {
		return box.Files{}, b.guest.explain(err)
	}
	if last == nil {
		b.saved.Store(new(box.Files(done.Files)))
	}
	return box.Files(done.Files), nil
}

// awake waits until the guest can take an order, and a killed program has died.
func (b *machineBox) awake(ctx context.Context) error {
	b.mu.Lock()
	ready := b.thawed
	b.mu.Unlock()
	if b.condemned.Err() != nil {
		ready = b.over
	}
	if ready == nil {
		return nil
	}
	select {
	case <-ready:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (b *machineBox) Destroy() error {
	b.Kill()
	b.guest.machine.Kill()
	b.link.Close()
	<-b.over
	b.clearing.Lock()
	defer b.clearing.Unlock()
	return b.site.Clear()
}
