package serve

import (
	"sync"
	"time"

	"github.com/bailey-runtime/bailey/schemas/trust"
)

// tally knows whether a process is ready, and for how long it has been idle.
// It is safe for concurrent use.
type tally struct {
	// ready is closed once every service has caught up.
	ready    chan struct{}
	services int

	mu      sync.Mutex
	open    map[trust.Service]int
	clients int
	active  time.Time
	// closed means that the process is leaving, and admits no client.
	closed bool
}

func newTally(services []trust.Service) *tally {
	return &tally{ready: make(chan struct{}), services: len(services), open: map[trust.Service]int{}, active: time.Now()}
}

func (t *tally) counter(name trust.Service) func(openRuns int) {
	return func(openRuns int) {
		t.mu.Lock()
		defer t.mu.Unlock()
		before, known := t.open[name]
		if t.open[name] = openRuns; before != openRuns {
			t.active = time.Now()
		}
		if !known && len(t.open) == t.services {
			close(t.ready)
		}
	}
}

// admit counts a client, unless the process is leaving.
func (t *tally) admit() (leave func(), ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return nil, false
	}
	t.clients++
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.clients--
		t.active = time.Now()
	}, true
}

// closeIfIdle admits no more clients, if for this long there has been no open
// run and no more than so many clients.
func (t *tally) closeIfIdle(idle time.Duration, clients int) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = t.closed || t.noneOpen() && t.clients <= clients && time.Since(t.active) >= idle
	return t.closed
}

// finished reports whether every service has seen every run end.
func (t *tally) finished() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.noneOpen()
}

func (t *tally) noneOpen() bool {
	for _, open := range t.open {
		if open > 0 {
			return false
		}
	}
	return len(t.open) == t.services
}

func (t *tally) connected() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.clients
}
