package launch

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/wire"
)

// Main is the launcher. It must run on the first thread, locked, and returns
// only if nobody started it as one.
func Main() error {
	// A collection could need a thread that the process limit no longer allows.
	debug.SetGCPercent(-1)
	// Other programs may be running as this user. Until now its capabilities, or a
	// user namespace of its own, kept them from tracing it. Exec undoes this.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return err
	}
	guest := os.NewFile(orderFD, "guest")
	var given order
	if err := wire.ReadFrame(guest, wire.MaxHostFrame, &given); err != nil {
		return fmt.Errorf("%s is for Bailey's own use: %w", Command, err)
	}
	err := become(given)
	failure, ok := errors.AsType[*Error](err)
	if !ok {
		failure = &Error{Text: err.Error()}
	}
	_ = wire.WriteFrame(guest, failure) // Without the guest there is nobody to tell.
	os.Exit(wire.StatusNotExecutable)
	return nil
}

// become returns only on failure.
func become(given order) error {
	argv, env := wire.Convert[string](given.Program.Argv), wire.Convert[string](given.Program.Env)
	if err := CloseOnExecFrom(orderFD); err != nil {
		return err
	}
	if given.Jail != nil {
		bind := confine
		if given.Sandbox {
			bind = confineSandbox
		}
		if err := bind(given.Jail); err != nil {
			return err
		}
	}
	// Only now, since a program may have made it a link to what the launcher alone could reach.
	if err := unix.Chdir(string(given.Program.Dir)); err != nil {
		return &Error{Status: wire.StatusNotExecutable, Text: err.Error(), BadDir: true}
	}
	if given.Program.Terminal != nil {
		if err := takeTerminal(given.Lookout); err != nil {
			return err
		}
	}
	alone := given.Jail != nil && given.Jail.Alone
	entry, err := resolve(command{argv: argv, env: env}, alone)
	if err != nil {
		return err
	}
	var key execKey
	if alone {
		if key, err = forbidOthers(); err != nil {
			return err
		}
	}
	if err := resetSignals(); err != nil {
		return err
	}
	return cannotRun(argv[0], execute(entry, key))
}

func execute(entry command, key execKey) error {
	path, err := syscall.BytePtrFromString(entry.path)
	if err != nil {
		return err
	}
	argv, err := syscall.SlicePtrFromStrings(entry.argv)
	if err != nil {
		return err
	}
	env, err := syscall.SlicePtrFromStrings(entry.env)
	if err != nil {
		return err
	}
	_, _, errno := unix.RawSyscall6(unix.SYS_EXECVE,
		uintptr(unsafe.Pointer(path)), uintptr(unsafe.Pointer(&argv[0])), uintptr(unsafe.Pointer(&env[0])),
		uintptr(key[0]), uintptr(key[1]), 0)
	return errno
}

func cannotRun(name string, err error) *Error {
	switch {
	case errors.Is(err, unix.ENOENT):
		// resolve has just seen the file itself.
		return &Error{Status: wire.StatusNotFound, Text: "its interpreter or loader is missing"}
	case errors.Is(err, unix.ENOEXEC):
		return &Error{Status: wire.StatusNotExecutable, Text: fmt.Sprintf("%.200s is neither a program for this machine nor a script with a #! line", name)}
	default:
		return &Error{Status: wire.StatusNotExecutable, Text: err.Error()}
	}
}
