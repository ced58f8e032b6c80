package tree

import (
	"errors"
	"strconv"

	"golang.org/x/sys/unix"
)

// openLocked opens something that its owner may not read. It changes the mode
// through a descriptor, as the name could turn into a link at any moment.
func openLocked(parent int, name string, kind Kind, flags int, needs uint32) (*handle, error) {
	pin, err := unix.Openat(parent, name, unix.O_PATH|unix.O_CLOEXEC|flags, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(pin)
	h := &handle{fd: pin, unlocked: true}
	if err := h.expect(kind); err != nil {
		return nil, err
	}
	pinned := "/proc/self/fd/" + strconv.Itoa(pin)
	if unix.Chmod(pinned, h.mode()|needs) != nil {
		return nil, unix.EACCES
	}
	if h.fd, err = unix.Open(pinned, readFlags, 0); err != nil {
		return nil, errors.Join(err, unix.Chmod(pinned, h.mode()))
	}
	return h, nil
}
