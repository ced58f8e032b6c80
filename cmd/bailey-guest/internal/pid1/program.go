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

// newProgram does all that can be done before the host has named the entry program.
func newProgram(h *host, plan boot.Plan, files boot.Files) (p *program, err error) {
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
	if p.starter = launch.NewStarter(jail, files); plan.Ahead {
		p.entry, err = p.newJob(wire.Program{}, h.streams[wire.Stdout], h.streams[wire.Stderr], true)
	}
	return p, err
}

// start runs the entry program, if the host named one.
func (p *program) start(h *host, entry wire.Program) (err error) {
	switch {
	case len(entry.Argv) == 0:
		return nil
	case p.entry != nil && len(p.entry.exited) == 0:
		entry.Env = p.mendEnv(entry.Env)
		p.entry.program = entry
	default:
		// No process was made ahead, or it has been killed.
		if p.entry, err = p.newJob(entry, h.streams[wire.Stdout], h.streams[wire.Stderr], true); err != nil {
			return err
		}
	}
	if err := p.entry.run(); err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(p.entry.input, h.streams[wire.Stdin]) // A program need not read its input.
		p.entry.input.Close()
	}()
	return nil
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
