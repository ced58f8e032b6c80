package pid1

import (
	"errors"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/cmd/bailey-guest/internal/launch"
)

// reaper is the only one to wait for children. It buries orphans, and passes on the other statuses.
type reaper struct {
	mu      sync.Mutex
	changed sync.Cond
	awaited map[int]chan<- uint8
	// early holds the statuses that came while a fork had yet to return.
	early           map[int]uint8
	forking, forked int
	closed          bool
	// gone is closed once the reaper is, and no process is left.
	gone chan struct{}
}

func newReaper() *reaper {
	r := &reaper{awaited: map[int]chan<- uint8{}, early: map[int]uint8{}, gone: make(chan struct{})}
	r.changed.L = &r.mu
	go func() {
		defer close(r.gone)
		for r.reap() {
			continue
		}
	}()
	return r
}

// adopt calls fork, and has the status of its process sent to exited, which must have room.
func (r *reaper) adopt(fork func() (*launch.Launcher, error), exited chan<- uint8) (*launch.Launcher, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return nil, errEnding
	}
	r.forking++
	r.mu.Unlock()
	launcher, err := fork()
	r.mu.Lock()
	if err == nil {
		if status, dead := r.early[launcher.PID]; dead {
			exited <- status
		} else {
			r.awaited[launcher.PID] = exited
		}
	}
	if r.forking--; r.forking == 0 {
		clear(r.early)
	}
	r.forked++
	r.changed.Signal()
	return launcher, err
}

// reap waits for one child, and reports whether there can be more.
func (r *reaper) reap() bool {
	r.mu.Lock()
	known := r.forked
	r.mu.Unlock()
	var status unix.WaitStatus
	pid, err := unix.Wait4(-1, &status, unix.WALL, nil)
	r.mu.Lock()
	defer r.mu.Unlock()
	switch exited := r.awaited[pid]; {
	case errors.Is(err, unix.ECHILD):
		for r.forked == known && (!r.closed || r.forking > 0) {
			r.changed.Wait()
		}
		return r.forked != known
	case err != nil || status.Stopped():
	case exited != nil:
		delete(r.awaited, pid)
		exited <- shellStatus(status)
	case r.forking > 0:
		r.early[pid] = shellStatus(status)
	}
	return true
}

func shellStatus(status unix.WaitStatus) uint8 {
	if status.Signaled() {
		return 128 + uint8(status.Signal())
	}
	return uint8(status.ExitStatus())
}

// close refuses every later fork.
func (r *reaper) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	r.changed.Signal()
}

func (r *reaper) isClosed() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.closed
}
