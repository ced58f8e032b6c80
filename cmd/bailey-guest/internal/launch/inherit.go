package launch

import (
	"fmt"
	"math"
	"os"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"
)

// CloseOnExecFrom keeps descriptors from first upwards from the next program.
func CloseOnExecFrom(first int) error {
	if unix.CloseRange(uint(first), math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC) == nil {
		return nil
	}
	entries, err := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		if fd, _ := strconv.Atoi(entry.Name()); fd >= first {
			unix.CloseOnExec(fd)
		}
	}
	return err
}

// Disposition is what the kernel does with a signal that has no handler.
type Disposition uintptr

// The dispositions.
const (
	Default Disposition = 0
	Ignore  Disposition = 1
)

// SetSignals gives every signal that allows it the disposition, except those
// in keep. It goes behind the back of the Go runtime, which would still die of
// a SIGSEGV that another process had queued.
func SetSignals(to Disposition, keep ...unix.Signal) error {
	const lastSignal, maskBytes = 64, 8
	skip := map[unix.Signal]bool{unix.SIGKILL: true, unix.SIGSTOP: true}
	for _, signal := range keep {
		skip[signal] = true
	}
	action := [4]uintptr{uintptr(to)} // The handler, then flags, restorer and mask.
	for signal := unix.Signal(1); signal <= lastSignal; signal++ {
		if skip[signal] {
			continue
		}
		_, _, errno := unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(signal), uintptr(unsafe.Pointer(&action)), 0, maskBytes, 0, 0)
		if errno != 0 {
			return fmt.Errorf("setting the action of signal %d: %w", signal, errno)
		}
	}
	return nil
}

// resetSignals undoes what the guest ignores and what the perimeter's parent blocked.
func resetSignals() error {
	if err := SetSignals(Default); err != nil {
		return err
	}
	return unix.PthreadSigmask(unix.SIG_SETMASK, &unix.Sigset_t{}, nil)
}
