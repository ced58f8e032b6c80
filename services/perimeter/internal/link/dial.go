package link

import (
	"context"
	"errors"
	"io"

	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

// Dial waits for a guest to say that it has carried out its plan, and opens the
// streams for a later Start. The caller closes channel, which ends the wait too.
func Dial(channel io.ReadWriteCloser, networked bool) (*Link, error) {
	var first wire.Message
	switch err := wire.ReadFrame(channel, wire.MaxGuestFrame, &first); {
	case errors.Is(err, wire.ErrViolation):
		return nil, Broke(err)
	case err != nil:
		return nil, wentAway()
	case first.Type != wire.Built:
		return nil, failure(first)
	}
	session, err := wire.NewHost(channel)
	if err != nil {
		return nil, err
	}
	l := newLink(session)
	if err := l.openStreams(networked); err != nil {
		return nil, l.lost(err)
	}
	return l, nil
}

// Begin is Start on a session that is already there, and has none of the program's streams.
func Begin(ctx context.Context, session *wire.Host, program wire.Program, ports box.Ports) (*Link, error) {
	l := newLink(session)
	if err := l.Start(ctx, program, ports); err != nil {
		return nil, err
	}
	return l, nil
}

func newLink(session *wire.Host) *Link {
	return &Link{
		session: session, ended: make(chan struct{}), streams: map[wire.Purpose]wire.Stream{},
		visitLanes: make(chan wire.Stream, wire.MaxVisitLanes), visitLanesOpened: make(chan struct{}, wire.MaxVisitLanes),
	}
}

func (l *Link) openStreams(networked bool) (err error) {
	for _, purpose := range []wire.Purpose{wire.Packets, wire.Control, wire.Stdin, wire.Stdout, wire.Stderr} {
		if purpose == wire.Packets && !networked {
			continue
		}
		if l.streams[purpose], err = l.session.Open(purpose); err != nil {
			return err
		}
	}
	l.control = l.streams[wire.Control]
	return nil
}
