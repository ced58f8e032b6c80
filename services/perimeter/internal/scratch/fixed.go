package scratch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// MinFixedSize is the smallest filesystem that NewFixed makes.
const MinFixedSize = 1 << 20

// Fixed is a filesystem of one size, in a file. It is in no mount table of the
// host's and its file has no name, so the kernel frees all of it, loop device
// included, when its last user ends.
type Fixed struct{ mount *os.File }

// CanFix reports whether this process has what NewFixed needs.
func CanFix() bool {
	if os.Geteuid() != 0 || formatter() == "" {
		return false
	}
	filesystem, err := unix.Fsopen("ext4", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return false
	}
	unix.Close(filesystem)
	device, err := freeLoop()
	if err == nil {
		device.Close()
	}
	return err == nil
}

// formatter is not looked for on PATH, which root should not trust and which often lacks sbin.
func formatter() string {
	for _, path := range []string{"/usr/sbin/mke2fs", "/sbin/mke2fs", "/usr/bin/mke2fs"} {
		if unix.Access(path, unix.X_OK) == nil {
			return path
		}
	}
	return ""
}

// NewFixed makes a filesystem of size bytes, which takes space in dir as it fills.
func NewFixed(ctx context.Context, dir string, size uint64) (*Fixed, error) {
	image, err := os.CreateTemp(dir, "disk")
	if err != nil {
		return nil, err
	}
	defer image.Close()
	if err := errors.Join(os.Remove(image.Name()), Format(ctx, image, size)); err != nil {
		return nil, err
	}
	device, err := attachLoop(image)
	if err != nil {
		return nil, fmt.Errorf("attaching a loop device: %w", err)
	}
	defer device.Close()
	mount, err := mountDetached(device.Name())
	if err != nil {
		return nil, fmt.Errorf("mounting %s: %w", device.Name(), err)
	}
	return &Fixed{mount}, nil
}

// CanFormat reports whether this host has what Format needs.
func CanFormat() bool { return formatter() != "" }

// Format makes an empty ext4 filesystem of size bytes in a file, which takes space as it fills.
func Format(ctx context.Context, image *os.File, size uint64) error {
	if err := image.Truncate(int64(size)); err != nil {
		return err
	}
	// The disk never outlives its box, so it needs no journal and no spare superblocks.
	format := exec.CommandContext(ctx, formatter(), "-q", "-F", "-t", "ext4", "-b", "4096", "-i", "8192", "-I", "256", "-m", "0",
		"-O", "^has_journal,^resize_inode,sparse_super2", "-E", "lazy_itable_init=1,nodiscard,num_backup_sb=0", "/proc/self/fd/3")
	format.ExtraFiles, format.Env = []*os.File{image}, []string{}
	format.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if output, err := format.CombinedOutput(); err != nil {
		return fmt.Errorf("mke2fs: %w: %s", err, bytes.TrimSpace(output))
	}
	return nil
}

func freeLoop() (*os.File, error) {
	control, err := os.OpenFile("/dev/loop-control", os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer control.Close()
	number, err := unix.IoctlRetInt(int(control.Fd()), unix.LOOP_CTL_GET_FREE)
	if err != nil {
		return nil, err
	}
	return os.OpenFile("/dev/loop"+strconv.Itoa(number), os.O_RDWR, 0)
}

func attachLoop(image *os.File) (device *os.File, err error) {
	const attempts = 100 // Another process can take a device between the asking and the attaching.
	config := unix.LoopConfig{Fd: uint32(image.Fd()), Info: unix.LoopInfo64{Flags: unix.LO_FLAGS_AUTOCLEAR}}
	for range attempts {
		if device, err = freeLoop(); err == nil {
			if err = unix.IoctlLoopConfigure(int(device.Fd()), &config); err == nil {
				return device, nil
			}
			device.Close()
		}
		if !errors.Is(err, unix.EBUSY) && !errors.Is(err, unix.ENXIO) {
			break
		}
	}
	return nil, err
}

func mountDetached(device string) (*os.File, error) {
	config, err := unix.Fsopen("ext4", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return nil, err
	}
	defer unix.Close(config)
	if err := errors.Join(
		unix.FsconfigSetString(config, "source", device),
		unix.FsconfigSetFlag(config, "noinit_itable"),
		unix.FsconfigSetFlag(config, "nobarrier"),
	); err != nil {
		return nil, err
	}
	if err := unix.FsconfigCreate(config); err != nil {
		return nil, err
	}
	mount, err := unix.Fsmount(config, unix.FSMOUNT_CLOEXEC, unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_NODEV)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(mount), device), nil
}

// Path leads this process, and no other, to the filesystem.
func (f *Fixed) Path() string { return "/proc/self/fd/" + strconv.Itoa(int(f.mount.Fd())) + "/." }

// Mount returns another descriptor for the detached mount.
func (f *Fixed) Mount() (*os.File, error) {
	fd, err := unix.FcntlInt(f.mount.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), f.mount.Name()), nil
}

// Full reports whether the filesystem has next to no blocks left, or no inodes.
func (f *Fixed) Full() bool {
	const slack = 16 // A write can fail with a few blocks still set aside for metadata.
	var stat unix.Statfs_t
	return unix.Fstatfs(int(f.mount.Fd()), &stat) == nil && (stat.Bavail <= slack || stat.Ffree == 0)
}

// Close gives up this process's hold on the filesystem.
func (f *Fixed) Close() error { return f.mount.Close() }
