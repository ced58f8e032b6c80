// Package hostbox is the box of every rung whose guest is a child of the
// perimeter and whose files are in host directories.
package hostbox

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/boot"
	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/link"
)

// lastOutputGrace is how long a guest has, once its program is killed, to pass
// on what that had already written.
const lastOutputGrace = time.Second

const statusKilled = 128 + int(unix.SIGKILL)

// Parts are what a rung has made ready for a box.
type Parts struct {
	Spec  box.Spec
	Site  *Site
	Guest *Guest
	Plan  boot.Plan
	Files boot.Files
	// Program is what to run for Spec, or for the like of it with the command of a visit.
	Program func(box.Spec) wire.Program
	// Freeze stops the program. Without it, the program is held by tracing it.
	Freeze func(context.Context) (thaw func(), err error)
	// PollDisk ends the program when it is seen to hold more than its disk limit.
	PollDisk bool
	// MemoryKills and DiskFull, which may be nil, are asked once a program has failed.
	MemoryKills func() int
	DiskFull    func() bool
	// Inner, if Plan has a sandbox, is the plan of the guest in that.
	Inner *boot.Plan
	// Patience, unless zero, bounds each step of the start, which then fails with Late.
	Patience time.Duration
	Late     error
}

// Box implements box.Box.
type Box struct {
	parts   Parts
	link    *link.Link
	freezer *freezer
	kills   Kills

	// alive ends with Destroy, and disk is held by whatever reads or removes the files.
	alive   context.Context
	destroy context.CancelFunc
	disk    sync.Mutex

	mu sync.Mutex
	// verdict is set if the host ended the program before the guest reported an end.
	verdict *box.End

	// over is closed once no process is left. The fields after it are set by then.
	over                  chan struct{}
	outOfMemory, diskFull bool
	overQuota             bool
	lastWords             string
}

func newBox(parts Parts, conversation *link.Link) *Box {
	b := &Box{parts: parts, link: conversation, freezer: newFreezer(parts), over: make(chan struct{})}
	b.alive, b.destroy = context.WithCancel(context.Background())
	go b.finish()
	if parts.PollDisk {
		go b.pollDisk()
	}
	return b
}

// withLastWords adds what a guest that died had to say.
func withLastWords(p *problem.Problem, words string) *problem.Problem {
	if words = strings.TrimSpace(words); words == "" {
		return p
	}
	return problem.Failed(p.Reason, "%s: %s", p.Message, link.Quote(words)).
		Fix("Check that bailey and bailey-guest come from the same build.")
}

// finish makes sure that a box whose guest has had its last word is dead,
// whatever that word was.
func (b *Box) finish() {
	defer close(b.over)
	<-b.link.Ended()
	b.parts.Guest.kill()
	b.freezer.retire()
	b.link.Close()
	b.lastWords = b.parts.Guest.lastWords()
	b.outOfMemory = b.parts.MemoryKills != nil && b.kills.Unexcused(b.parts.MemoryKills())
	b.diskFull = b.parts.DiskFull != nil && b.parts.DiskFull()
	b.overQuota = b.parts.PollDisk && b.overAtEnd()
}

// Terminate implements box.Box.
func (b *Box) Terminate() { b.link.Terminate() }

// Kill implements box.Box.
func (b *Box) Kill() { b.condemn(box.End{Kind: box.Killed, Status: statusKilled}) }

func (b *Box) condemn(verdict box.End) {
	b.mu.Lock()
	defer b.mu.Unlock()
	select {
	case <-b.link.Ended():
		return
	default:
	}
	if b.verdict != nil {
		return
	}
	b.verdict = &verdict
	b.parts.Guest.killProgram()
	b.link.Halt()
	b.freezer.retire()
	go func() {
		select {
		case <-b.over:
		case <-time.After(lastOutputGrace):
			b.link.Close()
		}
	}()
}

// Freeze implements box.Box.
func (b *Box) Freeze() (thaw func(), err error) { return b.freezer.freeze() }

// still calls work while no process of the box runs and nothing else uses its disk.
func (b *Box) still(ctx context.Context, work func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(b.alive, cancel)()
	thaw, err := b.freezer.freeze()
	if err != nil {
		return err
	}
	defer thaw()
	if b.freezer.retired() {
		// The program has been killed, but some of it may be yet to die.
		select {
		case <-b.over:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	b.disk.Lock()
	defer b.disk.Unlock()
	if b.alive.Err() != nil {
		return errDestroyed
	}
	return work(ctx)
}

var errDestroyed = errors.New("the box has been destroyed")

// Wait implements box.Box.
func (b *Box) Wait() box.End {
	<-b.over
	end := b.link.Wait()
	b.mu.Lock()
	verdict := b.verdict
	b.mu.Unlock()
	limits := b.parts.Spec.Resources
	lost := end.Kind == box.Died && end.Problem.Reason == box.ReasonChannelLost
	switch {
	case verdict != nil:
		return *verdict
	case lost && b.outOfMemory && b.parts.Inner != nil:
		// A sandbox holds its program's memory, so the kernel kills the whole of it.
		return Blame(box.End{Status: statusKilled}, limits, true, false)
	case lost:
		end.Problem = withLastWords(end.Problem, b.lastWords)
	case end.Kind != box.Exited:
	case b.overQuota && (end.Status != statusKilled || !b.outOfMemory):
		return outOfDisk(limits.Disk, end.Status)
	default:
		return Blame(end, limits, b.outOfMemory, b.diskFull)
	}
	return end
}

// Blame names the limit that a program's exit is due to, if it is due to one.
func Blame(end box.End, limits manifest.Resources, outOfMemory, diskFull bool) box.End {
	switch {
	case end.Status == statusKilled && outOfMemory:
		end.Kind = box.OutOfMemory
		end.Problem = problem.Failed(box.ReasonMemoryLimit, "the program was killed at its memory limit of %s", limits.Memory).
			Fix("Raise it with --memory.")
	case end.Status != 0 && diskFull:
		return outOfDisk(limits.Disk, end.Status)
	}
	return end
}

// Destroy implements box.Box.
func (b *Box) Destroy() error {
	b.Kill()
	b.destroy()
	b.link.Close()
	<-b.over
	b.disk.Lock()
	defer b.disk.Unlock()
	return b.parts.Site.Clear()
}
