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
//
// SIGSTOP stands in for tracing if the host forbids all tracing, or if the
// processes are trusted and one cannot be traced, as a setuid program cannot.
func Descendants(ctx context.Context, root int, trusted bool) (release func(), err error) {
	held, released := make(chan error), make(chan struct{})
	h := &holder{root: root, ended: map[int]bool{}, stopped: map[int]bool{}, stopSuffices: trusted || tracingForbidden()}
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
	root, tracer int
	stopSuffices bool
	ended        map[int]bool // threads that were seen as zombies
	stopped      map[int]bool // processes that were sent SIGSTOP
}

// settle returns once two passes in a row found nothing that could run. One
// pass can miss a process that changes parents.
func (h *holder) settle(ctx context.Context) error {
	defer h.buryMeanwhile()()
	for quiet, pass := 0, 0; quiet < 2; pass++ {
		if ctx.Err() != nil {
			return fmt.Errorf("some process would not stop: %w", context.Cause(ctx))
		}
		if quiet == 0 && pass > 1 {
			time.Sleep(100 * time.Microsecond)
		}
		quiet++
		proctree.Walk(h.root, func(pid int) {
			threads := proctree.Threads(pid)
			if len(threads) == 0 {
				quiet = 0 // It ran a moment ago, and may have left a child.
			}
			for _, tid := range threads {
				if !h.still(pid, tid) {
					quiet = 0
				}
			}
		})
	}
	return nil
}

// still reports whether a thread was already unable to run, and if not, acts on it.
func (h *holder) still(pid, tid int) bool {
	switch status := proctree.StatusOf(pid, tid); {
	case status.State == proctree.Gone:
		return false
	case status.State == proctree.Zombie:
		// It may have left a child since the pass that last saw it.
		known := h.ended[tid]
		h.ended[tid] = true
		return known
	case status.Tracer == h.tracer && status.State != proctree.Traced:
		// An execve can change a thread's id between the seizing and the first interrupt.
		interrupted := unix.PtraceInterrupt(tid) == nil
		// A thread that waits in the kernel stops on its way out. The parent of a held vfork never gets there.
		return interrupted && status.State == proctree.Waiting
	case status.Tracer == 0 && unix.PtraceSeize(tid) == nil:
		_ = unix.PtraceInterrupt(tid) // It fails only for a thread that has ended.
		return false
	case status.State == proctree.Traced, status.State == proctree.Stopped && h.stopSuffices:
		return true
	default:
		// A debugger in the box traces it. A signal stops it for that debugger, which is held too.
		h.stopped[pid] = true
		_ = unix.Tgkill(pid, tid, unix.SIGSTOP)
		return false
	}
}

// buryMeanwhile reaps held threads that die, until stop is called. An execve
// waits for that, and an attempt to trace its caller waits for the execve.
func (h *holder) buryMeanwhile() (stop func()) {
	done := make(chan struct{})
	go func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(20 * time.Millisecond):
			}
			proctree.Walk(h.root, func(pid int) {
				for _, tid := range proctree.Threads(pid) {
					if status := proctree.StatusOf(pid, tid); tid != pid && status.State == proctree.Zombie && status.Tracer == h.tracer {
						_, _ = unix.Wait4(tid, nil, unix.WALL|unix.WNOHANG, nil) // The next round tries again.
					}
				}
			})
		}
	}()
	return func() { close(done) }
}
