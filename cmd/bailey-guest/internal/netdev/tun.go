package netdev

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/wire"
)

// TunPath exists if the kernel has the driver.
const TunPath = "/dev/net/tun"

func openTun(sandboxed bool) (*wire.Device, error) {
	fd, err := unix.Open(TunPath, unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: TunPath, Err: err}
	}
	request, err := unix.NewIfreq(name)
	if err == nil {
		request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
		err = os.NewSyscallError("TUNSETIFF", unix.IoctlIfreq(fd, unix.TUNSETIFF, request))
	}
	if err == nil && sandboxed {
		err = configureInSandbox()
	} else if err == nil {
		err = configure()
	}
	if err != nil {
		unix.Close(fd)
		return nil, err
	}
	return &wire.Device{File: os.NewFile(uintptr(fd), TunPath), Put: func(fd int, packet []byte) error {
		_, err := unix.Write(fd, packet)
		return err
	}}, nil
}
