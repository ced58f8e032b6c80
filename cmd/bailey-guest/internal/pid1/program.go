package pid1

import (
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/cmd/bailey-guest/internal/launch"
	"github.com/bailey-runtime/bailey/cmd/bailey-guest/internal/pty"
	"github.com/bailey-runtime/bailey/cmd/bailey-guest/internal/statx"
	"github.com/bailey-runtime/bailey/internal/boot"
	"github.com/bailey-runtime/bailey/internal/proctree"
	"github.com/bailey-runtime/bailey/internal/wire"
)

// program is every process of the box but the guest.
type program struct {
	// entry is nil in an idle box.
	entry *job
	// enclosed says that the box has a PID namespace to itself.
	enclosed  bool
	terminals pty.Kind
	starter   *launch.Starter
	reaper    *reaper
	mendEnv   func([]wire.Raw) []wire.Raw
	disposed  atomic.Bool

	mu         sync.Mutex
	visits     int
	terminated bool
}

// start runs the entry program, if the host named one.
func start(h *host, plan boot.Plan, files boot.Files) (p *program, err error) {
	p = &program{enclosed: plan.Walls != nil, reaper: newReaper(), mendEnv: func(env []wire.Raw) []wire.Raw { return env }}
	var jail *boot.Jail
	if p.enclosed {
		jail, p.terminals = &plan.Walls.Jail, pty.Private
	}
	if p.enclosed && jail.Emulated {
		p.terminals = pty.Emulated
		if p.mendEnv, err = statx.Mend(boot.OwnDir + "/statx.so"); err != nil {
			return nil, err
		}
	}
	if p.starter = launch.NewStarter(jail, files); len(h.start.Program.Argv) == 0 {
		return p, nil
	}
	if p.entry, err = p.newJob(*h.start.Program, h.streams[wire.Stdout], h.streams[wire.Stderr], true); err != nil {
		return nil, err
	}
	if err := p.entry.run(); err != nil {
		return nil, err
	}
	go func() {
		_, _ = io.Copy(p.entry.input, h.streams[wire.Stdin]) // A program need not read its input.
		p.entry.input.Close()
	}()
	return p, nil
}

// wait returns what to tell the host, once no process is left and the last output is delivered.
func (p *program) wait() wire.Message {
	last := wire.Message{Type: wire.Exited}
	if p.entry == nil {
		<-p.reaper.gone
	} else {
		last.Status = <-p.entry.exited
		p.kill()
		p.entry.flush()
	}
	if p.disposed.Load() {
		return wire.Message{Type: wire.Disposed}
	}
	return last
}

func (p *program) signal(signal unix.Signal) {
	if p.enclosed {
		_ = unix.Kill(-1, signal) // It fails only if nothing is left.
		return
	}
	proctree.Signal(os.Getpid(), signal)
}

func (p *program) terminate() {
	p.signal(unix.SIGTERM)
	p.update(func() { p.terminated = true })
}

// update ends an idle box once change has left it no reason to stay.
func (p *program) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if change(); p.entry == nil && p.terminated && p.visits == 0 {
		go p.kill()
	}
}

// kill returns once no process is left, and none can start.
func (p *program) kill() {
	p.reaper.close()
	for {
		p.signal(unix.SIGKILL)
		select {
		case <-p.reaper.gone:
			return
		case <-time.After(time.Millisecond):
		}
	}
}

// dispose never returns.
func (p *program) dispose() {
	p.disposed.Store(true)
	p.kill()
	select {}
}
