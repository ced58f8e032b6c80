package pty

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/cmd/bailey-guest/internal/launch"
)

const (
	// maxLine is the longest line that a terminal edits.
	maxLine = 4095
	// patience bounds the wait for a process of the job, which may never do its part.
	patience = 2 * time.Second
	// glance is how often the modes are looked at while something waits on them.
	glance = 20 * time.Millisecond
)

// keyboard does what Debian 12's gVisor leaves out of a terminal: keys that
// send signals, the editing of a line, and the end of input. It is a convenience
// and no part of any wall.
type keyboard struct {
	*Terminal
	asking  sync.Mutex
	lookout *os.File

	mu sync.Mutex
	// line is held back until it ends, since the kernel can take nothing back. Shown bytes of it have been echoed.
	line  []byte
	shown int
	watch *time.Timer
}

// linkTTY stands in for a /dev/tty that never opens.
var linkTTY = sync.OnceFunc(func() {
	if fd, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0); err == nil {
		unix.Close(fd)
	} else if errors.Is(err, unix.EIO) && os.Remove("/dev/tty") == nil {
		_ = os.Symlink(fmt.Sprintf("/proc/self/fd/%d", launch.TerminalFD), "/dev/tty") // It is no worse off without.
	}
})

func newKeyboard(t *Terminal) (_ *keyboard, lookout *os.File, err error) {
	linkTTY()
	k := &keyboard{Terminal: t}
	k.lookout, lookout, err = launch.SocketPair(unix.SOCK_SEQPACKET)
	return k, lookout, err
}

// foreground is the leader's group, unless the lookout names another of the session.
func (k *keyboard) foreground() int {
	k.asking.Lock()
	defer k.asking.Unlock()
	session := int(k.session.Load())
	var answer [4]byte
	_ = k.lookout.SetDeadline(time.Now().Add(patience)) // What follows fails too.
	_, err := k.lookout.Write(answer[:1])
	if err == nil {
		_, err = k.lookout.Read(answer[:])
	}
	if group := int(int32(binary.NativeEndian.Uint32(answer[:]))); err == nil && group > 1 {
		return group
	} else if err != nil {
		k.lookout.Close() // A late answer would pass for the next.
	}
	return session
}

func (k *keyboard) signal(signal unix.Signal) {
	// Linux does not stop the leader's group either, since nobody would continue it.
	if group := k.foreground(); signal != unix.SIGTSTP || group != int(k.session.Load()) {
		_ = unix.Kill(-group, signal) // It may have ended.
	}
}

func (k *keyboard) press(keys []byte) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	modes := k.modes()
	for _, key := range keys {
		if err := k.take(key, &modes); err != nil {
			return err
		}
	}
	return k.settle(modes)
}

func (k *keyboard) take(key byte, modes *unix.Termios) error {
	is := func(flag uint32, index int) bool { return modes.Lflag&flag != 0 && key != 0 && key == modes.Cc[index] }
	switch {
	case is(unix.ISIG, unix.VINTR):
		return k.interrupt(key, unix.SIGINT, *modes)
	case is(unix.ISIG, unix.VQUIT):
		return k.interrupt(key, unix.SIGQUIT, *modes)
	case is(unix.ISIG, unix.VSUSP):
		return k.interrupt(key, unix.SIGTSTP, *modes)
	case modes.Lflag&unix.ICANON == 0:
		k.line = append(k.line, key)
	case is(unix.ICANON, unix.VERASE):
		_, size := utf8.DecodeLastRune(k.line)
		k.erase(len(k.line)-size, *modes)
	case is(unix.ICANON, unix.VWERASE):
		k.erase(bytes.LastIndexAny(bytes.TrimRight(k.line, " \t"), " \t")+1, *modes)
	case is(unix.ICANON, unix.VKILL):
		k.erase(0, *modes)
	case is(unix.ICANON, unix.VEOF) && len(k.line) == 0:
		err := k.endInput(key)
		*modes = k.modes()
		return err
	case is(unix.ICANON, unix.VEOF), is(unix.ICANON, unix.VEOL), key == '\n', key == '\r' && modes.Iflag&unix.ICRNL != 0:
		k.line = append(k.line, key)
		return k.pass()
	case len(k.line) < maxLine:
		k.line = append(k.line, key)
	}
	return nil
}

// settle echoes an unfinished line, and passes it on if lines are no longer edited.
func (k *keyboard) settle(modes unix.Termios) error {
	if modes.Lflag&unix.ICANON == 0 {
		return k.pass()
	}
	k.echo(k.line[k.shown:], modes)
	if k.shown = len(k.line); k.shown > 0 && k.watch == nil {
		k.watch = time.AfterFunc(glance, func() {
			k.mu.Lock()
			defer k.mu.Unlock()
			k.watch = nil
			_ = k.settle(k.modes()) // The next key finds the same.
		})
	}
	return nil
}

// pass gives the line to the kernel, which must not echo what has been shown.
func (k *keyboard) pass() (err error) {
	shown, rest := k.line[:k.shown], k.line[k.shown:]
	k.line, k.shown = k.line[:0], 0
	if modes := k.modes(); len(shown) > 0 && modes.Lflag&unix.ECHO != 0 {
		quiet := modes
		quiet.Lflag &^= unix.ECHO
		// The job is not woken before the line's end, and so does not see this.
		err = errors.Join(k.setModes(quiet), k.write(shown), k.setModes(modes))
	} else {
		err = k.write(shown)
	}
	return errors.Join(err, k.write(rest))
}

func (k *keyboard) write(keys []byte) (err error) {
	if len(keys) > 0 {
		_, err = k.Master.Write(keys)
	}
	return err
}

func (k *keyboard) echo(text []byte, modes unix.Termios) {
	if len(text) > 0 && modes.Lflag&unix.ECHO != 0 {
		_ = control(k.slave, func(fd int) error { // A full terminal loses echoes on Linux too.
			_, err := unix.Write(fd, text)
			return err
		})
	}
}

func (k *keyboard) erase(keep int, modes unix.Termios) {
	if keep < k.shown {
		k.echo(bytes.Repeat([]byte("\b \b"), utf8.RuneCount(k.line[keep:k.shown])), modes)
		k.shown = keep
	}
	k.line = k.line[:keep]
}

func (k *keyboard) interrupt(key byte, signal unix.Signal, modes unix.Termios) error {
	err := k.settle(modes)
	k.line, k.shown = k.line[:0], 0
	k.echo([]byte{'^', key ^ 0x40}, modes)
	k.signal(signal)
	return err
}

// endInput gives one read an end, if one comes soon. A job that turns to reading keys gets the key.
func (k *keyboard) endInput(key byte) error {
	for deadline, wait := time.Now().Add(patience), glance; time.Now().Before(deadline); wait *= 2 {
		if k.modes().Lflag&unix.ICANON == 0 {
			return k.write([]byte{key})
		}
		if !k.unread() && endRead(k.members(), k.foreground(), k.slave.Name()) || !k.pause(wait) {
			break
		}
	}
	return nil
}
