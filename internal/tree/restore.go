package tree

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"time"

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
	// Stamps, if set, learns the files. Nothing else may write to them until Restore has returned.
	Stamps *Stamps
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
	if opts.Stamps != nil {
		opts.Stamps.begin()
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	r := restorer{walk: w, opts: opts, busy: make(chan struct{}, helpers), fail: fail}
	if err := r.dir(ctx, int(top.Fd()), w.top, "", 1); err != nil {
		return err
	}
	if w.seen != w.declared {
		return invalid("it holds less than it declares")
	}
	if opts.Stamps != nil {
		awaitTick(w.declared)
		opts.Stamps.commit(fileClock())
	}
	if opts.Owner != nil {
		return top.Chown(opts.Owner.UID, opts.Owner.GID)
	}
	return nil
}

// awaitTick lets the files that were written last settle. That takes a few
// milliseconds, and so is worth it only if reading them again could take longer.
func awaitTick(restored Summary) {
	if restored.Bytes < 16*MaxBlobSize {
		return
	}
	// A ctime may be finer than the clock, and up to a tick ahead of it.
	for end, tries := time.Now().UnixNano(), 0; fileClock() <= end && tries < 20; tries++ {
		time.Sleep(time.Millisecond)
	}
}

// helpers is how many more goroutines a restore uses, so that some write while others wait for blobs.
const helpers = 3

type restorer struct {
	walk *walk
	opts RestoreOptions
	busy chan struct{} // holds a token for each helper at work
	fail context.CancelCauseFunc
}

// dir returns once all that is below it is written or has failed. The first failure is the cause of ctx.
func (r restorer) dir(ctx context.Context, fd int, listing Content, path string, depth int) error {
	var helping sync.WaitGroup
	r.check(r.walk.enter(ctx, listing, path, depth).each(func(path string, e Entry) error {
		if (e.Kind == Dir || e.Size >= MaxBlobSize) && r.hire() {
			helping.Go(func() {
				r.check(explainWrite(path, r.entry(ctx, fd, e, path, depth)))
				<-r.busy
			})
			return nil
		}
		return explainWrite(path, r.entry(ctx, fd, e, path, depth))
	}))
	helping.Wait()
	return context.Cause(ctx)
}

func (r restorer) hire() bool {
	select {
	case r.busy <- struct{}{}:
		return true
	default:
		return false
	}
}

func (r restorer) check(err error) {
	if err != nil {
		r.fail(err)
	}
}

func explainWrite(path string, err error) error {
	errno, local := err.(unix.Errno) //nolint:errorlint // a wrapped one already names its path
	switch {
	case !local:
		return err
	case errno == unix.ENOSPC || errno == unix.EDQUOT:
		return problem.Refused(ReasonDiskLimit, "no room for %s: %v", show(path), errno).
			Fix("Raise --disk, free space on the host, or leave large files out with .baileyignore.")
	}
	return fmt.Errorf("restoring %s: %w", show(path), errno)
}

// entry makes a new name, and never opens one that it did not make.
func (r restorer) entry(ctx context.Context, parent int, e Entry, path string, depth int) (err error) {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	if e.Kind == Link {
		if err = unix.Symlinkat(e.Target, parent, e.Name); err == nil && r.opts.Owner != nil {
			err = unix.Fchownat(parent, e.Name, r.opts.Owner.UID, r.opts.Owner.GID, unix.AT_SYMLINK_NOFOLLOW)
		}
		if err != nil {
			return err
		}
		return setTime(parent, e)
	}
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
	if e.Kind == File {
		return r.file(ctx, parent, fd, e, path)
	}
	if err := r.dir(ctx, fd, e.Content, path, depth+1); err != nil {
		return err
	}
	// Last, because a directory's own mode may forbid filling it.
	return r.describe(parent, fd, e)
}

func (r restorer) file(ctx context.Context, parent, fd int, e Entry, path string) error {
	in := NewReader(ctx, r.walk.src, e.Content)
	if err := writeContent(fd, in); err != nil {
		return err
	}
	if err := r.describe(parent, fd, e); err != nil || r.opts.Stamps == nil || e.Size == 0 {
		return err
	}
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return err
	}
	index := in.index
	if e.Size <= MaxBlobSize {
		index = e.Ref[:]
	}
	r.opts.Stamps.note(fd, version{path: path, stat: &stat}, index)
	return nil
}

// describe gives an open file or directory its mode, time and owner.
func (r restorer) describe(parent, fd int, e Entry) error {
	if err := unix.Fchmod(fd, uint32(e.Mode)); err != nil {
		return err
	}
	if err := setTime(parent, e); err != nil || r.opts.Owner == nil {
		return err
	}
	return unix.Fchown(fd, r.opts.Owner.UID, r.opts.Owner.GID)
}

func setTime(parent int, e Entry) error {
	when := unix.NsecToTimespec(e.ModTime)
	return unix.UtimesNanoAt(parent, e.Name, []unix.Timespec{when, when}, unix.AT_SYMLINK_NOFOLLOW)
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
