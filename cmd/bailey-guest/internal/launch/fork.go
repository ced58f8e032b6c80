package launch

import (
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// script is all that a forked child does, as bare system calls. It serves where
// syscall.ForkExec cannot: that joins no user namespace, and stops this whole
// process for as long as a child that it has just made is frozen.
type script struct {
	calls []call
	// again, unless zero, is the call that follows the last.
	again  int
	pinned runtime.Pinner
}

type call struct {
	number uintptr
	args   [6]uintptr
}

func (s *script) add(number uintptr, args ...uintptr) {
	next := call{number: number}
	copy(next.args[:], args)
	s.calls = append(s.calls, next)
}

// address is valid until s has been forked.
func address[T any](s *script, value *T) uintptr {
	s.pinned.Pin(value)
	return uintptr(unsafe.Pointer(value))
}

// cloneArgs is the kernel's struct clone_args.
type cloneArgs struct {
	flags, _, _, _, exitSignal, _, _, _, _, _, cgroup uint64
}

// fork starts a child, in cgroup unless that is nil. The child has every signal
// blocked. It exits at the first call that fails, and after a clone only its own child goes on.
func (s *script) fork(cgroup *os.File) (pid int, err error) {
	defer s.pinned.Unpin()
	clone := call{number: unix.SYS_CLONE, args: [6]uintptr{uintptr(unix.SIGCHLD)}}
	if cgroup != nil {
		args := &cloneArgs{flags: unix.CLONE_INTO_CGROUP, exitSignal: uint64(unix.SIGCHLD), cgroup: uint64(cgroup.Fd())}
		clone = call{number: unix.SYS_CLONE3, args: [6]uintptr{address(s, args), unsafe.Sizeof(*args)}}
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var all, before unix.Sigset_t
	all.Val[0] = ^all.Val[0]
	if err := unix.PthreadSigmask(unix.SIG_SETMASK, &all, &before); err != nil {
		return 0, err
	}
	child, errno := perform(&clone, s.calls, s.again)
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil) // The same call has just worked.
	if errno != 0 {
		return 0, os.NewSyscallError("clone", errno)
	}
	return int(child), nil
}

// perform must never enter the Go runtime, whose other threads the child lacks.
//
//go:nosplit
//go:norace
func perform(clone *call, calls []call, again int) (uintptr, syscall.Errno) {
	const cannotRun = 126
	if pid, _, errno := syscall.RawSyscall6(clone.number, clone.args[0], clone.args[1], 0, 0, 0, 0); pid != 0 || errno != 0 {
		return pid, errno
	}
	for i := 0; i < len(calls); {
		c := &calls[i]
		result, _, errno := syscall.RawSyscall6(c.number, c.args[0], c.args[1], c.args[2], c.args[3], c.args[4], c.args[5])
		if errno != 0 || c.number == unix.SYS_CLONE && result != 0 {
			break
		}
		if i++; i == len(calls) && again != 0 {
			i = again
		}
	}
	for {
		_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, cannotRun, 0, 0, 0, 0, 0)
	}
}
