package serve

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/broker"
	"github.com/bailey-runtime/bailey/internal/daemon"
	"github.com/bailey-runtime/bailey/internal/home"
)

// farewell is how long clients get to finish reading once the daemon is leaving.
const farewell = 2 * time.Second

// socket joins the daemon's Unix socket to the embedded server, which has no
// listener of that kind.
type socket struct {
	path     string
	info     fs.FileInfo
	listener *net.UnixListener
	server   *broker.Broker
	tally    *tally
}

func listen(dir home.Dir, server *broker.Broker, tally *tally) (*socket, error) {
	s := &socket{path: dir.Socket(), server: server, tally: tally}
	// Renamed into place, so that clients of a crashed daemon never find the
	// name missing, which would tell them that it was shut down.
	fresh := s.path + ".new"
	_ = os.Remove(fresh) // if it stays, listening fails
	err := daemon.WithShortPath(fresh, func(path string) (err error) {
		s.listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("opening the daemon's socket: %w", err)
	}
	s.listener.SetUnlinkOnClose(false)
	if s.info, err = os.Stat(fresh); err == nil {
		err = os.Chmod(fresh, 0o600)
	}
	if err == nil {
		err = os.Rename(fresh, s.path)
	}
	if err != nil {
		s.listener.Close()
		return nil, fmt.Errorf("opening the daemon's socket: %w", err)
	}
	go s.accept()
	return s, nil
}

func (s *socket) accept() {
	for {
		conn, err := s.listener.AcceptUnix()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			time.Sleep(50 * time.Millisecond) // out of descriptors, for now
		default:
			go s.relay(conn)
		}
	}
}

func (s *socket) relay(client *net.UnixConn) {
	defer client.Close()
	if !ours(client) {
		return
	}
	leave, ok := s.tally.admit()
	if !ok {
		return
	}
	defer leave()
	server, err := s.server.Pipe()
	if err != nil {
		return
	}
	defer server.Close()
	go func() {
		// What a client sent before it hung up is still passed on, below.
		if _, err := io.Copy(client, server); err == nil {
			client.Close()
		}
		_, _ = io.Copy(io.Discard, server)
	}()
	_, _ = io.Copy(server, client) // either side's end is the end
}

// ours does not rest on the socket's mode, which is set only after it exists.
func ours(conn *net.UnixConn) (same bool) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return false
	}
	err = raw.Control(func(fd uintptr) {
		peer, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
		same = err == nil && int(peer.Uid) == os.Geteuid()
	})
	return same && err == nil
}

func (s *socket) inPlace() bool {
	info, err := os.Stat(s.path)
	return !errors.Is(err, fs.ErrNotExist) && (err != nil || os.SameFile(info, s.info))
}

func (s *socket) close() {
	if s.inPlace() {
		os.Remove(s.path)
	}
	s.listener.Close()
	for deadline := time.Now().Add(farewell); s.tally.connected() > 0 && time.Now().Before(deadline); {
		time.Sleep(2 * time.Millisecond)
	}
}
