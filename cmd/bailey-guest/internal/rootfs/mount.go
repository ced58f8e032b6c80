package rootfs

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/boot"
)

// The attributes of mounts.
const (
	inert    = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV
	readOnly = inert | unix.MOUNT_ATTR_RDONLY
)

// open returns source as a detached mount, which the caller closes.
func (b *builder) open(source boot.Source) (*os.File, error) {
	if source.Mount != 0 {
		return b.files.Get(source.Mount), nil
	}
	return boot.CloneTree(string(source.Path))
}

func restrict(mount *os.File, attributes uint64, flags uint) error {
	err := unix.MountSetattr(int(mount.Fd()), "", unix.AT_EMPTY_PATH|flags, &unix.MountAttr{Attr_set: attributes})
	return os.NewSyscallError("mount_setattr", err)
}

func attach(mount *os.File, at string) error {
	return os.NewSyscallError("move_mount", unix.MoveMount(int(mount.Fd()), "", unix.AT_FDCWD, at, unix.MOVE_MOUNT_F_EMPTY_PATH))
}

// attachAs gives attributes to a mount, and to all below it, and attaches it.
func attachAs(mount *os.File, at string, attributes uint64) error {
	if err := restrict(mount, attributes, unix.AT_RECURSIVE); err != nil {
		return err
	}
	return attach(mount, at)
}

func bind(from, at string, attributes uint64) error {
	mount, err := boot.CloneTree(from)
	if err != nil {
		return err
	}
	defer mount.Close()
	return attachAs(mount, at, attributes)
}

// mountNew mounts a new filesystem, on a directory that it makes if need be.
func mountNew(kind, at string, flags uintptr, options string) error {
	if err := os.MkdirAll(at, 0o755); err != nil {
		return err
	}
	if err := unix.Mount(kind, at, kind, flags|unix.MS_NOSUID, options); err != nil {
		return fmt.Errorf("mounting %s: %w", kind, err)
	}
	return nil
}

// mountEmpty mounts a directory that only the guest can fill.
func (b *builder) mountEmpty(at string) error {
	if err := mountNew("tmpfs", at, unix.MS_NODEV, "mode=755"); err != nil {
		return err
	}
	return b.sealLater(at)
}

func (b *builder) sealLater(at string) error {
	mount, err := os.OpenFile(at, unix.O_PATH, 0)
	if err == nil {
		b.toSeal = append(b.toSeal, mount)
	}
	return err
}
