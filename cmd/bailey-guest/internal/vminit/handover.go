package vminit

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/boot"
)

// handOver shows the mount at dir with root's files as the user's, and the
// other way round, so that a writable root is writable without being root.
func handOver(dir string, user int) error {
	const allIDs = 1 << 31
	swap := []syscall.SysProcIDMap{
		{ContainerID: 0, HostID: user, Size: 1}, {ContainerID: user, HostID: 0, Size: 1},
		{ContainerID: 1, HostID: 1, Size: user - 1}, {ContainerID: user + 1, HostID: user + 1, Size: allIDs - user - 1},
	}
	// A mapping is given as a user namespace, and only a process can make one.
	// Being traced, this one stops before its first instruction.
	pid, err := syscall.ForkExec(self, []string{"bailey-guest"}, &syscall.ProcAttr{
		Sys: &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER, UidMappings: swap, GidMappings: swap, Ptrace: true},
	})
	if err != nil {
		return fmt.Errorf("making a user namespace: %w", err)
	}
	users, err := os.Open(fmt.Sprintf("/proc/%d/ns/user", pid))
	if err := errors.Join(err, unix.Kill(pid, unix.SIGKILL)); err != nil {
		return err
	}
	defer users.Close()
	mount, err := boot.CloneTree(dir)
	if err != nil {
		return err
	}
	defer mount.Close()
	if err := unix.MountSetattr(int(mount.Fd()), "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_IDMAP, Userns_fd: uint64(users.Fd())}); err != nil {
		return fmt.Errorf("mapping the image's owners: %w", err)
	}
	return unix.MoveMount(int(mount.Fd()), "", unix.AT_FDCWD, dir, unix.MOVE_MOUNT_F_EMPTY_PATH)
}
