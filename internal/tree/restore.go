package tree

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Owner is a user and a group of the host.
type Owner struct{ UID, GID int }

// RestoreOptions adjusts a restore.
type RestoreOptions struct {
	// Owner, if set, is given the directory and everything in it.
	Owner *Owner
	// MaxBytes is a quota, as in [Summary.Within], checked before any write.
	MaxBytes int64
}

// Restore writes the tree id into dir, which must exist and be empty. It
// writes nowhere else, and does not sync. After an error dir holds part of the
// tree, and the caller removes it.
func Restore(ctx context.Context, src Source, id digest.Digest, dir string, opts RestoreOptions) error {
	w, err := openWalk(ctx, src, id)
	if err != nil {
		return err
	}
	if err := w.declared.Within(opts.MaxBytes); err != nil {
		return err
	}
	top, err := os.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return fmt.Errorf("restoring a workspace: %w", err)
	}
	defer top.Close()
	if names, err := top.Readdirnames(1); len(names) > 0 {
		return problem.Refused("directory_not_empty", "cannot restore into %s: it is not empty", show(dir)).Fix("Name an empty directory.")
	} else if !errors.Is(err, io.EOF) {
		return fmt.Errorf("restoring a workspace: %w", err)
	}
	r := restorer{walk: w, owner: opts.Owner}
	if err := r.dir(ctx, int(top.Fd()), w.top, "", 1); err != nil {
		return err
	}
	if w.seen != w.declared {
		return invalid("it holds less than it declares")
	}
	if opts.Owner != nil {
		return top.Chown(opts.Owner.UID, opts.Owner.GID)
	}
	return nil
}

type restorer struct {
	walk  *walk
	owner *Owner
}

func (r restorer) dir(ctx context.Context, fd int, listing Content, path string, depth int) error {
	return r.walk.enter(ctx, listing, path, depth).each(func(path string, e Entry) error {
		err := r.entry(ctx, fd, e, path, depth)
		errno, local := err.(unix.Errno) //nolint:errorlint // a wrapped one already names its path
		switch {
		case !local:
			return err
		case errno == unix.ENOSPC || errno == unix.EDQUOT:
			return problem.Refused(ReasonDiskLimit, "no room for %s: %v", show(path), errno).
				Fix("Raise --disk, free space on the host, or leave large files out with .baileyignore.")
		}
		return fmt.Errorf("restoring %s: %w", show(path), errno)
	})
}

// entry makes a new name, and never opens one that it did not make.
func (r restorer) entry(ctx context.Context, parent int, e Entry, path string, depth int) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	var err error
	if e.Kind == Link {
		err = unix.Symlinkat(e.Target, parent, e.Name)
	} else {
		err = r.fill(ctx, parent, e, path, depth)
	}
	if err != nil {
		return err
	}
	when := unix.NsecToTimespec(e.ModTime)
	if err := unix.UtimesNanoAt(parent, e.Name, []unix.Timespec{when, when}, unix.AT_SYMLINK_NOFOLLOW); err != nil || r.owner == nil {
		return err
	}
	return unix.Fchownat(parent, e.Name, r.owner.UID, r.owner.GID, unix.AT_SYMLINK_NOFOLLOW)
}

func (r restorer) fill(ctx context.Context, parent int, e Entry, path string, depth int) (err error) {
	flags := unix.O_WRONLY | unix.O_CREAT | unix.O_EXCL
	if e.Kind == Dir {
		flags = unix.O_RDONLY | unix.O_DIRECTORY
		if err := unix.Mkdirat(parent, e.Name, 0o700); err != nil {
			return err
		}
	}
	fd, err := retry(func() (int, error) { return unix.Openat(parent, e.Name, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0o600) })
	if err != nil {
		return err
	}
	defer func() {
		if closeErr := unix.Close(fd); err == nil {
			err = closeErr
		}
	}()
	if e.Kind == Dir {
		err = r.dir(ctx, fd, e.Content, path, depth+1)
	} else {
		err = writeContent(fd, NewReader(ctx, r.walk.src, e.Content))
	}
	if err != nil {
		return err
	}
	// Last, because a directory's own mode may forbid filling it.
	return unix.Fchmod(fd, uint32(e.Mode))
}

// writeContent leaves a hole for each whole blob of zeros, so that a sparse
// file stays sparse.
func writeContent(fd int, in *Reader) error {
	for offset := int64(0); offset < in.content.Size; {
		data, err := in.nextBlob()
		if err != nil {
			return err
		}
		if len(data) == MaxBlobSize && !slices.ContainsFunc(data, func(b byte) bool { return b != 0 }) {
			offset += MaxBlobSize
			if err := unix.Ftruncate(fd, offset); err != nil {
				return err
			}
			continue
		}
		for len(data) > 0 {
			n, err := retry(func() (int, error) { return unix.Pwrite(fd, data, offset) })
			if err != nil {
				return err
			}
			data, offset = data[n:], offset+int64(n)
		}
	}
	return nil
}
