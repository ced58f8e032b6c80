package vminit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/machine"
	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/schemas/digest"
)

// The scratch disk, and its directories.
const (
	diskDir      = "/disk"
	workspaceDir = "workspace"
	homeDir      = "home"
	tempDir      = "tmp"
	capsuleDir   = "capsule"
)

// disk is the scratch disk. The guest reaches it by a descriptor, which the
// program can neither see nor move.
type disk struct {
	top    *os.File
	owner  tree.Owner
	saving sync.Mutex
	known  map[string]knownTree
}

// knownTree is what a directory held when it was last restored or saved. Each blob of the stamps is in that tree.
type knownTree struct {
	id     digest.Digest
	stamps *tree.Stamps
}

// findDisk tells the two disks apart by what they allow, since monitors order them differently.
func findDisk(readOnly bool) (string, error) {
	want, what := "0", "scratch disk"
	if readOnly {
		want, what = "1", "root disk"
	}
	return await(what, func() (string, bool) {
		flags, _ := filepath.Glob("/sys/block/vd*/ro")
		for _, path := range flags {
			device := "/dev/" + filepath.Base(filepath.Dir(path))
			if flag, _ := os.ReadFile(path); strings.TrimSpace(string(flag)) == want && unix.Access(device, unix.F_OK) == nil {
				return device, true
			}
		}
		return "", false
	})
}

func openDisk(user int) (*disk, error) {
	device, err := findDisk(false)
	if err != nil {
		return nil, err
	}
	if err := mountFrom(device, "ext4", diskDir, unix.MS_NOSUID|unix.MS_NODEV, "noinit_itable,nobarrier"); err != nil {
		return nil, err
	}
	top, err := os.Open(diskDir)
	if err != nil {
		return nil, err
	}
	d := &disk{top: top, owner: tree.Owner{UID: user, GID: user}, known: map[string]knownTree{}}
	return d, errors.Join(d.mkdir(homeDir), d.mkdir(workspaceDir), os.Mkdir(d.path(tempDir), 0o777), os.Chmod(d.path(tempDir), 0o777|fs.ModeSticky))
}

func (d *disk) path(name string) string {
	return "/proc/self/fd/" + strconv.Itoa(int(d.top.Fd())) + "/" + name
}

func (d *disk) mkdir(name string) error {
	return errors.Join(os.Mkdir(d.path(name), 0o755), os.Chown(d.path(name), d.owner.UID, d.owner.GID))
}

func (d *disk) restore(ctx context.Context, order *machine.Furnish, src tree.Source) error {
	if !order.Capsule.IsZero() {
		if err := d.mkdir(capsuleDir); err != nil {
			return err
		}
	}
	for name, id := range map[string]digest.Digest{homeDir: order.Files.Home, workspaceDir: order.Files.Workspace, capsuleDir: order.Capsule} {
		if id.IsZero() {
			continue
		}
		options := tree.RestoreOptions{Owner: &d.owner, MaxBytes: order.MaxBytes}
		if name != capsuleDir {
			options.Stamps = new(tree.Stamps)
			d.known[name] = knownTree{id, options.Stamps}
		}
		if err := tree.Restore(ctx, src, id, d.path(name), options); err != nil {
			return fmt.Errorf("restoring the %s: %w", name, err)
		}
	}
	return nil
}

// clone returns a mount of one directory, which is not yet attached.
func (d *disk) clone(name string) (*os.File, error) {
	fd, err := unix.OpenTree(int(d.top.Fd()), name, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_SYMLINK_NOFOLLOW)
	if err != nil {
		return nil, &os.PathError{Op: "open_tree", Path: name, Err: err}
	}
	return os.NewFile(uintptr(fd), name), nil
}

// save needs the program to be still.
func (d *disk) save(ctx context.Context, order *machine.Save, host *exchange) (files machine.Files, err error) {
	last := order.Kept
	if order.Salvage != nil {
		last = *order.Salvage
	}
	scan := func(name string, earlier digest.Digest) (digest.Digest, error) {
		dir, options := d.path(name), tree.ScanOptions{MaxBytes: order.MaxBytes}
		var summary tree.Summary
		if order.Salvage == nil {
			summary, err = d.scan(ctx, name, earlier, host, options)
		} else {
			summary, err = tree.Salvage(ctx, dir, host, host, earlier, options, host.unsaved)
		}
		if err != nil {
			err = fmt.Errorf("saving the %s: %w", name, err)
		}
		return summary.ID, err
	}
	if files.Home, err = scan(homeDir, last.Home); err == nil && order.Workspace {
		files.Workspace, err = scan(workspaceDir, last.Workspace)
	}
	return files, err
}

// scan reads and sends only the files that have changed, if the host has kept the tree that the guest knows.
func (d *disk) scan(ctx context.Context, name string, kept digest.Digest, host *exchange, options tree.ScanOptions) (tree.Summary, error) {
	if options.Stamps = d.known[name].stamps; kept.IsZero() || kept != d.known[name].id {
		options.Stamps = new(tree.Stamps)
	}
	delete(d.known, name)
	summary, err := tree.Scan(ctx, d.path(name), host, options)
	if err == nil {
		d.known[name] = knownTree{summary.ID, options.Stamps}
	}
	return summary, err
}

// full reports whether the disk has next to no blocks left, or no inodes.
func (d *disk) full() bool {
	const slack = 16 // A write can fail with a few blocks still set aside for metadata.
	var stat unix.Statfs_t
	// Blocks that are promised to unwritten data are counted only roughly.
	_ = unix.Syncfs(int(d.top.Fd()))
	return unix.Fstatfs(int(d.top.Fd()), &stat) == nil && (stat.Bavail <= slack || stat.Ffree == 0)
}
