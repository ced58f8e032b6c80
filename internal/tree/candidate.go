package tree

import (
	"errors"
	"io"
	"io/fs"
	"math"

	"golang.org/x/sys/unix"
)

// errGone means that a name vanished, or changed its kind, after it was listed.
var errGone = errors.New("changed during the scan")

// Candidate is an entry that a scan has come to. It is valid only during the
// call to the filter.
type Candidate struct {
	Path string // slash-separated, from the top of the scan
	Kind Kind
	Size int64 // of a file

	scanner *scanner
	parent  int
	name    string
	stat    unix.Stat_t
	opened  *handle
	// recalled is the content of a file that need not be read, and memorable says that one which is read may be noted.
	recalled  Content
	memorable bool
}

// Inode identifies a file whatever path leads to it.
type Inode struct{ Device, Number uint64 }

// InodeOf identifies the file at path, following links.
func InodeOf(path string) (Inode, error) {
	var stat unix.Stat_t
	err := unix.Stat(path, &stat)
	return inodeOf(&stat), err
}

func inodeOf(stat *unix.Stat_t) Inode {
	return Inode{uint64(stat.Dev), stat.Ino} //nolint:unconvert // Dev is narrower on some systems
}

// Inode identifies the candidate.
func (c *Candidate) Inode() Inode { return inodeOf(&c.stat) }

// Peek returns up to limit bytes from the start of a file, from the same
// descriptor that the scan then reads. A filter returns Peek's error as it is.
func (c *Candidate) Peek(limit int64) ([]byte, error) {
	if err := c.open(); err != nil {
		return nil, err
	}
	head := make([]byte, min(limit, c.stat.Size))
	n, err := c.ReadAt(head, 0)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return head[:n], err
}

// ReadAt implements io.ReaderAt for a file.
func (c *Candidate) ReadAt(p []byte, offset int64) (done int, err error) {
	if err := c.open(); err != nil {
		return 0, err
	}
	for done < len(p) {
		n, err := retry(func() (int, error) { return unix.Pread(c.opened.fd, p[done:], offset+int64(done)) })
		if err != nil {
			return done, c.scanner.unreadable(c.Path, err)
		}
		if n == 0 {
			return done, io.EOF
		}
		done += n
	}
	return done, nil
}

func (c *Candidate) lstat() error {
	_, err := retry(func() (int, error) { return 0, unix.Fstatat(c.parent, c.name, &c.stat, unix.AT_SYMLINK_NOFOLLOW) })
	if err != nil {
		return c.explain(err)
	}
	if c.Kind = kindOf(&c.stat); c.Kind == File {
		c.Size = c.stat.Size
	}
	return nil
}

func (c *Candidate) open() (err error) {
	if c.opened != nil {
		return nil
	}
	if c.opened, err = openAt(c.parent, c.name, c.Kind, false, c.scanner.opts.Unlock); err != nil {
		return c.explain(err)
	}
	c.stat = c.opened.stat
	c.memorable = c.steady()
	return nil
}

// Describe returns the candidate's entry, without a ref. A filter returns its error as it is.
func (c *Candidate) Describe() (Entry, error) {
	e := Entry{Name: c.name, Kind: c.Kind}
	if c.Kind == Link {
		var target [MaxPath + 1]byte
		n, err := retry(func() (int, error) { return unix.Readlinkat(c.parent, c.name, target[:]) })
		if errors.Is(err, unix.EINVAL) {
			return Entry{}, errGone
		} else if err != nil {
			return Entry{}, c.explain(err)
		}
		e.Target, e.Mode, e.ModTime = string(target[:n]), fs.ModePerm, nanoseconds(c.stat.Mtim)
		return e, nil
	}
	if c.Kind == Dir || !c.scanner.measure && !c.isRecalled() {
		if err := c.open(); err != nil {
			return Entry{}, err
		}
	}
	e.Mode, e.ModTime = fs.FileMode(c.stat.Mode).Perm(), nanoseconds(c.stat.Mtim)
	if c.Kind == File {
		e.Size = c.stat.Size
	}
	return e, nil
}

func (c *Candidate) explain(err error) error {
	for _, gone := range []error{errGone, unix.ENOENT, unix.ELOOP, unix.ENOTDIR, unix.ENXIO} {
		if errors.Is(err, gone) {
			return errGone
		}
	}
	return c.scanner.unreadable(c.Path, err)
}

// nanoseconds clamps t to the years 1678 to 2262, which the format can hold.
func nanoseconds(t unix.Timespec) int64 {
	const limit = math.MaxInt64/1_000_000_000 - 1
	seconds, fraction := t.Unix()
	return min(max(seconds, -limit), limit)*1e9 + fraction
}
