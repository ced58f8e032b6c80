package metrics

import (
	"context"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/bailey-runtime/bailey/internal/service"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

// State is where a service stands.
type State string

// The states.
const (
	Starting     State = "starting"
	Disconnected State = "disconnected"
	CatchingUp   State = "catching_up"
	Standby      State = "standby"
	Active       State = "active"
)

func (s State) ready() bool { return s == Active || s == Standby }

// Health is the body of both health endpoints.
type Health struct {
	Ready    bool                    `json:"ready"`
	Services map[trust.Service]State `json:"services"`
}

// view is a set of metrics. It is told nothing of what a service reads to
// catch up, which an earlier process may have counted.
type view interface {
	prometheus.Collector
	// reset gives the runs that are open when the service has caught up.
	reset(open []*fold.Run)
	folded(service.Folded)
}

// meter implements service.Meter for one service.
type meter struct {
	env   service.Env
	views []view

	caughtUp, standby atomic.Bool
	// applied is zero until a message is folded: a cursor may leave none to read.
	applied atomic.Uint64
}

func (m *meter) Folded(f service.Folded) {
	m.applied.Store(f.Message.Seq)
	if m.caughtUp.Load() {
		for _, view := range m.views {
			view.folded(f)
		}
	}
}

func (m *meter) Decided(open []*fold.Run) {
	if !m.caughtUp.Load() {
		m.reset(open)
		m.caughtUp.Store(true)
	}
}

func (m *meter) Standby(waiting bool) {
	if m.standby.Swap(waiting) != waiting && waiting {
		m.caughtUp.Store(false)
		m.applied.Store(0)
		m.reset(nil)
	}
}

func (m *meter) reset(open []*fold.Run) {
	for _, view := range m.views {
		view.reset(open)
	}
}

func (m *meter) state() State {
	switch {
	case m == nil:
		return Starting
	case !m.env.Bus.Conn.IsConnected():
		return Disconnected
	case m.standby.Load():
		return Standby
	case !m.caughtUp.Load():
		return CatchingUp
	}
	return Active
}

// lag is how many messages the service has yet to fold. A standby folds none, and has no lag.
func (m *meter) lag(ctx context.Context) (uint64, error) {
	state, err := m.env.Bus.State(ctx, event.RunsStream, "")
	if err != nil || m.standby.Load() {
		return 0, err
	}
	if m.caughtUp.Load() {
		m.applied.CompareAndSwap(0, state.LastSeq)
	}
	return state.LastSeq - min(state.LastSeq, m.applied.Load()), nil
}
