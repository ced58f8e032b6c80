package pid1

import (
	"errors"

	"github.com/bailey-runtime/bailey/internal/wire"
)

var errEnding = errors.New("the box is ending")

// lanes are the streams on which calls or errands reach the host, one at a time on each.
type lanes struct {
	idle chan wire.Stream
	// unasked holds a token for each lane that may still be asked for.
	unasked chan struct{}
	ask     func()
}

func newLanes(h *host, open wire.Type, limit int) *lanes {
	l := &lanes{
		idle: make(chan wire.Stream, limit), unasked: make(chan struct{}, limit),
		ask: func() { h.send(wire.Message{Type: open}) },
	}
	for range limit {
		l.unasked <- struct{}{}
	}
	return l
}

// acceptLanes takes all of the host's later streams.
func acceptLanes(h *host, session Session, serveVisits func(wire.Stream)) (calls, errands *lanes) {
	calls, errands = newLanes(h, wire.OpenLane, wire.MaxLanes), newLanes(h, wire.OpenErrandLane, wire.MaxErrands)
	go func() {
		for {
			switch purpose, stream, err := session.Accept(); {
			case err != nil:
				return
			case purpose == wire.Lane:
				calls.idle <- stream
			case purpose == wire.ErrandLane:
				errands.idle <- stream
			case purpose == wire.VisitLane:
				go serveVisits(stream)
			}
		}
	}()
	return calls, errands
}

func (l *lanes) take() wire.Stream {
	select {
	case lane := <-l.idle:
		return lane
	default:
	}
	select {
	case lane := <-l.idle:
		return lane
	case <-l.unasked:
		l.ask()
		return <-l.idle
	}
}

// call waits for a lane before it reads the call, so that one that waits holds no memory.
func (l *lanes) call(read func() (wire.Call, error)) (answer wire.Answer, err error) {
	lane := l.take()
	defer func() { l.idle <- lane }()
	call, err := read()
	if err != nil {
		return answer, err
	}
	// What is over a limit would cost the whole box, were the host to see it.
	if err := call.Check(); err != nil {
		return answer, err
	}
	if wire.WriteFrame(lane, call) != nil || wire.ReadFrame(lane, wire.MaxHostFrame, &answer) != nil {
		return answer, errEnding
	}
	return answer, nil
}
