package tree

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// handle is a file or directory that is open for reading.
type handle struct {
	fd       int
	stat     unix.Stat_t // from before any unlocking
	unlocked bool
}

// readFlags never block, should a FIFO have taken a file's place.
const readFlags = unix.O_RDONLY | unix.O_NONBLOCK | unix.O_NOCTTY | unix.O_CLOEXEC

// openAt opens name in parent, and returns errGone if it is of another kind.
func openAt(parent int, name string, kind Kind, follow, unlock bool) (*handle, error) {
	flags, needs := unix.O_NOFOLLOW, uint32(0o400)
	if follow {
		flags = 0
	}
	if kind == Dir {
		flags, needs = flags|unix.O_DIRECTORY, 0o500
	}
	fd, err := retry(func() (int, error) { return unix.Openat(parent, name, readFlags|flags, 0) })
	if unlock && errors.Is(err, unix.EACCES) {
		return openLocked(parent, name, kind, flags, needs)
	} else if err != nil {
		return nil, err
	}
	h := &handle{fd: fd}
	err = h.expect(kind)
	// A directory can be readable and yet not searchable.
	if mode := h.mode(); err == nil && unlock && kind == Dir && mode&needs != needs && unix.Geteuid() != 0 {
		err = unix.Fchmod(fd, mode|needs)
		h.unlocked = err == nil
	}
	if err != nil {
		return nil, errors.Join(err, h.close())
	}
	return h, nil
}

func (h *handle) expect(kind Kind) error {
	if err := unix.Fstat(h.fd, &h.stat); err != nil {
		return err
	}
	if kindOf(&h.stat) != kind {
		return errGone
	}
	return nil
}

func (h *handle) mode() uint32 { return uint32(h.stat.Mode) & 0o7777 } //nolint:unconvert // Mode is narrower on some systems

// close puts the mode back. It may be called twice, and on nil.
func (h *handle) close() (err error) {
	if h == nil || h.fd < 0 {
		return nil
	}
	if h.unlocked {
		if err = unix.Fchmod(h.fd, h.mode()); err != nil {
			err = fmt.Errorf("putting back the mode of a file: %w", err)
		}
	}
	_ = unix.Close(h.fd) // nothing was written
	h.fd = -1
	return err
}

func kindOf(stat *unix.Stat_t) Kind {
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		return File
	case unix.S_IFDIR:
		return Dir
	case unix.S_IFLNK:
		return Link
	}
	return Absent
}

// retry repeats a system call that a signal interrupted, as happens on network
// and FUSE file systems.
func retry(call func() (int, error)) (int, error) {
	for {
		if n, err := call(); !errors.Is(err, unix.EINTR) {
			return n, err
		}
	}
}
