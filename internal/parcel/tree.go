package parcel

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/visit"
)

// Tree is a directory that is to be received.
type Tree struct {
	// Mode is for the directory itself, if it is new.
	Mode fs.FileMode
	// Mask holds the permissions that nothing new gets, beside the umask.
	Mask fs.FileMode
	// Screen, if set, may remove what it likes from the whole tree, which waits at this path under the root.
	Screen func(waiting string) error
}

// Received says what an archive held.
type Received struct {
	Totals
	// Special lists the FIFOs, sockets and devices, which are not made.
	Special []string
}

// ReceiveTree lays an archive over the directory name, which it makes if need be.
// Nothing changes until the archive is whole and all of it has a place; then each
// file is replaced atomically, and keeps its mode. No link below name is followed.
func ReceiveTree(root *os.Root, name string, t Tree, from io.Reader) (Received, error) {
	old, err := lstat(root, name)
	if err != nil {
		return Received{}, err
	}
	if old != nil {
		if err := NeedDirectory(name, kindOf(old)); err != nil {
			return Received{}, err
		}
	}
	temp := path.Join(nearestDir(root, name), tempName())
	if err := root.Mkdir(temp, 0o700); err != nil {
		return Received{}, err
	}
	defer root.RemoveAll(temp) //nolint:errcheck // the copy's own outcome matters more
	waiting := path.Join(temp, "tree")
	top, err := makeDir(root, waiting, t.Mode&^t.Mask)
	if err != nil {
		return Received{}, err
	}
	defer top.Close()
	u := unpacker{open: []*os.Root{top}, mask: t.Mask}
	if err = u.unpack(from); err == nil && t.Screen != nil {
		err = t.Screen(waiting)
	}
	if err == nil {
		err = merge(root, waiting, name, func(string, string, fs.FileInfo) error { return nil })
	}
	if err == nil {
		err = merge(root, waiting, name, func(from, to string, old fs.FileInfo) error { return replace(root, from, to, old) })
	}
	return Received{u.totals, u.special}, err
}

// merge calls move for each part of from that can be renamed into to. Where a file replaces a file, old is set.
func merge(root *os.Root, from, to string, move func(from, to string, old fs.FileInfo) error) error {
	old, err := lstat(root, to)
	if err != nil {
		return Explain(to, err)
	}
	if old == nil {
		return Explain(to, move(from, to, nil))
	}
	arrived, err := root.Lstat(from)
	switch {
	case err != nil:
		return err
	case arrived.IsDir() && !old.IsDir():
		return NeedDirectory(to, kindOf(old))
	case arrived.IsDir():
	case kindOf(old) == visit.Directory || kindOf(old) == visit.Special:
		return NeedFile(to, kindOf(old))
	case kindOf(old) == visit.Link || kindOf(arrived) == visit.Link:
		return Explain(to, move(from, to, nil))
	default:
		return Explain(to, move(from, to, old))
	}
	names, err := Names(root, from)
	for _, name := range names {
		if err := merge(root, path.Join(from, name), path.Join(to, name), move); err != nil {
			return err
		}
	}
	return err
}

func replace(root *os.Root, from, to string, old fs.FileInfo) error {
	if old != nil {
		file, err := root.OpenFile(from, os.O_RDONLY|unix.O_NONBLOCK, 0)
		if err != nil {
			return err
		}
		if err := cmp.Or(succeed(file, old.Mode().Perm()), file.Close()); err != nil {
			return err
		}
	}
	return put(root, from, to)
}

// Names lists a directory, in byte order.
func Names(root *os.Root, dir string) (names []string, err error) {
	file, err := root.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if names, err = file.Readdirnames(visit.MaxEntries + 1); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if len(names) > visit.MaxEntries {
		return nil, problem.Invalid(visit.TooLarge, "a directory has over %d entries", visit.MaxEntries).Fix("use a command in the box, such as find or tar")
	}
	slices.Sort(names)
	return names, nil
}
