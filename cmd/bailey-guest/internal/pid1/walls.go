package pid1

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/cmd/bailey-guest/internal/rootfs"
	"github.com/bailey-runtime/bailey/internal/boot"
)

// buildWalls furnishes the new namespaces and then gives up the power to change
// them. It calls furnish in the new root, while that is still writable.
func buildWalls(walls boot.Walls, files boot.Files, furnish func() error) error {
	if os.Getpid() != 1 {
		return errors.New("walls can be built only by the first process of new namespaces")
	}
	if err := rootfs.Detach(); err != nil {
		return err
	}
	if err := unix.Sethostname([]byte("bailey")); err != nil {
		return fmt.Errorf("naming the box: %w", err)
	}
	if err := RaiseLoopback(); err != nil {
		return fmt.Errorf("raising the loopback interface: %w", err)
	}
	if err := rootfs.Enter(walls, files, furnish); err != nil {
		return err
	}
	if err := disarm(); err != nil {
		return fmt.Errorf("dropping the guest's capabilities: %w", err)
	}
	return nil
}

// RaiseLoopback brings up the box's own network.
func RaiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	// This setting belongs to the box's own network. Without it, ports below 1024 stay closed.
	_ = os.WriteFile("/proc/sys/net/ipv4/ip_unprivileged_port_start", []byte("0"), 0)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}

// disarm keeps only CAP_SETFCAP, which the kernel asks of whoever maps uid 0
// into a nested user namespace.
func disarm() error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	sets := [2]unix.CapUserData{{Effective: 1 << unix.CAP_SETFCAP, Permitted: 1 << unix.CAP_SETFCAP}}
	_, _, errno := syscall.AllThreadsSyscall(unix.SYS_CAPSET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&sets)), 0)
	if errors.Is(errno, unix.ENOTSUP) {
		return errors.New("this bailey-guest was built with cgo; build it with CGO_ENABLED=0")
	}
	if errno != 0 {
		return errno
	}
	return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
}
