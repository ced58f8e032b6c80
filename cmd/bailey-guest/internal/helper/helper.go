// Package helper carries a program's requests to the first process of its box:
// one wire frame each way, over a Unix socket.
package helper

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"time"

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
)

// maxCallers bounds what a program can make the guest hold. Others wait their turn.
const maxCallers = 16

type call struct{ Request Request }

type reply struct{ Error string }

// Call makes a request from inside a box, and returns nil once it is carried out.
func Call(request Request) error {
	conn, err := at(cmp.Or(os.Getenv(boot.SocketVariable), boot.Socket), net.Dial)
	if errors.Is(err, fs.ErrNotExist) {
		return problem.Refused("not_in_box", "%s works only inside a Bailey box", request).
			Fix("Call it from a program that `bailey run` started.")
	}
	var answer reply
	if err == nil {
		defer conn.Close()
		err = wire.WriteFrame(conn, call{request})
	}
	if err == nil {
		err = wire.ReadFrame(conn, wire.MaxHostFrame, &answer)
	}
	if err == nil && answer.Error != "" {
		err = errors.New(printable.Line(answer.Error))
	}
	if err != nil {
		return problem.Failed("request_failed", "%s failed: %v", request, err)
	}
	return nil
}

// Listen makes the socket.
func Listen(path string) (net.Listener, error) { return at(path, net.Listen) }

// Serve answers requests with handle, concurrently and for ever.
func Serve(listener net.Listener, handle func(Request) error) {
	for range maxCallers {
		go func() {
			for {
				conn, err := listener.Accept()
				if err != nil {
					time.Sleep(10 * time.Millisecond) // The machine is short of descriptors or memory.
					continue
				}
				answer(conn, handle)
			}
		}()
	}
}

func answer(conn net.Conn, handle func(Request) error) {
	defer conn.Close()
	var asked call
	if wire.ReadFrame(conn, wire.MaxGuestFrame, &asked) != nil {
		return
	}
	var result reply
	if err := handle(asked.Request); err != nil {
		result.Error = err.Error()
	}
	_ = wire.WriteFrame(conn, result) // The caller may be gone.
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
