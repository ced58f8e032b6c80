// Package console lends the user's terminal to a program in a box, and takes it
// back in working order however that program ends.
package console

import (
	"io"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/bailey-runtime/bailey/schemas/visit"
)

const (
	// stalled is how long a terminal that takes no output may delay its restoring.
	stalled = time.Second
	// glance is how often a background job looks whether it is in front again. A shell's fg need send no signal.
	glance = 200 * time.Millisecond
)

// Console is the terminal on stdin. It is safe for concurrent use, and lasts as long as the process.
type Console struct {
	// Sizes has the window's size after each change.
	Sizes <-chan visit.Window

	sizes chan visit.Window
	fd    int
	// display is the terminal, for writing. Stdout may lead elsewhere.
	display *os.File

	mu sync.Mutex
	// lent is true from Lend to Restore, and before is set while the terminal is raw.
	lent   bool
	before *term.State
	size   visit.Window

	// writing guards screen, and orders what is written. Never take mu under it.
	writing sync.Mutex
	screen  screen
}

// Open changes nothing yet. Each of the fatal signals restores the terminal and ends the process.
func Open(fatal ...os.Signal) *Console {
	c := &Console{sizes: make(chan visit.Window, 1), fd: int(os.Stdin.Fd()), display: os.Stdout}
	if !term.IsTerminal(int(os.Stdout.Fd())) {
		c.display = os.Stdin
	}
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGWINCH, syscall.SIGTSTP, syscall.SIGCONT)
	for _, sig := range fatal {
		if !signal.Ignored(sig) {
			signal.Notify(signals, sig)
		}
	}
	c.Sizes, c.size = c.sizes, c.measure()
	go c.watch(signals)
	return c
}

// Size is the window's, as last seen.
func (c *Console) Size() *visit.Window {
	c.mu.Lock()
	defer c.mu.Unlock()
	return new(c.size)
}

func (c *Console) measure() visit.Window {
	size, err := unix.IoctlGetWinsize(c.fd, unix.TIOCGWINSZ)
	if err != nil || size.Row == 0 || size.Col == 0 {
		return visit.Window{Rows: 24, Cols: 80} // A serial line has no size.
	}
	return visit.Window{Rows: size.Row, Cols: size.Col}
}

// Lend makes the terminal raw, now or once this job is in the foreground.
func (c *Console) Lend() {
	c.mu.Lock()
	c.lent = true
	c.mu.Unlock()
	c.catchUp()
}

// Restore gives the terminal back to the user. It may be called again, and on a nil Console.
func (c *Console) Restore() {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lent = false
	c.cook(func(s *screen) string {
		undo := s.undo()
		*s = screen{}
		return undo
	})
}

// RestoreOnPanic is for a goroutine to defer. It may be called on a nil Console.
func (c *Console) RestoreOnPanic() {
	if why := recover(); why != nil {
		c.Restore()
		panic(why)
	}
}

// cook needs c.mu. Its steps fail only for a terminal that has hung up.
func (c *Console) cook(undo func(*screen) string) {
	c.send(undo)
	if c.before != nil && c.inFront() {
		// Mouse reports, and answers to the program's queries, must not reach the user's shell.
		_ = unix.IoctlSetInt(c.fd, unix.TCFLSH, unix.TCIFLUSH)
		_ = term.Restore(c.fd, c.before)
	}
	c.before = nil
}

func (c *Console) send(text func(*screen) string) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		c.writing.Lock()
		defer c.writing.Unlock()
		if text := text(&c.screen); text != "" {
			_, _ = c.display.WriteString(text)
		}
	}()
	select {
	case <-done:
	case <-time.After(stalled):
	}
}

// inFront is also true of a terminal that does not control this process, and so has no job control for it.
func (c *Console) inFront() bool {
	group, err := unix.IoctlGetUint32(c.fd, unix.TIOCGPGRP)
	return err != nil || int(group) == unix.Getpgrp()
}

// catchUp brings the terminal's mode, and the program's idea of its size, up to date.
func (c *Console) catchUp() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lent && c.before == nil && c.inFront() {
		c.before, _ = term.MakeRaw(c.fd) // The next glance tries again.
		c.send((*screen).redo)
	}
	if size := c.measure(); size != c.size {
		select {
		case <-c.sizes:
		default:
		}
		c.size = size
		c.sizes <- size
	}
}

func (c *Console) watch(signals <-chan os.Signal) {
	defer c.RestoreOnPanic()
	for glances := time.Tick(glance); ; c.catchUp() {
		select {
		case <-glances:
		case sig := <-signals:
			c.meet(sig.(syscall.Signal))
		}
	}
}

func (c *Console) meet(sig syscall.Signal) {
	switch sig {
	case syscall.SIGWINCH:
	case syscall.SIGTSTP:
		c.suspend()
	case syscall.SIGCONT:
		c.resume()
	default:
		c.Restore()
		os.Exit(128 + int(sig))
	}
}

func (c *Console) suspend() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cook((*screen).undo)
	// To this thread, which then cannot make the terminal raw again before the process has stopped.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	_ = unix.Tgkill(unix.Getpid(), unix.Gettid(), unix.SIGSTOP)
}

// resume is for SIGSTOP, which gives no warning. A shell has set its own mode meanwhile.
func (c *Console) resume() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.before != nil && c.inFront() {
		_, _ = term.MakeRaw(c.fd)
	} else {
		c.before = nil
	}
}

// Output passes the program's bytes to w, and notes what they do to the terminal.
func (c *Console) Output(w io.Writer) io.Writer { return output{c, w} }

type output struct {
	c *Console
	w io.Writer
}

func (o output) Write(p []byte) (int, error) {
	o.c.writing.Lock()
	defer o.c.writing.Unlock()
	o.c.screen.feed(p)
	return o.w.Write(p)
}

// Say prints a line of Bailey's own on stderr, clear of the program's. It may be called on a nil Console.
func (c *Console) Say(line string) {
	line += "\n"
	if c != nil && term.IsTerminal(int(os.Stderr.Fd())) {
		c.writing.Lock()
		defer c.writing.Unlock()
		line = c.screen.interrupt() + strings.ReplaceAll(line, "\n", "\r\n")
	}
	_, _ = os.Stderr.WriteString(line) // There is nowhere else to say it.
}
