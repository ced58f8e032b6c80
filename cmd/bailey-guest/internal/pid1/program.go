package pid1

import (
	"errors"
	"io"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/cmd/bailey-guest/internal/launch"
	"github.com/bailey-runtime/bailey/cmd/bailey-guest/internal/statx"
	"github.com/bailey-runtime/bailey/internal/boot"
	"github.com/bailey-runtime/bailey/internal/proctree"
	"github.com/bailey-runtime/bailey/internal/wire"
)

// program is the entry process and all that descends from it.
type program struct {
	main int
	// enclosed says that the box has a PID namespace to itself.
	enclosed bool
	outputs  map[wire.Purpose]*output
	disposed atomic.Bool
	// gone is closed once no process is left.
	gone chan struct{}
}

// start runs the program on pipes. Unlike sockets, those can be opened again as /dev/stdout.
func start(h *host, plan boot.Plan, files boot.Files) (*program, error) {
	p := &program{enclosed: plan.Walls != nil, outputs: map[wire.Purpose]*output{}, gone: make(chan struct{})}
	var stdio [3]*os.File
	defer func() {
		for _, file := range stdio {
			file.Close()
		}
	}()

	theirs, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	stdio[0] = theirs
	go func() {
		_, _ = io.Copy(input, h.streams[wire.Stdin]) // A program need not read its input.
		input.Close()
	}()
	for i, purpose := range []wire.Purpose{wire.Stdout, wire.Stderr} {
		if p.outputs[purpose], stdio[i+1], err = newOutput(h.streams[purpose]); err != nil {
			return nil, err
		}
	}

	var jail *boot.Jail
	if p.enclosed {
		jail = &plan.Walls.Jail
	}
	entry := *h.start.Program
	if jail != nil && jail.Emulated {
		if entry.Env, err = statx.Mend(entry.Env, boot.OwnDir+"/statx.so"); err != nil {
			return nil, err
		}
	}
	p.main, err = launch.Start(entry, stdio, jail, files)
	return p, err
}

// wait reaps orphans until the entry process ends, then ends the rest, delivers
// the last output, and returns what to tell the host.
func (p *program) wait() wire.Message {
	var status unix.WaitStatus
	for {
		if pid, _ := unix.Wait4(-1, &status, unix.WALL, nil); pid == p.main {
			break
		}
	}
	p.reapTheRest()
	close(p.gone)
	for _, out := range p.outputs {
		out.flush()
	}
	switch {
	case p.disposed.Load():
		return wire.Message{Type: wire.Disposed}
	case status.Signaled():
		return wire.Message{Type: wire.Exited, Status: 128 + uint8(status.Signal())}
	default:
		return wire.Message{Type: wire.Exited, Status: uint8(status.ExitStatus())}
	}
}

func (p *program) reapTheRest() {
	for {
		switch pid, err := unix.Wait4(-1, nil, unix.WALL|unix.WNOHANG, nil); {
		case errors.Is(err, unix.ECHILD):
			return
		case pid <= 0:
			p.signal(unix.SIGKILL)
			time.Sleep(time.Millisecond)
		}
	}
}

func (p *program) signal(signal unix.Signal) {
	if p.enclosed {
		_ = unix.Kill(-1, signal) // It fails only if nothing is left.
		return
	}
	proctree.Signal(os.Getpid(), signal)
}

// kill returns once no process is left.
func (p *program) kill() {
	p.signal(unix.SIGKILL)
	<-p.gone
}

// dispose never returns.
func (p *program) dispose() {
	p.disposed.Store(true)
	p.kill()
	select {}
}

func (p *program) closeOutput(purpose wire.Purpose) {
	if out := p.outputs[purpose]; out != nil {
		out.pipe.Close()
	}
}
