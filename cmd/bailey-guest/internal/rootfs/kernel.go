package rootfs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/boot"
)

func openDevices() (devices boot.Files, err error) {
	for _, name := range []string{"null", "zero", "full", "random", "urandom", "tty"} {
		device, err := boot.CloneTree("/dev/" + name)
		if err != nil {
			devices.Close()
			return nil, err
		}
		devices.Add(device)
	}
	return devices, nil
}

func (b *builder) makeDev(devices boot.Files, shmBytes uint64) error {
	const dev = newRoot + "/dev"
	if err := b.mountEmpty(dev); err != nil {
		return err
	}
	for _, device := range devices {
		at := newRoot + device.Name()
		if err := os.WriteFile(at, nil, 0o644); err != nil {
			return err
		}
		// A device on a read-only mount can be written, but its owner and times cannot be changed.
		if err := attachAs(device, at, unix.MOUNT_ATTR_RDONLY|unix.MOUNT_ATTR_NOSUID); err != nil {
			return err
		}
	}
	return errors.Join(
		os.Symlink("/proc/self/fd", dev+"/fd"),
		os.Symlink("/proc/self/fd/0", dev+"/stdin"),
		os.Symlink("/proc/self/fd/1", dev+"/stdout"),
		os.Symlink("/proc/self/fd/2", dev+"/stderr"),
		os.Symlink("pts/ptmx", dev+"/ptmx"),
		// Terminals come from a pool that the whole host shares.
		mountNew("devpts", dev+"/pts", unix.MS_NOEXEC, "newinstance,ptmxmode=0666,mode=0620,max=256"),
		mountNew("tmpfs", dev+"/shm", unix.MS_NODEV, fmt.Sprintf("mode=1777,size=%d,nr_inodes=65536", shmBytes)),
	)
}

// makeProc also guards the parts of /proc that are about the host.
func makeProc() error {
	const proc = newRoot + "/proc"
	if err := mountNew("proc", proc, unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
		if errors.Is(err, fs.ErrPermission) {
			// The kernel allows this only where no part of the outer /proc is hidden.
			return fmt.Errorf("%w: %w", ErrDenied, err)
		}
		return err
	}
	for _, name := range []string{"sys", "sysrq-trigger", "irq", "bus", "fs", "acpi", "scsi"} {
		if err := bind(proc+"/"+name, proc+"/"+name, readOnly); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	for _, name := range []string{"cmdline", "bootconfig", "kcore", "kallsyms", "keys", "key-users", "timer_list", "sched_debug", "latency_stats", "interrupts"} {
		if err := bind(emptyFile, proc+"/"+name, readOnly); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
