package vm

import (
	"os/exec"
	"runtime"
	"sync"
	"syscall"
	"time"
)

const (
	consoleKept = 4 << 10
	// consoleRate is how many bytes a second are read, so that a guest that
	// floods its console slows itself and not the host.
	consoleRate = 256 << 10
)

// Process is a monitor that is a child of this process. It is all of a Machine but the channel.
type Process struct {
	cmd    *exec.Cmd
	exited chan struct{}

	mu      sync.Mutex
	console []byte
}

// StartProcess runs cmd with its output as the console. It is killed when this
// process dies, unless it changes its own user, which makes the kernel forget that.
func StartProcess(cmd *exec.Cmd) (*Process, error) {
	p := &Process{cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = (*console)(p), (*console)(p), time.Second
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Pdeathsig, cmd.SysProcAttr.Setsid = syscall.SIGKILL, true
	started := make(chan error)
	go func() {
		// The kernel sends Pdeathsig when the parent thread ends, so this one must not.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		if started <- err; err == nil {
			if err := cmd.Wait(); err != nil {
				p.keep([]byte("\n" + err.Error()))
			}
			close(p.exited)
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

// PID is the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Pause implements Machine.
func (p *Process) Pause() error { return p.cmd.Process.Signal(syscall.SIGSTOP) }

// Resume implements Machine.
func (p *Process) Resume() { _ = p.cmd.Process.Signal(syscall.SIGCONT) } // It fails only once the process is gone.

// Kill implements Machine.
func (p *Process) Kill() { _ = p.cmd.Process.Kill() } // It fails only once the process is gone.

// Exited implements Machine.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Close kills the process and waits for it.
func (p *Process) Close() error {
	p.Kill()
	<-p.exited
	return nil
}

// Console implements Machine.
func (p *Process) Console() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return string(p.console)
}

func (p *Process) keep(text []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.console = append(p.console, text...)
	p.console = append(p.console[:0], p.console[max(len(p.console)-consoleKept, 0):]...)
}

type console Process

func (c *console) Write(text []byte) (int, error) {
	(*Process)(c).keep(text)
	time.Sleep(time.Duration(len(text)) * time.Second / consoleRate)
	return len(text), nil
}
