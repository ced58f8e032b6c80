package vminit

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/boot"
	"github.com/bailey-runtime/bailey/internal/machine"
)

const (
	newRoot = "/new"
	inert   = unix.MS_NOSUID | unix.MS_NODEV
)

// piece is a mount that is carried over from the initramfs.
type piece struct {
	from, at string
	readOnly bool
}

// enterRoot makes the box's filesystem the machine's. It stays writable until finishRoot.
func enterRoot(order *machine.Build) error {
	if err := layRoot(order); err != nil {
		return err
	}
	// Runtimes size their thread pools from this one part of /sys.
	const processors = "/sys/devices/system/cpu"
	pieces := []piece{
		{diskDir + "/" + tempDir, "/tmp", false}, {diskDir + "/" + homeDir, boot.Home, false},
		{self, boot.GuestPath, true}, {processors, processors, true},
	}
	if order.Workspace {
		pieces = append(pieces, piece{diskDir + "/" + workspaceDir, boot.Workspace, !order.WritableWorkspace})
	}
	var mounts boot.Files
	defer mounts.Close()
	for _, p := range pieces {
		mount, err := boot.CloneTree(p.from)
		if err != nil {
			return err
		}
		mounts.Add(mount)
	}
	// From here on, an image's links can lead nowhere but into the image.
	if err := errors.Join(os.Chdir(newRoot), unix.Mount(".", "/", "", unix.MS_MOVE, ""), unix.Chroot("."), os.Chdir("/")); err != nil {
		return fmt.Errorf("entering the root: %w", err)
	}
	if err := errors.Join(mount("tmpfs", boot.OwnDir, inert, "mode=755"), makeDev(order.ShmBytes), makeProc()); err != nil {
		return err
	}
	for i, p := range pieces {
		if err := p.attach(mounts[i]); err != nil {
			return fmt.Errorf("providing %s: %w", p.at, err)
		}
	}
	return putFiles(order, order.Etc)
}

// finishRoot adds what is the run's own, and then takes away the leave to write.
func finishRoot(walls *machine.Build, order *machine.Furnish, d *disk) error {
	if !order.Capsule.IsZero() {
		mount, err := d.clone(capsuleDir)
		if err != nil {
			return err
		}
		defer mount.Close()
		if err := (piece{at: boot.Capsule, readOnly: true}).attach(mount); err != nil {
			return fmt.Errorf("providing %s: %w", boot.Capsule, err)
		}
	}
	var files []machine.File
	for _, bundle := range order.Bundles {
		for _, name := range bundle.Paths {
			files = append(files, machine.File{Path: name, Text: string(bundle.Text)})
		}
	}
	if err := putFiles(walls, files); err != nil {
		return err
	}
	sealed := errors.Join(seal(boot.OwnDir), seal("/dev"))
	if !walls.WritableRoot {
		sealed = errors.Join(sealed, seal("/"))
	}
	return sealed
}

