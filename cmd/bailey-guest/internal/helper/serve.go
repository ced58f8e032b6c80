package helper

import (
	"errors"
	"net"
	"time"

	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// These bound what a program can make the guest hold.
const (
	// maxAskers are served at once. Others wait their turn.
	maxAskers = 16
	// maxCallers may be running or waiting for a lane. Others are refused.
	maxCallers = 256
)

// Server carries out requests, several at a time.
type Server struct {
	Checkpoint func() error
	// Dispose does not return: its caller is killed, not answered.
	Dispose func()
	Call    func(read func() (wire.Call, error)) (wire.Answer, error)
	// Errand is called wire.MaxErrands times at once at most. It returns an error only if it has sent no wire.Done.
	Errand func(asker net.Conn) error
}

// Listen makes the socket.
func Listen(path string) (net.Listener, error) { return at(path, net.Listen) }

// Serve answers requests in the background, for ever.
func (s Server) Serve(listener net.Listener) {
	callers, errands := make(chan struct{}, maxCallers), make(chan struct{}, wire.MaxErrands)
	for range maxAskers {
		go func() {
			for {
				conn, err := listener.Accept()
				if err != nil {
					time.Sleep(10 * time.Millisecond) // The machine is short of descriptors or memory.
					continue
				}
				s.answer(conn, callers, errands)
			}
		}()
	}
}

func (s Server) answer(conn net.Conn, callers, errands chan struct{}) {
	var asked opening
	err := wire.ReadFrame(conn, wire.MaxGuestFrame, &asked)
	reply := func(answer wire.Answer, err error) {
		if err != nil {
			answer.Problem = failed(asked.Request, err)
		}
		_ = wire.WriteFrame(conn, answer) // The caller may be gone.
		conn.Close()
	}
	switch {
	case err != nil:
	case asked.Request == Checkpoint:
		err = s.Checkpoint()
	case asked.Request == Dispose:
		s.Dispose()
	case asked.Request == Spawn || asked.Request == Tool:
		s.errand(conn, asked.Request, errands)
		return
	case asked.Request != Call:
		err = errors.New("there is no such request")
	default:
		select {
		case callers <- struct{}{}:
			// A call may take any length of time, and must not keep a checkpoint waiting.
			go func() {
				defer func() { <-callers }()
				reply(s.Call(func() (call wire.Call, err error) {
					err = wire.ReadFrame(conn, wire.MaxCallFrame, &call)
					return call, err
				}))
			}()
			return
		default:
			err = problem.Refused("too_many_calls", "%d calls are waiting already", maxCallers).Fix("Try again when some have ended.")
		}
	}
	reply(wire.Answer{}, err)
}

// errand refuses what it has no room for. Were that to wait, errands that read
// a pipe could take every lane from those that write it.
func (s Server) errand(conn net.Conn, request Request, running chan struct{}) {
	end := func(err error) {
		if err != nil {
			_ = wire.WriteJSONChunk(conn, wire.Done, wire.Result{Problem: failed(request, err)}) // The asker may be gone.
		}
		conn.Close()
	}
	select {
	case running <- struct{}{}:
		go func() {
			defer func() { <-running }()
			end(s.Errand(conn))
		}()
	default:
		end(problem.Refused("too_many_errands", "%d spawns and tool calls of this box are under way already", wire.MaxErrands).
			Fix("Try again when some have ended."))
	}
}
