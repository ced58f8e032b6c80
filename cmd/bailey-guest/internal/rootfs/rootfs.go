// Package rootfs builds a box's filesystem in a new mount namespace and moves
// the guest into it. No program runs yet, so nothing in the box changes under it.
package rootfs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/boot"
)

// The box is put together on a tmpfs over the namespace's copy of /dev, a
// directory that every host has and that no mount of a user's is under.
const (
	stage     = "/dev"
	newRoot   = stage + "/root"
	stageDisk = stage + "/disk"
	emptyFile = stage + "/empty"
)

// ErrDenied means that the guest has no power over its own namespaces.
var ErrDenied = errors.New("the kernel refused a mount in the new user namespace")

// Detach keeps mounts from spreading between the host and the box.
func Detach() error {
	err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "")
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w: %w", ErrDenied, err)
	}
	return os.NewSyscallError("making mounts private", err)
}

// builder holds what a build has open.
type builder struct {
	files boot.Files
	// toSeal are mounts that become read-only once all mount points are made.
	toSeal []*os.File
	layers int
}

// Enter builds the root of walls and makes it the root of this process. It calls furnish in
// there before anything that the guest made becomes read-only.
func Enter(walls boot.Walls, files boot.Files, furnish func() error) error {
	b, root := &builder{files: files}, walls.Root
	if walls.Handback != 0 {
		defer files.Get(walls.Handback).Close()
	}
	defer (*boot.Files)(&b.toSeal).Close()
	if err := b.lay(root); err != nil {
		return err
	}
	for _, node := range root.Nodes {
		err := b.add(node)
		if err != nil && (!node.Optional || !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission)) {
			return fmt.Errorf("providing %s: %w", node.Path, err)
		}
	}
	for _, path := range root.Bundles {
		if err := b.addBundle(path, files.Get(walls.Handback)); err != nil {
			return fmt.Errorf("providing %s: %w", path, err)
		}
	}
	if err := pivot(); err != nil {
		return fmt.Errorf("entering the new root: %w", err)
	}
	if err := furnish(); err != nil {
		return err
	}
	for _, mount := range b.toSeal {
		if err := restrict(mount, unix.MOUNT_ATTR_RDONLY, 0); err != nil {
			return fmt.Errorf("making %s read-only: %w", mount.Name(), err)
		}
	}
	return nil
}

// lay makes the stage, the empty root, and the kernel's filesystems in it.
func (b *builder) lay(root boot.Root) error {
	// The stage is about to hide /dev, and the disk may be in /dev/shm.
	disk, err := b.open(root.Disk)
	if err != nil {
		return fmt.Errorf("opening the box's disk: %w", err)
	}
	defer disk.Close()
	var source *os.File
	if root.Image != nil {
		if source, err = b.open(root.Image.Source); err != nil {
			return fmt.Errorf("opening the image: %w", err)
		}
		defer source.Close()
	}
	devices, err := openDevices()
	if err != nil {
		return err
	}
	defer devices.Close()

	if err := mountNew("tmpfs", stage, unix.MS_NODEV, "mode=755"); err != nil {
		return err
	}
	if err := errors.Join(os.WriteFile(emptyFile, nil, 0o444), os.Mkdir(stageDisk, 0o755), os.Mkdir(newRoot, 0o755)); err != nil {
		return err
	}
	if err := attach(disk, stageDisk); err != nil {
		return err
	}
	switch {
	case root.Image != nil:
		err = b.mountImage(*root.Image, source, slices.Concat(root.Nodes, bundleNodes(root)))
	case root.Base == "":
		err = b.mountEmpty(newRoot)
	default:
		err = bind(stageDisk+"/"+root.Base, newRoot, inert)
	}
	if err != nil {
		return fmt.Errorf("making the root: %w", err)
	}
	if err := b.makeDev(devices, root.ShmBytes); err != nil {
		return fmt.Errorf("making /dev: %w", err)
	}
	if err := makeProc(); err != nil {
		return fmt.Errorf("making /proc: %w", err)
	}
	return nil
}

// pivot stacks the old root on the new one and then drops it, stage and all.
func pivot() error {
	if err := unix.Chdir(newRoot); err != nil {
		return err
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return err
	}
	if err := unix.Unmount(".", unix.MNT_DETACH); err != nil {
		return err
	}
	return unix.Chdir("/")
}
