package vminit

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/machine"
)

func openChannel(kind string) (*os.File, error) {
	switch kind {
	case machine.Serial:
		return await("virtio serial port", openPort)
	case machine.Vsock:
		return acceptHost()
	default:
		return nil, fmt.Errorf("%q is no kind of channel", kind)
	}
}

func openPort() (*os.File, bool) {
	ports, _ := filepath.Glob("/dev/vport*")
	if len(ports) == 0 {
		return nil, false
	}
	fd, err := unix.Open(ports[0], unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, false
	}
	// Until the driver has heard that the host's end is open, a read would say that it has closed.
	state := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}
	if _, err := unix.Poll(state, 0); err != nil || state[0].Revents&unix.POLLHUP != 0 {
		unix.Close(fd)
		return nil, false
	}
	return os.NewFile(uintptr(fd), ports[0]), true
}

// acceptHost takes one connection, before any program exists that could make it.
// A snapshot is of a machine that waits here, so the host's seed comes before all else.
func acceptHost() (*os.File, error) {
	listener, err := unix.Socket(unix.AF_VSOCK, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(listener)
	if err := errors.Join(unix.Bind(listener, &unix.SockaddrVM{CID: unix.VMADDR_CID_ANY, Port: machine.VsockPort}), unix.Listen(listener, 8)); err != nil {
		return nil, err
	}
	for {
		fd, _, err := unix.Accept4(listener, unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK)
		if errors.Is(err, unix.EINTR) || errors.Is(err, unix.ECONNABORTED) {
			continue
		} else if err != nil {
			return nil, err
		}
		channel, first, seed := os.NewFile(uintptr(fd), "vsock"), []byte{0}, make([]byte, machine.SeedSize)
		if _, err := channel.Read(first); err == nil && first[0] == machine.VsockTaken {
			if _, err := io.ReadFull(channel, seed); err == nil {
				return channel, reseed(seed)
			}
		}
		channel.Close()
	}
}
