// Package launch starts a box's programs. Go can run no code between fork and
// exec, so the guest starts a second copy of itself, the launcher, which
// confines itself and then becomes the program.
package launch

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/boot"
	"github.com/bailey-runtime/bailey/internal/wire"
)

// Command is the argument that makes bailey-guest a launcher.
const Command = "__launch"

// The launcher's descriptors, after the program's three. Those of the jail's
// writes are followed by Stdio.Lookout.
const (
	orderFD      = 3
	firstWriteFD = 4
)

// order is what the guest tells a launcher.
type order struct {
	Program wire.Program
	Jail    *boot.Jail
	// Sandbox says that the program is a sandbox, and keeps the guest's user and capabilities.
	Sandbox bool
	// Lookout, unless zero, is the descriptor of Stdio.Lookout.
	Lookout int
}

// Error is why a launcher did not become the program.
type Error struct {
	// Status is a shell's status for a program that cannot be run. It is zero
	// if the fault is not the program's.
	Status uint8
	Text   string
	// BadDir says that the fault is in the directory to start in.
	BadDir bool
}

func (e *Error) Error() string { return e.Text }

// Stdio is what a program starts with.
type Stdio struct {
	Files [3]*os.File
	// Lookout, if set, is a socket on which to tell the terminal's foreground. See postLookout.
	Lookout *os.File
}

// Starter starts any number of programs in one jail. It is safe for concurrent use.
type Starter struct {
	jail  *boot.Jail
	files boot.Files
	// starting counts the launchers that are not yet programs.
	starting atomic.Int64

	founding sync.Mutex
	users    *os.File
}

// NewStarter takes nil for no jail.
func NewStarter(jail *boot.Jail, files boot.Files) *Starter {
	return &Starter{jail: jail, files: files}
}

// Launcher is a process, in a session of its own, that waits to become a program. The caller reaps it.
type Launcher struct {
	PID    int
	socket *os.File
	given  order
	// Dismiss ends a launcher that has not become a program. It may be called again.
	Dismiss func()
}

// Fork starts a launcher. First says that the jail is empty, and stays so meanwhile.
func (s *Starter) Fork(stdio Stdio, first bool) (_ *Launcher, err error) {
	l := &Launcher{}
	ours, theirs, err := SocketPair(unix.SOCK_STREAM)
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	s.starting.Add(1)
	l.socket, l.Dismiss = ours, sync.OnceFunc(func() {
		ours.Close()
		s.starting.Add(-1)
	})
	if l.PID, err = s.fork(&l.given, stdio, theirs, first); err != nil {
		l.Dismiss()
		return nil, fmt.Errorf("starting the launcher: %w", err)
	}
	return l, nil
}

func (s *Starter) fork(given *order, stdio Stdio, socket *os.File, first bool) (pid int, err error) {
	// This is on a read-only mount in every box. Through /proc/self/exe a program
	// could reach the host's own, writable, mount of the file.
	b := birth{path: boot.GuestPath}
	for _, file := range append(stdio.Files[:], socket) {
		b.fds = append(b.fds, file.Fd())
	}
	if s.jail == nil {
		b.path = "/proc/self/exe"
		return b.forkExec(syscall.SysProcAttr{})
	}
	jail := *s.jail
	given.Jail = &jail
	if jail.Direct {
		// To open one again as /dev/stdout, the program must own it.
		for _, file := range stdio.Files {
			_ = file.Chown(jail.ID, jail.ID) // Without this it can still use the descriptors.
		}
	}
	b.passCgroups(jail, s.files)
	if b.cgroup != nil && !first && s.crowded(b.cgroup) {
		// To move in later is slower, but no limit refuses it.
		procs, err := openIn(b.cgroup, "cgroup.procs", unix.O_WRONLY)
		if err != nil {
			return 0, err
		}
		defer procs.Close()
		b.cgroup, b.fds = nil, append(b.fds, procs.Fd())
		jail.Writes = append(slices.Clone(jail.Writes), boot.Write{Text: "0"})
	}
	if stdio.Lookout != nil {
		given.Lookout, b.fds = len(b.fds), append(b.fds, stdio.Lookout.Fd())
	}
	return s.enter(b)
}

func (b *birth) passCgroups(jail boot.Jail, files boot.Files) {
	if jail.Cgroup != 0 {
		b.cgroup = files.Get(jail.Cgroup)
	}
	for _, write := range jail.Writes {
		b.fds = append(b.fds, files.Get(write.File).Fd())
	}
}

// Become returns once program has been executed.
func (l *Launcher) Become(program wire.Program) error {
	defer l.Dismiss()
	l.given.Program = program
	return instruct(l.socket, l.given)
}

// StartSandbox runs a sandbox, which enters only the cgroups of jail.
func StartSandbox(program wire.Program, stdio [3]*os.File, jail boot.Jail, files boot.Files) (pid int, err error) {
	ours, theirs, err := SocketPair(unix.SOCK_STREAM)
	if err != nil {
		return 0, err
	}
	defer ours.Close()
	b := birth{path: boot.SandboxRoot + boot.GuestPath, fds: []uintptr{stdio[0].Fd(), stdio[1].Fd(), stdio[2].Fd(), theirs.Fd()}}
	b.passCgroups(jail, files)
	pid, err = b.forkExec(syscall.SysProcAttr{})
	theirs.Close()
	if err != nil {
		return 0, fmt.Errorf("starting the launcher: %w", err)
	}
	return pid, instruct(ours, order{Program: program, Jail: &boot.Jail{Writes: jail.Writes}, Sandbox: true})
}

// instruct waits for the socket to close, as it does on exec. It also closes if
// a limit kills the launcher, and then the launcher's status is the program's.
func instruct(socket *os.File, given order) error {
	_ = wire.WriteFrame(socket, given)
	var failure Error
	switch err := wire.ReadFrame(socket, wire.MaxHostFrame, &failure); {
	case err == nil:
		return &failure
	case errors.Is(err, io.EOF), errors.Is(err, unix.ECONNRESET):
		return nil
	default:
		return fmt.Errorf("hearing from the launcher: %w", err)
	}
}

// SocketPair returns a socket that takes deadlines, and its other end for a child.
func SocketPair(kind int) (ours, theirs *os.File, err error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, kind|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	_ = unix.SetNonblock(pair[0], true) // It cannot fail for a new socket.
	return os.NewFile(uintptr(pair[0]), "socket"), os.NewFile(uintptr(pair[1]), "socket"), nil
}
