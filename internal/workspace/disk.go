package workspace

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// disk is the view of the user's directory. It walks each path by descriptor,
// one segment at a time, because os.Root follows links that stay inside it,
// and such a link could lead into .git.
type disk struct {
	root *os.File
	// first holds each path as it was first seen. A plan rests on that, and a
	// step is carried out only if it is still true.
	first map[string]status
}

// status is what lstat says about a path. The zero value is an absent path,
// which includes one below a link or a file.
type status struct {
	kind    tree.Kind
	mode    fs.FileMode
	size    int64
	modTime int64
	inode   uint64
}

// special is the kind of a device, socket or FIFO.
const special tree.Kind = '?'

const dirFlags = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC

func openDisk(dir string) (*disk, error) {
	root, err := os.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY, 0)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, problem.Missing(ReasonNoDirectory, "the directory %s does not exist", show(dir)).Fix("Check the path.")
	case errors.Is(err, unix.ENOTDIR):
		return nil, problem.Invalid(ReasonNoDirectory, "%s is not a directory", show(dir)).Fix("Name the directory that holds the files.")
	case err != nil:
		return nil, unreadable(dir, errors.Unwrap(err))
	}
	return &disk{root: root, first: map[string]status{}}, nil
}

func unreadable(path string, err error) error {
	return problem.Refused(tree.ReasonUnreadable, "cannot read %s: %v", show(path), err).Fix("Check its owner and mode.")
}

func isAbsent(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP)
}

// at calls use with the open parent of a path and its last segment. With
// create, it makes the parents that are missing.
func (d *disk) at(file string, create bool, use func(parent int, name string) error) error {
	dirs, name := path.Split(file)
	parent := int(d.root.Fd())
	for dir := range strings.FieldsFuncSeq(dirs, func(r rune) bool { return r == '/' }) {
		next, err := unix.Openat(parent, dir, dirFlags, 0)
		if create && errors.Is(err, unix.ENOENT) {
			if err = unix.Mkdirat(parent, dir, 0o755); err == nil {
				next, err = unix.Openat(parent, dir, dirFlags, 0)
			}
		}
		if err != nil {
			return err
		}
		defer unix.Close(next)
		parent = next
	}
	if name == "" {
		name = "."
	}
	return use(parent, name)
}

func lstatAt(parent int, name string) (status, error) {
	var stat unix.Stat_t
	if err := unix.Fstatat(parent, name, &stat, unix.AT_SYMLINK_NOFOLLOW); isAbsent(err) {
		return status{}, nil
	} else if err != nil {
		return status{}, err
	}
	s := status{kind: special, mode: fs.FileMode(stat.Mode).Perm(), size: stat.Size, modTime: stat.Mtim.Nano(), inode: stat.Ino}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		s.kind = tree.File
	case unix.S_IFLNK:
		s.kind = tree.Link
	case unix.S_IFDIR:
		s.kind, s.size, s.modTime = tree.Dir, 0, 0 // these change with what is inside
	}
	return s, nil
}

func (d *disk) stat(path string) (status, error) {
	s, seen := d.first[path]
	if seen {
		return s, nil
	}
	err := d.at(path, false, func(parent int, name string) (err error) {
		s, err = lstatAt(parent, name)
		return err
	})
	if err != nil && !isAbsent(err) {
		return status{}, unreadable(path, err)
	}
	d.first[path] = s
	return s, nil
}

func (d *disk) open(path string) (file *os.File, err error) {
	err = d.at(path, false, func(parent int, name string) error {
		fd, err := unix.Openat(parent, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
		if err == nil {
			file = os.NewFile(uintptr(fd), path)
		}
		return err
	})
	if err != nil {
		return nil, unreadable(path, err)
	}
	return file, nil
}

func (d *disk) list(_ context.Context, dir string) ([]tree.Entry, error) {
	if s, err := d.stat(dir); err != nil || s.kind != tree.Dir {
		return nil, err
	}
	file, err := d.open(dir)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	names, err := file.Readdirnames(-1)
	if err != nil {
		return nil, unreadable(dir, err)
	}
	entries := make([]tree.Entry, 0, len(names))
	for _, name := range names {
		if s, err := lstatAt(int(file.Fd()), name); err != nil {
			return nil, unreadable(join(dir, name), err)
		} else if s.kind != tree.Absent {
			entries = append(entries, tree.Entry{Name: name, Kind: s.kind})
		}
	}
	return entries, nil
}

func (d *disk) read(_ context.Context, path string, limit int64) ([]byte, error) {
	s, err := d.stat(path)
	if err != nil || s.kind == tree.Absent {
		return nil, err
	}
	if s.kind != tree.File || s.size > limit {
		return nil, errNotPlain
	}
	file, err := d.open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit))
}

// entry describes a path as a tree would. It hashes a file only if one of the
// versions that it will be compared with has the same size.
func (d *disk) entry(ctx context.Context, path string, versions []tree.Entry) (tree.Entry, error) {
	s, err := d.stat(path)
	e := tree.Entry{Kind: s.kind, Mode: s.mode}
	if s.kind == tree.Link {
		err = d.at(path, false, func(parent int, name string) error {
			var target [tree.MaxPath]byte
			n, err := unix.Readlinkat(parent, name, target[:])
			e.Target = string(target[:max(n, 0)])
			return err
		})
	}
	if s.kind != tree.File {
		return e, err
	}
	e.Size = s.size
	for _, version := range versions {
		if version.Kind == tree.File && version.Size == s.size {
			file, err := d.open(path)
			if err != nil {
				return e, err
			}
			e.Content, err = tree.Identify(ctx, file)
			return e, errors.Join(err, file.Close())
		}
	}
	return e, nil
}

// writable reports whether the user may add and remove names in a directory.
func (d *disk) writable(dir string) bool {
	return d.at(dir, false, func(parent int, name string) error {
		return unix.Faccessat(parent, name, unix.W_OK|unix.X_OK, 0)
	}) == nil
}
