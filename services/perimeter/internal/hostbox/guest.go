package hostbox

import (
	"errors"
	"net"
	"os"
	"runtime"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/boot"
	"github.com/bailey-runtime/bailey/internal/proctree"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

// OpenGuest opens bailey-guest for StartGuest.
func OpenGuest(path string) (*os.File, error) {
	file, err := os.Open(path)
	if err == nil {
		if err = unix.Access(path, unix.X_OK); err == nil {
			return file, nil
		}
		file.Close()
	}
	return nil, problem.Refused(box.ReasonGuestMissing, "bailey-guest cannot be run from %q: %v", path, err).
		Fix("Install bailey-guest in the same directory as bailey.")
}

// Guest is a bailey-guest that is a child of this process.
type Guest struct {
	// PID stays the guest's own until Close, even after it has ended.
	PID int
	// enclosed says that it is the first process of a PID namespace.
	enclosed bool
	channel  *net.UnixConn
	// complaints is the guest's own stderr. Nothing drains it, so the pipe bounds it.
	complaints *os.File
	gone       chan struct{}

	mu     sync.Mutex
	reaped bool
}

// StartGuest executes binary, by descriptor, so that the guest's user needs no
// way to its path. The guest waits for a plan.
func StartGuest(binary *os.File, attr syscall.SysProcAttr) (_ *Guest, err error) {
	var theirs boot.Files
	defer theirs.Close()
	g := &Guest{enclosed: attr.Cloneflags&unix.CLONE_NEWPID != 0, gone: make(chan struct{})}
	defer func() {
		if err != nil {
			g.closeFiles()
		}
	}()

	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	theirs.Add(null)
	var stderr, channel *os.File
	if g.complaints, stderr, err = os.Pipe(); err != nil {
		return nil, err
	}
	theirs.Add(stderr)
	if g.channel, channel, err = SocketPair(); err != nil {
		return nil, err
	}
	theirs.Add(channel)

	attr.Setsid = true
	started := make(chan error)
	go func() {
		// The kernel sends Pdeathsig when the parent thread ends, so this one must not.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		pid, err := syscall.ForkExec("/proc/self/fd/4", []string{"bailey-guest", boot.Command}, &syscall.ProcAttr{
			Dir:   "/",
			Env:   []string{"GOMAXPROCS=2"},
			Files: []uintptr{null.Fd(), null.Fd(), stderr.Fd(), channel.Fd(), binary.Fd()},
			Sys:   &attr,
		})
		g.PID = pid
		started <- err
		if err == nil {
			for errors.Is(unix.Waitid(unix.P_PID, pid, nil, unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
				continue
			}
			close(g.gone)
		}
	}()
	if err := <-started; err != nil {
		return nil, os.NewSyscallError("starting bailey-guest", err)
	}
	return g, nil
}

// SocketPair returns a channel, and its other end for a child process.
func SocketPair() (ours *net.UnixConn, theirs *os.File, err error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	file, theirs := os.NewFile(uintptr(pair[0]), "channel"), os.NewFile(uintptr(pair[1]), "channel")
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		theirs.Close()
		return nil, nil, err
	}
	return conn.(*net.UnixConn), theirs, nil
}

// killProgram kills all that descends from the guest, and leaves it to report that.
func (g *Guest) killProgram() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.reaped {
		proctree.Signal(g.PID, unix.SIGKILL)
	}
}

// kill ends the program and then the guest. In that order, because without a
// PID namespace the guest's death would set its descendants loose.
func (g *Guest) kill() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.reaped {
		return
	}
	for deadline := time.Now().Add(time.Second); !g.enclosed && proctree.Alive(g.PID) && time.Now().Before(deadline); {
		proctree.Signal(g.PID, unix.SIGKILL)
		time.Sleep(time.Millisecond)
	}
	_ = unix.Kill(g.PID, unix.SIGKILL) // It cannot fail for a child that is not yet reaped.
}

// lastWords kills the guest and returns the start of what it wrote to its stderr.
func (g *Guest) lastWords() string {
	g.kill()
	<-g.gone
	text := make([]byte, 1<<10)
	n := 0
	if raw, err := g.complaints.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { n, _ = unix.Read(int(fd), text) }) // The pipe does not block.
	}
	return string(text[:max(n, 0)])
}

// Close kills the guest and waits for it. It may be called again.
func (g *Guest) Close() error {
	g.kill()
	<-g.gone
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.reaped {
		return nil
	}
	g.reaped = true
	g.closeFiles()
	_, err := unix.Wait4(g.PID, nil, 0, nil)
	return os.NewSyscallError("reaping bailey-guest", err)
}

func (g *Guest) closeFiles() {
	if g.channel != nil {
		g.channel.Close()
	}
	g.complaints.Close()
}
