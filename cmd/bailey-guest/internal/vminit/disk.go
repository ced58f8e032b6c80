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
	saving sync.Mutex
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

func openDisk(ctx context.Context, order *machine.Build, src tree.Source) (*disk, error) {
	device, err := findDisk(false)
	if err != nil {
		return nil, err
	}
	if err := mountFrom(device, "ext4", diskDir, unix.MS_NOSUID|unix.MS_NODEV, "noinit_itable,nobarrier"); err != nil {
		return nil, err
	}
	owner := &tree.Owner{UID: order.Jail.ID, GID: order.Jail.ID}
	trees := map[string]digest.Digest{homeDir: order.Files.Home, workspaceDir: order.Files.Workspace}
	if !order.Capsule.IsZero() {
		trees[capsuleDir] = order.Capsule
	}
	for name, id := range trees {
		dir := diskDir + "/" + name
		if err := errors.Join(os.Mkdir(dir, 0o755), os.Chown(dir, owner.UID, owner.GID)); err != nil {
			return nil, err
		}
		if err := tree.Restore(ctx, src, id, dir, tree.RestoreOptions{Owner: owner, MaxBytes: order.MaxBytes}); err != nil {
			return nil, fmt.Errorf("restoring the %s: %w", name, err)
		}
	}
	if err := errors.Join(os.Mkdir(diskDir+"/"+tempDir, 0o777), os.Chmod(diskDir+"/"+tempDir, 0o777|fs.ModeSticky)); err != nil {
		return nil, err
	}
	top, err := os.Open(diskDir)
	return &disk{top: top}, err
}

// save needs the program to be still.
func (d *disk) save(ctx context.Context, order *machine.Save, host *exchange) (files machine.Files, err error) {
	var last machine.Files
	if order.Salvage != nil {
		last = *order.Salvage
	}
	scan := func(name string, earlier digest.Digest) (digest.Digest, error) {
		dir, options := "/proc/self/fd/"+strconv.Itoa(int(d.top.Fd()))+"/"+name, tree.ScanOptions{MaxBytes: order.MaxBytes}
		var summary tree.Summary
		if order.Salvage == nil {
			summary, err = tree.Scan(ctx, dir, host, options)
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

// full reports whether the disk has next to no blocks left, or no inodes.
func (d *disk) full() bool {
	const slack = 16 // A write can fail with a few blocks still set aside for metadata.
	var stat unix.Statfs_t
	// Blocks that are promised to unwritten data are counted only roughly.
	_ = unix.Syncfs(int(d.top.Fd()))
	return unix.Fstatfs(int(d.top.Fd()), &stat) == nil && (stat.Bavail <= slack || stat.Ffree == 0)
}
