// Package pty gives a job a terminal. Both of its ends are in the box: only bytes and sizes cross to the host.
package pty

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/cmd/bailey-guest/internal/launch"
	"github.com/bailey-runtime/bailey/internal/proctree"
	"github.com/bailey-runtime/bailey/schemas/visit"
)

// Kind is where terminals come from.
type Kind uint8

// The kinds.
const (
	// Shared terminals are the host's, for a box with no walls.
	Shared Kind = iota
	// Private ones are from the box's own devpts.
	Private
	// Emulated ones are a sandbox's, which carry bytes and do little else. See keyboard.
	Emulated
)

// Terminal is the guest's side of one. To write to it is to type.
type Terminal struct {
	// Master gives the output.
	Master *os.File
	// slave does not block, unlike the job's own.
	slave *os.File
	// keys is nil unless the terminal is Emulated.
	keys     *keyboard
	session  atomic.Int64
	released chan struct{}
	release  sync.Once
}

// Open also returns the job's side, which the caller closes.
func Open(kind Kind, size visit.Window) (_ *Terminal, stdio launch.Stdio, err error) {
	t := &Terminal{released: make(chan struct{})}
	if err = t.open(kind, &stdio); err != nil {
		t.Master.Close()
		t.Release()
		return nil, stdio, fmt.Errorf("opening a terminal: %w", err)
	}
	t.setSize(size)
	return t, stdio, nil
}

func (t *Terminal) open(kind Kind, stdio *launch.Stdio) (err error) {
	// A program may be able to replace the link in /dev, but nothing in a devpts.
	path := "/dev/pts/ptmx"
	if kind == Shared {
		path = "/dev/ptmx"
	}
	const flags = os.O_RDWR | unix.O_NOCTTY
	if t.Master, err = os.OpenFile(path, flags|unix.O_NONBLOCK, 0); err != nil {
		return err
	}
	if err := control(t.Master, func(fd int) error {
		number, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
		path = fmt.Sprintf("/dev/pts/%d", number)
		return errors.Join(err, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	}); err != nil {
		return err
	}
	if t.slave, err = os.OpenFile(path, flags|unix.O_NONBLOCK, 0); err != nil {
		return err
	}
	theirs, err := os.OpenFile(path, flags, 0)
	if err != nil {
		return err
	}
	stdio.Files = [3]*os.File{theirs, theirs, theirs}
	if kind == Emulated {
		if t.keys, stdio.Lookout, err = newKeyboard(t); err != nil {
			return err
		}
	}
	modes := t.modes()
	modes.Iflag |= unix.IUTF8
	return t.setModes(modes)
}

// Serve names the session whose terminal this is.
func (t *Terminal) Serve(session int) { t.session.Store(int64(session)) }

func control(file *os.File, use func(fd int) error) error {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	var failure error
	err = raw.Control(func(fd uintptr) { failure = use(int(fd)) })
	return errors.Join(err, failure)
}

// modes are all off once the terminal is released.
func (t *Terminal) modes() (modes unix.Termios) {
	_ = control(t.slave, func(fd int) error {
		got, err := unix.IoctlGetTermios(fd, unix.TCGETS)
		if err == nil {
			modes = *got
		}
		return err
	})
	return modes
}

func (t *Terminal) setModes(modes unix.Termios) error {
	return control(t.slave, func(fd int) error { return unix.IoctlSetTermios(fd, unix.TCSETS, &modes) })
}

func (t *Terminal) setSize(size visit.Window) {
	_ = control(t.Master, func(fd int) error { // It fails only for a terminal that is gone.
		return unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: size.Rows, Col: size.Cols})
	})
}

// Resize also has SIGWINCH sent to the foreground.
func (t *Terminal) Resize(size visit.Window) {
	if t.setSize(size); t.keys != nil {
		t.keys.signal(unix.SIGWINCH)
	}
}

func (t *Terminal) Write(p []byte) (int, error) {
	if t.keys != nil {
		return len(p), t.keys.press(p)
	}
	return t.Master.Write(p)
}

// unread reports whether input waits for the job.
func (t *Terminal) unread() bool {
	poll := []unix.PollFd{{Events: unix.POLLIN}}
	return control(t.slave, func(fd int) error {
		poll[0].Fd = int32(fd)
		_, err := unix.Poll(poll, 0)
		return err
	}) != nil || poll[0].Revents != 0
}

// pause reports whether the terminal is still in use after so long.
func (t *Terminal) pause(length time.Duration) bool {
	select {
	case <-t.released:
		return false
	case <-time.After(length):
		return true
	}
}

// Close ends the input, and returns after Release. A terminal's end of input is
// a key, which one read uses up and a change of modes can lose. So it is pressed
// again whenever all has been read.
func (t *Terminal) Close() error {
	for wait, pressed := time.Millisecond, false; t.pause(wait); wait = min(2*wait, 500*time.Millisecond) {
		modes := t.modes()
		keys := []byte{modes.Cc[unix.VEOF]}
		if keys[0] == 0 || t.unread() {
			continue
		}
		// A change of modes turns an unread end into a NUL, and a line editor heeds the key only on an empty line.
		if erase := modes.Cc[unix.VKILL]; pressed && erase != 0 && modes.Lflag&unix.ICANON == 0 {
			keys = []byte{erase, keys[0]}
		}
		if _, err := t.Write(keys); err != nil {
			return err
		}
		pressed = true
	}
	return nil
}

// Release ends all typing.
func (t *Terminal) Release() {
	t.release.Do(func() {
		close(t.released)
		_ = t.Master.SetWriteDeadline(time.Unix(1, 0)) // A closed terminal takes no typing either.
		t.slave.Close()
		if t.keys != nil {
			t.keys.lookout.Close()
		}
	})
}

// Discard drops output until no process has the terminal, and then closes it.
func (t *Terminal) Discard() {
	defer t.Master.Close()
	if t.keys == nil {
		_, _ = io.Copy(io.Discard, t.Master) // It ends with an error, when the last has closed it.
		return
	}
	// An Emulated one never says so.
	for wait := 10 * time.Millisecond; ; wait = min(2*wait, 5*time.Second) {
		stop := time.AfterFunc(wait, func() { _ = t.Master.SetReadDeadline(time.Unix(1, 0)) })
		_, err := io.Copy(io.Discard, t.Master)
		stop.Stop()
		if !errors.Is(err, os.ErrDeadlineExceeded) || len(t.members()) == 0 {
			return
		}
		_ = t.Master.SetReadDeadline(time.Time{})
	}
}

func (t *Terminal) members() []int { return proctree.Session(os.Getpid(), int(t.session.Load())) }