func putFiles(walls *machine.Build, files []machine.File) error {
	for _, file := range files {
		err := replaceFile(file.Path, file.Text)
		if id := walls.Jail.ID; err == nil && walls.WritableRoot {
			err = errors.Join(os.Chown(file.Path, id, id), os.Chown(path.Dir(file.Path), id, id))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// layRoot puts a layer over the image, or over nothing. Where the root is not
// to be written, the layer only takes Bailey's own mount points and files.
func layRoot(order *machine.Build) error {
	const lower = "/lower"
	layer := "/layer"
	err := makeDir(lower)
	if order.Image {
		var device string
		if device, err = findDisk(true); err == nil {
			err = mountFrom(device, "ext4", lower, unix.MS_RDONLY, "")
		}
		if err == nil && order.WritableRoot && order.Jail.ID != 0 {
			err = handOver(lower, order.Jail.ID)
		}
	}
	if order.WritableRoot {
		layer = diskDir + layer
	} else {
		err = errors.Join(err, mount("tmpfs", layer, 0, ""))
	}
	if err := errors.Join(err, makeDir(layer+"/upper"), makeDir(layer+"/work")); err != nil {
		return err
	}
	if order.WritableRoot {
		if err := os.Chown(layer+"/upper", order.Jail.ID, order.Jail.ID); err != nil {
			return err
		}
	}
	return mount("overlay", newRoot, inert, fmt.Sprintf("lowerdir=%s,upperdir=%s/upper,workdir=%[2]s/work", lower, layer))
}

func (p piece) attach(mount *os.File) error {
	info, err := mount.Stat()
	if err != nil {
		return err
	}
	if info.IsDir() {
		err = makeDir(p.at)
	} else {
		err = replaceFile(p.at, "")
	}
	if err == nil {
		err = unix.MoveMount(int(mount.Fd()), "", unix.AT_FDCWD, p.at, unix.MOVE_MOUNT_F_EMPTY_PATH)
	}
	if err == nil && p.readOnly {
		err = seal(p.at)
	}
	return err
}

func seal(at string) error {
	return os.NewSyscallError("making "+at+" read-only", unix.Mount("", at, "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_RDONLY|unix.MS_NOSUID, ""))
}

// makeDir makes a directory at name, in place of a file or link that an image has there.
func makeDir(name string) error {
	info, err := os.Lstat(name)
	if err == nil && info.IsDir() {
		return nil
	}
	if err := errors.Join(makeDir(path.Dir(name)), os.RemoveAll(name)); err != nil {
		return err
	}
	return os.Mkdir(name, 0o755)
}

func replaceFile(name, text string) error {
	// A link to a directory stays, so that the files beside this one do.
	if info, err := os.Stat(path.Dir(name)); err != nil || !info.IsDir() {
		if err := makeDir(path.Dir(name)); err != nil {
			return err
		}
	}
	return errors.Join(os.RemoveAll(name), os.WriteFile(name, []byte(text), 0o644))
}

// makeDev leaves out the disks and the channel.
func makeDev(shmBytes uint64) error {
	err := mount("tmpfs", "/dev", unix.MS_NOSUID|unix.MS_NOEXEC, "mode=755")
	for name, number := range map[string][2]uint32{"null": {1, 3}, "zero": {1, 5}, "full": {1, 7}, "random": {1, 8}, "urandom": {1, 9}, "tty": {5, 0}} {
		err = errors.Join(err, unix.Mknod("/dev/"+name, unix.S_IFCHR, int(unix.Mkdev(number[0], number[1]))), os.Chmod("/dev/"+name, 0o666))
	}
	for name, target := range boot.DevLinks {
		err = errors.Join(err, os.Symlink(target, "/dev/"+name))
	}
	return errors.Join(err,
		mount("devpts", "/dev/pts", unix.MS_NOSUID|unix.MS_NOEXEC, "newinstance,ptmxmode=0666,mode=0620"),
		mount("tmpfs", "/dev/shm", inert, fmt.Sprintf("mode=1777,size=%d", shmBytes)))
}

// makeProc keeps root in the box from the kernel's settings, some of which name programs to run.
func makeProc() error {
	if err := mount("proc", "/proc", inert|unix.MS_NOEXEC, ""); err != nil {
		return err
	}
	covers := map[string]string{}
	for _, name := range []string{"/proc/sys", "/proc/irq", "/proc/bus", "/proc/fs", "/proc/acpi"} {
		covers[name] = name
	}
	for _, name := range []string{"/proc/sysrq-trigger", "/proc/mtrr", "/proc/cmdline", "/proc/keys", "/proc/kcore", "/proc/kallsyms"} {
		covers[name] = "/dev/null"
	}
	for name, cover := range covers {
		err := unix.Mount(cover, name, "", unix.MS_BIND, "")
		if err == nil {
			err = seal(name)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
