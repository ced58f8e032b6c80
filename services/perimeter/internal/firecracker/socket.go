package firecracker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/lazy"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/vm"
)

type socket = net.UnixConn

const (
	firstRetry   = time.Millisecond
	slowestRetry = 20 * time.Millisecond
	maxGreeting  = len("OK 4294967295\n")
	// vsockPatience ends an attempt that nothing will answer: Linux drops a request
	// that comes while its driver starts, and an idle Firecracker never times one out.
	vsockPatience = time.Second
)

var greeting = lazy.Regexp(`^OK [0-9]+\n$`)

// dial connects to a socket in the root of the jail. The VMM owns that
// directory, so a link there is not followed. Going through a descriptor also
// keeps the address short, however long the site's path is.
func (m *machine) dial(ctx context.Context, name string) (*socket, error) {
	select {
	case <-m.Exited(): // Its process id may be another's by now.
		return nil, errExited
	default:
	}
	fd, err := unix.Open(fmt.Sprintf("/proc/%d/root%s/%s", m.PID(), m.jailRoot, name), unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	var info unix.Stat_t
	if err := unix.Fstat(fd, &info); err != nil {
		return nil, err
	}
	if info.Mode&unix.S_IFMT != unix.S_IFSOCK {
		return nil, fmt.Errorf("%s is not a socket", name)
	}
	return new(net.Dialer).DialUnix(ctx, "unix", nil, &net.UnixAddr{Net: "unix", Name: fmt.Sprintf("/proc/self/fd/%d", fd)})
}

// dialGuest asks the VMM for the guest's port. The VMM hangs up if nothing listens there.
func (m *machine) dialGuest(ctx context.Context, open func(net.Conn) error) (*socket, error) {
	conn, err := m.dial(ctx, vsockSocket)
	if err != nil {
		return nil, err
	}
	keep := context.AfterFunc(ctx, func() { conn.Close() })
	if err = handshake(conn); err == nil {
		err = open(conn)
	}
	if !keep() {
		err = ctx.Err()
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// handshake reads a byte at a time, so that it takes nothing that follows the greeting.
func handshake(conn net.Conn) error {
	if err := conn.SetReadDeadline(time.Now().Add(vsockPatience)); err != nil {
		return err
	}
	if _, err := fmt.Fprintf(conn, "CONNECT %d\n", vm.VsockPort); err != nil {
		return err
	}
	var line []byte
	for next := []byte{0}; next[0] != '\n' && len(line) < maxGreeting; line = append(line, next[0]) {
		if _, err := io.ReadFull(conn, next); err != nil {
			return err
		}
	}
	if !greeting().Match(line) {
		return fmt.Errorf("its vsock answered %q", line)
	}
	return conn.SetReadDeadline(time.Time{})
}

// take makes a connection the channel, and the machine unlike any other.
func take(conn net.Conn) error {
	_, err := conn.Write(append([]byte{vm.VsockTaken}, vm.Seed()...))
	return err
}

// knock waits for the guest to hang up, which shows that it runs, and leaves it as it was.
func knock(conn net.Conn) error {
	if _, err := conn.Write([]byte{^vm.VsockTaken}); err != nil {
		return err
	}
	switch _, err := conn.Read([]byte{0}); {
	case err == nil:
		return errors.New("its guest spoke before it was taken")
	case errors.Is(err, io.EOF):
		return nil
	default:
		return err
	}
}

// retry dials until the other side is up, is plainly broken, or ctx ends.
func retry(ctx context.Context, dial func() (*socket, error)) (*socket, error) {
	for wait := firstRetry; ; wait = min(wait+wait/4, slowestRetry) {
		conn, err := dial()
		if !notUp(err) {
			return conn, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(wait):
		}
	}
}

// notUp is true of a side that is still starting, and of one that is exiting.
func notUp(err error) bool {
	for _, early := range []error{io.EOF, os.ErrDeadlineExceeded, unix.ENOENT, unix.ESRCH, unix.ECONNREFUSED, unix.ECONNRESET, unix.EPIPE, unix.EAGAIN} {
		if errors.Is(err, early) {
			return true
		}
	}
	return false
}

// peerOf is the process that listens at the other end, as this process's namespaces see it.
func peerOf(conn *socket) (peer *unix.Ucred, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil, err
	}
	closed := raw.Control(func(fd uintptr) { peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
	return peer, errors.Join(closed, err)
}
