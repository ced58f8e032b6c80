package vminit

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/cmd/bailey-guest/internal/netdev"
	"github.com/bailey-runtime/bailey/internal/boot"
	"github.com/bailey-runtime/bailey/internal/machine"
	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// self is this program in the initramfs.
const self = "/init"

// devicePatience is how long a device may take to appear after its driver is loaded.
const devicePatience = 30 * time.Second

func startKernel() error {
	if err := errors.Join(mount("devtmpfs", "/dev", 0, ""), mount("sysfs", "/sys", 0, "")); err != nil {
		return err
	}
	return loadModules(machine.ModulesDir)
}

func openNetwork(wanted bool) (*wire.Device, error) {
	if !wanted {
		return nil, os.RemoveAll(machine.NetworkModulesDir)
	}
	if err := loadModules(machine.NetworkModulesDir); err != nil {
		return nil, err
	}
	if unix.Access(netdev.TunPath, unix.F_OK) != nil {
		return nil, problem.Refused("kernel_incomplete", "the guest kernel has no tun driver, which a box with a network needs").
			Fix("Use a kernel that has CONFIG_TUN, built in or as a module, or run with no network.")
	}
	return netdev.Open(boot.Walls{Device: boot.Tun}, nil)
}

func loadModules(dir string) error {
	modules, _ := filepath.Glob(dir + "/*.ko") // sorted, which is their order
	for _, path := range modules {
		// A driver may find that it has nothing to drive. What matters is missed later, by name.
		if err := loadModule(path); err != nil && !errors.Is(err, unix.EEXIST) && !errors.Is(err, unix.ENODEV) {
			return fmt.Errorf("loading %s: %w", path, err)
		}
	}
	// The initramfs stays in memory.
	return os.RemoveAll(dir)
}

func loadModule(path string) error {
	module, err := os.Open(path)
	if err != nil {
		return err
	}
	defer module.Close()
	return unix.FinitModule(int(module.Fd()), "", 0)
}

func mount(kind, at string, flags uintptr, options string) error {
	return mountFrom(kind, kind, at, flags, options)
}

func mountFrom(source, kind, at string, flags uintptr, options string) error {
	if err := makeDir(at); err != nil {
		return err
	}
	if err := unix.Mount(source, at, kind, flags, options); err != nil {
		return fmt.Errorf("mounting %s on %s: %w", kind, at, err)
	}
	return nil
}

// await tries until a device has appeared.
func await[T any](what string, find func() (T, bool)) (T, error) {
	for deadline := time.Now().Add(devicePatience); ; time.Sleep(2 * time.Millisecond) {
		if found, ok := find(); ok {
			return found, nil
		} else if time.Now().After(deadline) {
			return found, fmt.Errorf("the machine has no %s", what)
		}
	}
}

func openChannel(kind string) (io.ReadWriteCloser, error) {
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
		channel, first := os.NewFile(uintptr(fd), "vsock"), []byte{0}
		if _, err := channel.Read(first); err == nil && first[0] == machine.VsockTaken {
			return channel, nil
		}
		channel.Close()
	}
}

// settle gives the machine the host's time, and randomness that no other machine has.
func settle(now time.Time, seed []byte) error {
	if err := unix.ClockSettime(unix.CLOCK_REALTIME, new(unix.NsecToTimespec(now.UnixNano()))); err != nil {
		return fmt.Errorf("setting the clock: %w", err)
	}
	pool, err := os.OpenFile("/dev/urandom", os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer pool.Close()
	credit := binary.NativeEndian.AppendUint32(nil, uint32(8*len(seed)))
	credit = append(binary.NativeEndian.AppendUint32(credit, uint32(len(seed))), seed...)
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, pool.Fd(), unix.RNDADDENTROPY, uintptr(unsafe.Pointer(&credit[0]))); errno != 0 {
		return fmt.Errorf("seeding the random pool: %w", errno)
	}
	return nil
}
