package qemu

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// hidden are the directories in which a host keeps data, sockets and places
// that anyone may write. QEMU needs none of them.
var hidden = []string{"/home", "/root", "/run", "/var", "/tmp", "/srv", "/mnt", "/media"}

// enclose gives the calling thread, and so the QEMU that it starts, a mount
// namespace with nothing to write, little to read, and only the devices that it needs.
func enclose(accelerator Accelerator, binary string) error {
	devices := map[string]uint64{"/dev/null": 0, "/dev/zero": 0, "/dev/urandom": 0}
	if accelerator == KVM {
		devices["/dev/kvm"] = 0
	}
	for path := range devices {
		var stat unix.Stat_t
		if err := unix.Stat(path, &stat); err != nil {
			return &os.PathError{Op: "stat", Path: path, Err: err}
		}
		devices[path] = stat.Rdev
	}
	err := unix.Unshare(unix.CLONE_NEWNS)
	if err == nil {
		err = unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "")
	}
	if err == nil {
		err = unix.Mount("tmpfs", "/dev", "tmpfs", unix.MS_NOSUID|unix.MS_NOEXEC, "mode=755")
	}
	if err != nil {
		return fmt.Errorf("making a mount namespace: %w", err)
	}
	// Nodes of its own, because the host's /dev/kvm may be for root alone.
	for path, number := range devices {
		err = errors.Join(err, unix.Mknod(path, unix.S_IFCHR, int(number)), os.Chmod(path, 0o666))
	}
	for _, dir := range hidden {
		if strings.HasPrefix(binary, dir+"/") {
			continue
		}
		if failed := unix.Mount("tmpfs", dir, "tmpfs", unix.MS_RDONLY, "mode=755"); !errors.Is(failed, fs.ErrNotExist) {
			err = errors.Join(err, failed)
		}
	}
	if err != nil {
		return err
	}
	return unix.MountSetattr(unix.AT_FDCWD, "/", unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NOSUID})
}
