package image

import (
	"archive/tar"
	"bufio"
	"context"
	"encoding/gob"
	"errors"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// indexed is one line of an entry's index, which lists parents before their children.
type indexed struct {
	Path string
	File attributes
}

// write makes the root and its index in dir.
func (t *tree) write(ctx context.Context, dir string) error {
	file, err := os.Create(filepath.Join(dir, indexName))
	if err != nil {
		return err
	}
	buffered := bufio.NewWriter(file)
	w := writer{store: t.dir, root: filepath.Join(dir, rootName), index: gob.NewEncoder(buffered), asRoot: os.Geteuid() == 0}
	return errors.Join(w.place(ctx, ".", t.root), buffered.Flush(), file.Close())
}

type writer struct {
	store, root string
	index       *gob.Encoder
	asRoot      bool
}

// place goes only into directories that it has just made, so it follows no link.
func (w writer) place(ctx context.Context, name string, n *node) (err error) {
	at := filepath.Join(w.root, name)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case n.Type == dropped:
		return nil
	case len(name) > maxPath || len(path.Base(name)) > maxName:
		return tooLarge("a path has over %d bytes, or a name over %d: %.200q", maxPath, maxName, name)
	case n.Type == tar.TypeDir:
		err = os.Mkdir(at, 0o700)
	case n.Type == tar.TypeSymlink:
		err = os.Symlink(n.Target, at)
	case n.placed != "":
		link := indexed{name, attributes{Type: tar.TypeLink, Target: n.placed}}
		return errors.Join(os.Link(filepath.Join(w.root, n.placed), at), w.index.Encode(link))
	default:
		n.placed, err = name, os.Rename(filepath.Join(w.store, n.stored), at)
	}
	if err := errors.Join(err, w.index.Encode(indexed{name, n.attributes})); err != nil {
		return err
	}
	for _, child := range slices.Sorted(maps.Keys(n.children)) {
		if err := w.place(ctx, path.Join(name, child), n.children[child]); err != nil {
			return err
		}
	}
	return w.dress(at, n.attributes)
}

// dress gives a file as much of its attributes as is safe on the host: never
// setuid or setgid, and always enough for the cache's owner to read and remove it.
func (w writer) dress(at string, a attributes) error {
	if w.asRoot {
		// Root in a container may lack the id or the capability, and then is like any other user.
		if err := os.Lchown(at, a.UID, a.GID); err != nil && !errors.Is(err, syscall.EINVAL) && !errors.Is(err, syscall.EPERM) {
			return err
		}
	}
	mode := uint32(a.Mode)&0o1777 | 0o400
	if a.Type == tar.TypeDir {
		mode |= 0o700
	}
	if a.Type != tar.TypeSymlink {
		if err := unix.Chmod(at, mode); err != nil {
			return os.NewSyscallError("chmod", err)
		}
	}
	modified := unix.Timespec{Sec: a.Modified}
	return os.NewSyscallError("utimensat", unix.UtimesNanoAt(unix.AT_FDCWD, at, []unix.Timespec{modified, modified}, unix.AT_SYMLINK_NOFOLLOW))
}
