package pid1

import (
	"errors"

	"github.com/bailey-runtime/bailey/internal/wire"
)

// lanes are the streams on which calls reach the host, one at a time on each.
type lanes struct {
	idle chan wire.Stream
	// unasked holds a token for each lane that may still be asked for.
	unasked chan struct{}
	ask     func()
}

func newLanes(h *host, session Session) *lanes {
	l := &lanes{
		idle: make(chan wire.Stream, wire.MaxLanes), unasked: make(chan struct{}, wire.MaxLanes),
		ask: func() { h.send(wire.Message{Type: wire.OpenLane}) },
	}
	for range wire.MaxLanes {
		l.unasked <- struct{}{}
	}
	go func() {
		for {
			purpose, stream, err := session.Accept()
			if err != nil {
				return
			}
			if purpose == wire.Lane {
				l.idle <- stream
			}
		}
	}()
	return l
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
		return answer, errors.New("the box is ending")
	}
	return answer, nil
}
