package scratch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// ErrChanged means that a directory moved while it was being walked.
var ErrChanged = errors.New("a directory moved during the walk")

// walker visits a tree that a box made. It follows no link, and holds one
// descriptor and no path however deep the tree is.
type walker struct {
	// unlock opens directories that their owner may not use, and then puts
	// their modes back. Nothing else may be changing the tree.
	unlock bool
	// visit is called for each entry, a directory after what is in it.
	visit func(dir int, name string, stat *unix.Stat_t) error

	dir   *os.File
	trail []level
}

// level is a directory on the way to where the walker is.
type level struct {
	name     string
	stat     unix.Stat_t
	unlocked bool
	subdirs  []string
}

func (w *walker) walk(ctx context.Context, root string) (err error) {
	if w.dir, err = os.Open(root); err != nil {
		return err
	}
	defer func() { w.dir.Close() }()
	w.trail = make([]level, 1)
	if err := unix.Fstat(w.fd(), &w.trail[0].stat); err != nil {
		return err
	}
	err = w.list(ctx)
	for {
		here := &w.trail[len(w.trail)-1]
		switch last := len(here.subdirs) - 1; {
		case last >= 0 && err == nil:
			name := here.subdirs[last]
			here.subdirs = here.subdirs[:last]
			err = w.descend(ctx, name)
		case len(w.trail) == 1:
			return err
		default:
			// After an error too, so that every mode is put back.
			if stuck := w.ascend(err == nil); stuck != nil {
				return errors.Join(err, stuck)
			}
		}
	}
}

func (w *walker) fd() int { return int(w.dir.Fd()) }

// list visits what is in the present directory, and notes the directories for later.
func (w *walker) list(ctx context.Context) error {
	here := &w.trail[len(w.trail)-1]
	for ctx.Err() == nil {
		names, err := w.dir.Readdirnames(1024)
		if errors.Is(err, io.EOF) || errors.Is(err, unix.ENOENT) {
			return nil
		}
		if err != nil {
			return err
		}
		for _, name := range names {
			var stat unix.Stat_t
			switch err = unix.Fstatat(w.fd(), name, &stat, unix.AT_SYMLINK_NOFOLLOW); {
			case err != nil:
			case stat.Mode&unix.S_IFMT == unix.S_IFDIR:
				here.subdirs = append(here.subdirs, name)
			default:
				err = w.visit(w.fd(), name, &stat)
			}
			if err != nil && !errors.Is(err, unix.ENOENT) {
				return fmt.Errorf("%q: %w", name, err)
			}
		}
	}
	return ctx.Err()
}

func (w *walker) descend(ctx context.Context, name string) error {
	place, err := unix.Openat(w.fd(), name, unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) {
		return ErrChanged
	}
	if err != nil {
		return fmt.Errorf("%q: %w", name, err)
	}
	defer unix.Close(place)
	next := level{name: name}
	if err := unix.Fstat(place, &next.stat); err != nil {
		return err
	}
	if next.unlocked = w.unlock && next.stat.Mode&0o700 != 0o700; next.unlocked {
		if err := unix.Chmod("/proc/self/fd/"+strconv.Itoa(place), next.stat.Mode|0o700); err != nil {
			return fmt.Errorf("%q: %w", name, err)
		}
	}
	if err := w.move(place, "."); err != nil {
		return fmt.Errorf("%q: %w", name, err)
	}
	w.trail = append(w.trail, next)
	return w.list(ctx)
}

func (w *walker) ascend(visit bool) error {
	left := w.trail[len(w.trail)-1]
	w.trail = w.trail[:len(w.trail)-1]
	child, err := unix.FcntlInt(w.dir.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(child)
	if err := w.move(child, ".."); err != nil {
		return errors.Join(ErrChanged, err)
	}
	if left.unlocked {
		if err := unix.Fchmod(child, left.stat.Mode); err != nil {
			return err
		}
	}
	var parent unix.Stat_t
	if err := unix.Fstat(w.fd(), &parent); err != nil {
		return err
	}
	if expected := w.trail[len(w.trail)-1].stat; parent.Dev != expected.Dev || parent.Ino != expected.Ino {
		return ErrChanged
	}
	if !visit {
		return nil
	}
	return w.visit(w.fd(), left.name, &left.stat)
}

func (w *walker) move(from int, name string) error {
	fd, err := unix.Openat(from, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err == nil {
		w.dir.Close()
		w.dir = os.NewFile(uintptr(fd), "a directory of the box")
	}
	return err
}
