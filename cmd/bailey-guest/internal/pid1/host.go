package pid1

import (
	"errors"
	"fmt"
	"sync"

	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/visit"
)

// host is the perimeter, as the guest sees it.
type host struct {
	streams map[wire.Purpose]wire.Stream

	sending  sync.Mutex
	asking   sync.Mutex
	answered chan string
}

// meet accepts the host's streams.
func meet(session Session) (*host, error) {
	h := &host{streams: map[wire.Purpose]wire.Stream{}, answered: make(chan string, 1)}
	for _, wanted := range []wire.Purpose{wire.Control, wire.Stdin, wire.Stdout, wire.Stderr} {
		for h.streams[wanted] == nil {
			purpose, stream, err := session.Accept()
			if err != nil {
				return nil, err
			}
			h.streams[purpose] = stream
		}
	}
	return h, nil
}

// awaitProgram reads the host's first message, which comes when the box is given a run.
func (h *host) awaitProgram() (wire.Program, error) {
	var start wire.Message
	switch err := wire.ReadFrame(h.streams[wire.Control], wire.MaxHostFrame, &start); {
	case err != nil:
		return wire.Program{}, err
	case start.Version != wire.Version:
		return wire.Program{}, fmt.Errorf("bailey speaks protocol %d and bailey-guest speaks %d", start.Version, wire.Version)
	case start.Type != wire.Start || start.Program == nil:
		return wire.Program{}, wire.Violation("the first message names no program")
	default:
		return *start.Program, nil
	}
}

// send drops the message if the host is gone, since the guest is then ending.
func (h *host) send(message wire.Message) {
	h.sending.Lock()
	defer h.sending.Unlock()
	_ = wire.WriteFrame(h.streams[wire.Control], message)
}

// obey carries out the host's messages until there are no more.
func (h *host) obey(running *program) {
	for {
		var message wire.Message
		if wire.ReadFrame(h.streams[wire.Control], wire.MaxHostFrame, &message) != nil {
			return
		}
		switch message.Type {
		case wire.Terminate:
			running.terminate()
		case wire.Halt:
			go running.kill()
		case wire.Resize:
			if running.entry != nil {
				running.entry.steer(visit.Steer{Window: message.Window})
			}
		case wire.CloseOutput:
			if running.entry != nil && running.entry.outputs[message.Stream] != nil {
				running.entry.outputs[message.Stream].source.Close()
			}
		case wire.Checkpointed:
			h.answered <- message.Error
		default:
		}
	}
}

func (h *host) checkpoint() error {
	h.asking.Lock()
	defer h.asking.Unlock()
	h.send(wire.Message{Type: wire.Checkpoint})
	if failure := <-h.answered; failure != "" {
		return errors.New(failure)
	}
	return nil
}
