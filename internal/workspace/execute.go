package workspace

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// phase orders the steps, so that a repository is sound wherever an apply is
// interrupted: a ref never names an object that is still to come.
type phase int

const (
	removals phase = iota
	directories
	files
	modes
	gitFolders
	objects
	packIndexes
	packedRefs // before a loose ref goes, or an older packed value would show
	gitRemovals
	gitState
	gitRefs
	gitHead
)

// step makes one path what is wanted, if it is still as it was found.
type step struct {
	phase phase
	path  string
	found status
	want  tree.Entry // the zero Entry removes the path
	data  []byte     // if not nil, a file's content, in place of want's
}

// tempName is fixed, so that the next apply clears what a killed one left.
const tempName = ".bailey-apply.tmp"

var errChanged = errors.New("it changed while the apply was under way")

// preflight makes sure of the content and the room before the first change.
func preflight(ctx context.Context, src tree.Source, d *disk, steps []step) error {
	var needed, largest int64
	for _, s := range steps {
		if s.want.Kind == tree.File && s.phase != modes {
			size := s.want.Size + int64(len(s.data))
			needed, largest = needed+max(size-s.found.size, 0), max(largest, min(size, s.found.size))
		}
	}
	var fs unix.Statfs_t
	if needed += largest; unix.Fstatfs(int(d.root.Fd()), &fs) == nil && fs.Blocks > 0 {
		if free := fs.Bavail * uint64(fs.Bsize); uint64(needed) > free {
			return problem.Refused(ReasonNoSpace, "the changes need %d bytes, and %s has %d free", needed, show(d.root.Name()), free).
				Fix("Free some space, and apply again.")
		}
	}
	for _, s := range steps {
		if s.want.Kind == tree.File {
			if _, err := io.Copy(io.Discard, tree.NewReader(ctx, src, s.want.Content)); err != nil {
				return err
			}
		}
	}
	return nil
}

func execute(ctx context.Context, src tree.Source, d *disk, steps []step) error {
	slices.SortStableFunc(steps, func(a, b step) int {
		switch {
		case a.phase != b.phase:
			return cmp.Compare(a.phase, b.phase)
		case a.phase == removals: // a directory after what is in it
			return strings.Compare(b.path, a.path)
		case a.phase == files: // the run's order of ages, which make relies on
			return cmp.Compare(a.want.ModTime, b.want.ModTime)
		}
		return 0
	})
	for _, s := range steps {
		err := ctx.Err()
		if err == nil {
			err = d.at(s.path, s.want.Kind != tree.Absent, func(parent int, name string) error { return s.run(ctx, src, parent, name) })
		}
		if err != nil {
			return problem.Failed(ReasonInterrupted, "the apply stopped part of the way, at %s: %v", show(s.path), err).
				Fix("No file is half written. Remove the cause and apply again, which finishes the work.")
		}
	}
	return nil
}

func (s step) run(ctx context.Context, src tree.Source, parent int, name string) error {
	switch {
	case s.phase == modes:
		return s.chmod(parent, name)
	case s.want.Kind == tree.Dir:
		if found, err := lstatAt(parent, name); err != nil || found.kind == tree.Dir {
			return err
		}
		return unix.Mkdirat(parent, name, uint32(s.want.Mode))
	case s.want.Kind == tree.Absent:
		return s.remove(parent, name)
	}
	if err := unix.Unlinkat(parent, tempName, 0); err != nil && !errors.Is(err, unix.ENOENT) {
		return err
	}
	err := s.replace(ctx, src, parent, name)
	if err != nil {
		_ = unix.Unlinkat(parent, tempName, 0) // the next apply would too
	}
	return err
}

func (s step) unchanged(parent int, name string) error {
	now, err := lstatAt(parent, name)
	if err == nil && now != s.found {
		return errChanged
	}
	return err
}

func (s step) chmod(parent int, name string) error {
	if err := s.unchanged(parent, name); err != nil {
		return err
	}
	fd, err := unix.Openat(parent, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	return errors.Join(unix.Fchmod(fd, uint32(s.want.Mode)), unix.Close(fd))
}

func (s step) remove(parent int, name string) error {
	if err := s.unchanged(parent, name); err != nil {
		return err
	}
	if s.found.kind != tree.Dir {
		return unix.Unlinkat(parent, name, 0)
	}
	// A directory that still holds files of the user's stays.
	if err := unix.Unlinkat(parent, name, unix.AT_REMOVEDIR); !errors.Is(err, unix.ENOTEMPTY) && !errors.Is(err, unix.EEXIST) {
		return err
	}
	return nil
}

func (s step) replace(ctx context.Context, src tree.Source, parent int, name string) (err error) {
	if s.want.Kind == tree.Link {
		err = unix.Symlinkat(s.want.Target, parent, tempName)
	} else {
		err = s.writeTemp(ctx, src, parent)
	}
	if err == nil {
		err = s.unchanged(parent, name)
	}
	if err == nil && s.found.kind == tree.Dir {
		err = removeEmptyDirs(parent, name)
	}
	if err != nil {
		return err
	}
	return unix.Renameat(parent, tempName, parent, name)
}

func (s step) writeTemp(ctx context.Context, src tree.Source, parent int) (err error) {
	fd, err := unix.Openat(parent, tempName, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), s.path)
	defer func() { err = cmp.Or(err, file.Close()) }()
	var content io.Reader = tree.NewReader(ctx, src, s.want.Content)
	if s.data != nil {
		content = bytes.NewReader(s.data)
	}
	if _, err := io.Copy(file, content); err != nil {
		return err
	}
	// The kernel's own clock is too coarse to keep the files in order.
	now := unix.NsecToTimespec(time.Now().UnixNano())
	return cmp.Or(file.Chmod(s.want.Mode), unix.UtimesNanoAt(parent, tempName, []unix.Timespec{now, now}, unix.AT_SYMLINK_NOFOLLOW), file.Sync())
}

// removeEmptyDirs removes a directory that holds nothing but directories.
func removeEmptyDirs(parent int, name string) error {
	fd, err := unix.Openat(parent, name, dirFlags, 0)
	if err != nil {
		return err
	}
	dir := os.NewFile(uintptr(fd), name)
	defer dir.Close()
	children, err := dir.Readdirnames(-1)
	if err != nil {
		return err
	}
	for _, child := range children {
		if err := removeEmptyDirs(fd, child); err != nil {
			return err
		}
	}
	return unix.Unlinkat(parent, name, unix.AT_REMOVEDIR)
}
