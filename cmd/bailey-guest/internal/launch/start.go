// Package launch starts a box's program. Go can run no code between fork and
// exec, so the guest starts a second copy of itself, the launcher, which
// confines itself and then becomes the program.
package launch

import (
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/boot"
	"github.com/bailey-runtime/bailey/internal/wire"
)

// Command is the argument that makes bailey-guest a launcher.
const Command = "__launch"

// The launcher's descriptors, after the program's three.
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
}

// Error is why a launcher did not become the program.
type Error struct {
	// Status is a shell's status for a program that cannot be run. It is zero
	// if the fault is not the program's.
	Status uint8
	Text   string
}

func (e *Error) Error() string { return e.Text }

// Start runs program in a session of its own, inside jail unless that is nil.
// It returns once the program has been executed. The caller reaps it.
func Start(program wire.Program, stdio [3]*os.File, jail *boot.Jail, files boot.Files) (pid int, err error) {
	return start(order{Program: program, Jail: jail}, stdio, files)
}

// StartSandbox is Start for a sandbox, which enters only the cgroups of jail.
func StartSandbox(program wire.Program, stdio [3]*os.File, jail boot.Jail, files boot.Files) (pid int, err error) {
	return start(order{Program: program, Jail: &boot.Jail{Cgroup: jail.Cgroup, Writes: jail.Writes}, Sandbox: true}, stdio, files)
}

func start(given order, stdio [3]*os.File, files boot.Files) (pid int, err error) {
	jail := given.Jail
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	ours := os.NewFile(uintptr(pair[0]), "launcher")
	defer ours.Close()

	if jail != nil && jail.Direct {
		// To open one again as /dev/stdout, the program must own it.
		for _, pipe := range stdio {
			_ = pipe.Chown(jail.ID, jail.ID) // Without this it can still use the descriptors.
		}
	}
	self := "/proc/self/exe"
	attr := &syscall.ProcAttr{
		Env:   []string{"GOMAXPROCS=1"},
		Files: []uintptr{stdio[0].Fd(), stdio[1].Fd(), stdio[2].Fd(), uintptr(pair[1])},
		Sys:   &syscall.SysProcAttr{Setsid: true},
	}
	switch {
	case given.Sandbox:
		self = boot.SandboxRoot + boot.GuestPath
		passCgroups(attr, jail, files)
	case jail != nil:
		// Through /proc/self/exe a program could reach the host's own, writable, mount of this file.
		self = boot.GuestPath
		enclose(attr, jail)
		passCgroups(attr, jail, files)
	}
	pid, err = syscall.ForkExec(self, []string{"bailey-guest", Command}, attr)
	unix.Close(pair[1])
	if err != nil {
		return 0, fmt.Errorf("starting the launcher: %w", err)
	}

	// The socket closes on exec. It also closes if a limit kills the launcher,
	// and then the launcher's status is the program's.
	_ = wire.WriteFrame(ours, given)
	var failure Error
	switch err := wire.ReadFrame(ours, wire.MaxHostFrame, &failure); {
	case err == nil:
		return 0, &failure
	case errors.Is(err, io.EOF), errors.Is(err, unix.ECONNRESET):
		return pid, nil
	default:
		return 0, fmt.Errorf("hearing from the launcher: %w", err)
	}
}

// enclose gives the program a user namespace inside the guest's. From there it
// can trace neither the guest nor its descriptors, it owns none of the box's
// other namespaces, and its processes are counted apart from the guest's threads.
func enclose(attr *syscall.ProcAttr, jail *boot.Jail) {
	if jail.Direct {
		attr.Sys.Credential = &syscall.Credential{Uid: uint32(jail.ID), Gid: uint32(jail.ID)}
	} else {
		ids := []syscall.SysProcIDMap{{ContainerID: jail.ID, HostID: 0, Size: 1}}
		attr.Sys.Cloneflags = unix.CLONE_NEWUSER
		attr.Sys.UidMappings, attr.Sys.GidMappings = ids, ids
	}
	if jail.Emulated {
		// The guest's real user is not the program's.
		attr.Sys.Credential = &syscall.Credential{Uid: uint32(jail.ID), Gid: uint32(jail.ID), NoSetGroups: true}
		return
	}
	attr.Sys.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_SETPCAP}
}

func passCgroups(attr *syscall.ProcAttr, jail *boot.Jail, files boot.Files) {
	if jail.Cgroup != 0 {
		attr.Sys.UseCgroupFD, attr.Sys.CgroupFD = true, int(files.Get(jail.Cgroup).Fd())
	}
	for _, write := range jail.Writes {
		attr.Files = append(attr.Files, files.Get(write.File).Fd())
	}
}
