package parcel

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/visit"
)

func tempName() string { return ".bailey-cp-" + rand.Text() }

// File is a file that is to be received.
type File struct {
	Size int64
	// Unsized takes all of the input, of which Size is then only an estimate.
	Unsized bool
	// Mode is for a new file, less the umask. One that is there keeps its own, unless Chmod is set.
	Mode  fs.FileMode
	Chmod bool
}

// ReceiveFile makes name hold the input, which must end after exactly f.Size bytes.
// It makes the parents that are missing. After an error, nothing has changed.
func ReceiveFile(root *os.Root, name string, f File, from io.Reader) error {
	old, err := lstat(root, name)
	if err != nil {
		return err
	}
	if old != nil {
		if err := NeedFile(name, kindOf(old)); err != nil {
			return err
		}
		if !f.Chmod {
			f.Mode = old.Mode().Perm()
		}
	}
	temp := path.Join(nearestDir(root, path.Dir(name)), tempName())
	file, christen, err := createUnseen(root, temp, f.Mode)
	if err != nil {
		return err
	}
	defer root.Remove(temp) //nolint:errcheck // it is there only after another error
	defer file.Close()
	if !f.Unsized {
		err = fill(file, from, f.Size)
	} else if err = needRoom(file, f.Size); err == nil {
		_, err = io.Copy(file, from)
	}
	if err != nil {
		return err
	}
	if err := atEnd(from, "the file"); err != nil {
		return err
	}
	if old != nil {
		if err := succeed(file, f.Mode); err != nil {
			return err
		}
	}
	if err := cmp.Or(christen(), file.Close()); err != nil {
		return err
	}
	return put(root, temp, name)
}

// createUnseen makes a file that, where the system can, gets its name only from christen.
// Until then no checkpoint holds it, and not even SIGKILL leaves it behind.
func createUnseen(root *os.Root, name string, mode fs.FileMode) (file *os.File, christen func() error, err error) {
	if file, christen = createNameless(root, name, mode); file != nil {
		return file, christen, nil
	}
	file, err = root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	return file, func() error { return nil }, err
}

// succeed readies a file to replace another, so that a crash cannot lose both.
func succeed(file *os.File, mode fs.FileMode) error { return cmp.Or(file.Chmod(mode), file.Sync()) }

func put(root *os.Root, from, to string) error {
	if err := root.MkdirAll(path.Dir(to), 0o755); err != nil {
		return err
	}
	return root.Rename(from, to)
}

// needRoom refuses a large file that cannot fit before it writes any, since a box whose disk fills is ended.
func needRoom(file *os.File, size int64) error {
	var disk unix.Statfs_t
	if size >= 1<<20 && unix.Fstatfs(int(file.Fd()), &disk) == nil && disk.Blocks > 0 {
		if free := disk.Bavail * uint64(disk.Bsize); uint64(size) > free {
			return problem.Refused(visit.DiskFull, "a file of %d bytes does not fit in the %d that are free", size, free).Fix(moreRoom)
		}
	}
	return nil
}

func fill(file *os.File, from io.Reader, size int64) error {
	if err := needRoom(file, size); err != nil {
		return err
	}
	n, err := io.CopyN(file, from, size)
	if errors.Is(err, io.EOF) {
		return broken("the file ended after %d of its %d bytes", n, size)
	}
	return err
}

// lstat returns nil for a name that is free.
func lstat(root *os.Root, name string) (fs.FileInfo, error) {
	info, err := root.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return info, err
}

func nearestDir(root *os.Root, dir string) string {
	for ; dir != "."; dir = path.Dir(dir) {
		if _, err := root.Lstat(dir); err == nil {
			break
		}
	}
	return dir
}

func kindOf(info fs.FileInfo) visit.Kind {
	switch info.Mode().Type() {
	case 0:
		return visit.Regular
	case fs.ModeDir:
		return visit.Directory
	case fs.ModeSymlink:
		return visit.Link
	default:
		return visit.Special
	}
}

// Describe is the entry for a file, but for a link's target.
func Describe(info fs.FileInfo) visit.Entry {
	e := visit.Entry{Name: info.Name(), Kind: kindOf(info), Mode: info.Mode().Perm()}
	if e.Kind == visit.Regular {
		e.Size = info.Size()
	}
	return e
}
