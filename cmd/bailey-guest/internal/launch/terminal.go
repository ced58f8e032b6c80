package launch

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

// TerminalFD holds the terminal of a program with a lookout, for a kernel that has no /dev/tty.
const TerminalFD = 254

// takeTerminal makes stdin the controlling terminal of the launcher's session.
func takeTerminal(lookout int) error {
	if err := unix.IoctlSetInt(0, unix.TIOCSCTTY, 0); err != nil {
		return fmt.Errorf("taking the terminal: %w", err)
	}
	if lookout == 0 {
		return nil
	}
	postLookout(uintptr(lookout))
	return unix.Dup3(0, TerminalFD, 0)
}

// postLookout leaves a process in the session, since only there may one ask
// which group is in the foreground. It answers each message on socket with
// that number, and ends when the socket does. It is no child of the program.
func postLookout(socket uintptr) {
	s := &script{}
	group := new(int32)
	s.add(unix.SYS_CLOSE, orderFD)
	s.add(unix.SYS_SETPGID)
	s.add(unix.SYS_CLONE, uintptr(unix.SIGCHLD))
	s.again = len(s.calls)
	s.add(unix.SYS_READ, socket, address(s, group), 1)
	s.add(unix.SYS_IOCTL, 0, unix.TIOCGPGRP, address(s, group))
	s.add(unix.SYS_WRITE, socket, address(s, group), unsafe.Sizeof(*group))
	// A box at its process limit does without.
	if pid, err := s.fork(nil); err == nil {
		for _, err = unix.Wait4(pid, nil, 0, nil); err == unix.EINTR; { //nolint:errorlint // It is a bare errno.
			_, err = unix.Wait4(pid, nil, 0, nil)
		}
	}
}
