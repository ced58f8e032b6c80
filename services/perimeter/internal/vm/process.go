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
func StartProcess(cmd *exec.Cmd) (*Process, error) { return StartProcessAfter(nil, cmd) }

// StartProcessAfter first calls prepare, unless it is nil, on the thread that
// starts cmd. That thread is used for nothing else, and ends with cmd.
func StartProcessAfter(prepare func() error, cmd *exec.Cmd) (*Process, error) {
	p := &Process{cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = (*console)(p), (*console)(p), time.Second
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Pdeathsig, cmd.SysProcAttr.Setsid = syscall.SIGKILL, true
	started := make(chan error)
	// The kernel sends Pdeathsig when the parent thread ends, so this one stays until cmd has.
	goOnOwnThread(func() {
		var err error
		if prepare != nil {
			err = prepare()
		}
		if err == nil {
			err = cmd.Start()
		}
		if started <- err; err == nil {
			if err := cmd.Wait(); err != nil {
				p.keep([]byte("\n" + err.Error()))
			}
			close(p.exited)
		}
	})
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

// goOnOwnThread runs work on a thread that ends with it. That is never the
// first thread, which cannot end, and whose namespaces /proc/self shows.
func goOnOwnThread(work func()) {
	locked := make(chan struct{})
	go func() {
		runtime.LockOSThread()
		if syscall.Gettid() == syscall.Getpid() {
			// While this goroutine holds the first thread, the next cannot get it.
			goOnOwnThread(work)
			runtime.UnlockOSThread()
			close(locked)
			return
		}
		close(locked)
		work()
	}()
	<-locked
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
