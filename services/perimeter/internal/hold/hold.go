// Package hold freezes a tree of processes where there is no cgroup to do it.
//
// A process stopped by SIGSTOP can wake itself with a timer that sends SIGCONT.
// One stopped by its tracer cannot, so hold traces every thread. The tracer is
// a thread made for the purpose: when it ends, however it ends, the kernel lets
// all of them go, with their pending signals intact.
package hold

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/proctree"
)

// Descendants stops all that descends from root, until release is called. A
// held process can be killed, but its parent learns of that only afterwards.
func Descendants(ctx context.Context, root int) (release func(), err error) {
	held, released := make(chan error), make(chan struct{})
	h := &holder{root: root, seized: map[int]bool{}, stopped: map[int]bool{}, tracingForbidden: tracingForbidden()}
	onDoomedThread(func() {
		h.tracer = unix.Gettid()
		held <- h.settle(ctx)
		<-released
	})
	err = <-held
	release = func() {
		close(released)
		// Until the thread is gone, no other can trace these processes.
		for unix.Tgkill(os.Getpid(), h.tracer, 0) == nil {
			time.Sleep(50 * time.Microsecond)
		}
		for pid := range h.stopped {
			_ = unix.Kill(pid, unix.SIGCONT) // It may have been killed.
		}
	}
	if err != nil {
		release()
		return nil, err
	}
	return release, nil
}

// onDoomedThread runs work on a thread that ends with it.
func onDoomedThread(work func()) {
	taken := make(chan struct{})
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != os.Getpid() {
			close(taken)
			work()
			return
		}
		// Go never ends the first thread. Occupy it while another is found.
		onDoomedThread(work)
		runtime.UnlockOSThread()
		close(taken)
	}()
	<-taken
}

// tracingForbidden reports whether Yama lets nobody trace, not even root.
func tracingForbidden() bool {
	scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope")
	return strings.TrimSpace(string(scope)) == "3"
}

type holder struct {
	root, tracer     int
	tracingForbidden bool
	seized           map[int]bool // threads that the tracer has
	stopped          map[int]bool // processes that were sent SIGSTOP
}

// settle returns once two passes in a row found nothing that could run. One
// pass can miss a process that changes parents.
func (h *holder) settle(ctx context.Context) error {
	for quiet := 0; quiet < 2; {
		if ctx.Err() != nil {
			return fmt.Errorf("some process would not stop: %w", context.Cause(ctx))
		}
		quiet++
		waiting := false
		proctree.Walk(h.root, func(pid int) {
			threads := proctree.Threads(pid)
			if len(threads) == 0 {
				quiet = 0 // It ran a moment ago, and may have left a child.
			}
			for _, tid := range threads {
				known := h.seized[tid]
				if !h.still(pid, tid) {
					quiet, waiting = 0, waiting || known
				}
			}
		})
		if waiting {
			time.Sleep(200 * time.Microsecond)
		}
	}
	return nil
}

// still reports whether a thread was already unable to run, and if not, acts on it.
func (h *holder) still(pid, tid int) bool {
	if !h.seized[tid] && unix.PtraceSeize(tid) == nil {
		h.seized[tid] = true
		_ = unix.PtraceInterrupt(tid) // It fails only for a thread that has ended.
		return false
	}
	switch state := proctree.State(pid, tid); {
	case state == 'X':
		return false
	case state == 'Z':
		// It ended, and may have left a child, since the pass that last saw it.
		known := h.seized[tid]
		h.seized[tid] = true
		return known
	case state == 't', state == 'T' && h.tracingForbidden:
		return true
	case h.seized[tid]:
		// It cannot leave the kernel. The parent of a held vfork waits like this for ever.
		return state == 'D'
	default:
		// A debugger in the box traces it. A signal stops it for that debugger, which is held too.
		h.stopped[pid] = true
		_ = unix.Tgkill(pid, tid, unix.SIGSTOP)
		return false
	}
}
