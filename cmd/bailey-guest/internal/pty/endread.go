package pty

import (
	"fmt"
	"os"
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/proctree"
)

// endRead finds a thread of group that waits to read the terminal at path, and
// has that read return nothing. No key makes this kernel do so.
func endRead(members []int, group int, path string) bool {
	const sleeping = 'S'
	for _, pid := range members {
		if its, _ := unix.Getpgid(pid); its != group {
			continue
		}
		for _, tid := range proctree.Threads(pid) {
			if proctree.StatusOf(pid, tid).State != sleeping {
				continue
			}
			ended := make(chan bool)
			go func() { ended <- endReadOf(pid, tid, path) }()
			if <-ended {
				return true
			}
		}
	}
	return false
}

// endReadOf needs a goroutine of its own. If it cannot let the thread go, the end of that goroutine does.
func endReadOf(pid, tid int, path string) (ended bool) {
	runtime.LockOSThread()
	if unix.PtraceSeize(tid) != nil {
		runtime.UnlockOSThread()
		return false
	}
	_ = unix.PtraceInterrupt(tid) // It fails only for a thread that has ended.
	// The reaper takes the news of the stop.
	var registers unix.PtraceRegs
	for deadline := time.Now().Add(patience); unix.PtraceGetRegs(tid, &registers) != nil; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	if fd, reading := emptyRead(&registers); reading {
		if target, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", pid, fd)); target == path {
			ended = unix.PtraceSetRegs(tid, &registers) == nil
		}
	}
	// If a signal stopped the thread first, it is still owed that.
	var why unix.Siginfo
	_, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_GETSIGINFO, uintptr(tid), 0, uintptr(unsafe.Pointer(&why)), 0, 0)
	if errno != 0 || why.Code>>8 == unix.PTRACE_EVENT_STOP {
		why.Signo = 0
	}
	if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_DETACH, uintptr(tid), 0, uintptr(why.Signo), 0, 0); errno == 0 {
		runtime.UnlockOSThread()
	}
	return ended
}
