// Package helper carries a program's requests to the first process of its box,
// over a Unix socket. A request is one wire frame, followed by a wire.Call if it
// is a call. The reply is a wire.Answer. An errand goes on instead as it does on
// a lane, and the program hangs up in place of a wire.Leave.
package helper

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"

	"github.com/bailey-runtime/bailey/internal/boot"
	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Request is something that a program can ask for.
type Request string

// The requests.
const (
	Checkpoint Request = "checkpoint"
	Dispose    Request = "dispose"
	Call       Request = "call"
	Spawn      Request = "spawn"
	Tool       Request = "tool"
)

type opening struct{ Request Request }

// Ask makes a request that has no arguments from inside a box, and returns nil once it is carried out.
func Ask(request Request) error {
	_, err := exchange(request, nil)
	return err
}

// open connects to the first process, and names the request.
func open(request Request) (net.Conn, error) {
	conn, err := at(cmp.Or(os.Getenv(boot.SocketVariable), boot.Socket), net.Dial)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, problem.Refused("not_in_box", "%s works only inside a Bailey box", request).
			Fix("Call it from a program that `bailey run` started.")
	}
	if err != nil {
		return nil, failed(request, err)
	}
	if err := wire.WriteFrame(conn, opening{request}); err != nil {
		conn.Close()
		return nil, failed(request, err)
	}
	return conn, nil
}

func exchange(request Request, call *wire.Call) (answer wire.Answer, err error) {
	conn, err := open(request)
	if err != nil {
		return answer, err
	}
	defer conn.Close()
	if call != nil {
		_ = wire.WriteFrame(conn, call) // A refusal may come without its having been read.
	}
	if err := wire.ReadFrame(conn, wire.MaxHostFrame, &answer); err != nil {
		return answer, failed(request, err)
	}
	if p := answer.Problem; p != nil {
		p.Message, p.Hint = printable.Line(p.Message), printable.Line(p.Hint)
		return answer, p
	}
	return answer, nil
}

func failed(request Request, err error) *problem.Problem {
	if p, ok := errors.AsType[*problem.Problem](err); ok {
		return p
	}
	return problem.Failed("request_failed", "%.40s failed: %v", request, err)
}

// at reaches a socket through its open directory, since a socket's address
// holds only 107 bytes and a path can be longer.
func at[T any](path string, open func(network, address string) (T, error)) (T, error) {
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		var none T
		return none, err
	}
	defer dir.Close()
	return open("unix", fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(path)))
}
