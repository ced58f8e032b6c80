// Package daemon is how a client reaches the per-user daemon: through a Unix
// socket in the Bailey home, starting the daemon if none is there.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/home"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// What a client may ask of the daemon. Only the Unix socket's clients can.
const (
	// RetireSubject asks it to exit if no run is open and no other client is connected.
	RetireSubject = "bailey.daemon.retire"
	// DownSubject asks it to exit.
	DownSubject = "bailey.daemon.down"
	// Leaving is its answer if it will.
	Leaving = "leaving"

	// NamePrefix and the daemon's version make the name of its NATS server.
	NamePrefix = "bailey-"
)

// ErrNotRunning is Connect's answer when there is no daemon and none may be started.
var ErrNotRunning = errors.New("no daemon is running")

// Options say which daemon to reach, and how to start it.
type Options struct {
	Home home.Dir
	// Executable is the bailey binary. Without it no daemon is started.
	Executable string
	// Version, if set, has an idle daemon of another version replaced.
	Version string
}

// Conn is a connection to the daemon. If the daemon crashes the connection
// starts another; if it was shut down, the connection closes.
type Conn struct {
	*bus.Bus
	options Options
	// established is set once reconnecting is the library's job.
	established atomic.Pointer[bus.Bus]
	lost        atomic.Pointer[problem.Problem]
}

// Connect reaches the daemon.
func Connect(ctx context.Context, options Options) (*Conn, error) {
	c := &Conn{options: options}
	// A daemon may leave between taking a connection and answering on it.
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	var absent bool
	err := bus.Retry(ctx, func() (err error) {
		c.Bus, err = bus.Connect("nats://daemon", nats.SetCustomDialer(c), nats.SkipHostLookup(), nats.ReconnectWait(50*time.Millisecond))
		if why := c.lost.Load(); err != nil && why != nil {
			absent = options.Executable == ""
			return why
		}
		if err == nil && options.Version != "" && c.Version() != options.Version && c.ask(ctx, RetireSubject) {
			c.Close()
			options.Version = ""
			return errors.New("the old daemon is leaving")
		}
		return err
	})
	if absent {
		return nil, ErrNotRunning
	}
	if err != nil {
		return nil, err
	}
	c.established.Store(c.Bus)
	return c, nil
}

// Version is the daemon's.
func (c *Conn) Version() string { return strings.TrimPrefix(c.Conn.ConnectedServerName(), NamePrefix) }

// Lost says why the connection closed by itself, if it did.
func (c *Conn) Lost() *problem.Problem { return c.lost.Load() }

func (c *Conn) ask(ctx context.Context, subject string) (leaving bool) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	reply, err := c.Conn.RequestWithContext(ctx, subject, nil)
	return err == nil && string(reply.Data) == Leaving
}

// Down shuts the daemon down, and returns when its process has let go of the home.
func (c *Conn) Down(ctx context.Context) error {
	leaving := c.ask(ctx, DownSubject)
	c.Close()
	if !leaving {
		return problem.Failed("daemon_silent", "the daemon did not answer").Fix("kill the process named in %s", c.options.Home.DaemonLock())
	}
	return bus.Retry(ctx, func() error {
		// Another client may start a new daemon before we see the lock free.
		if conn, err := Dial(c.options.Home); err == nil {
			return conn.Close()
		}
		lock, err := home.TryLock(c.options.Home.DaemonLock())
		if err != nil {
			return err
		}
		return lock.Close()
	})
}

// Dial implements nats.CustomDialer.
func (c *Conn) Dial(string, string) (net.Conn, error) {
	conn, err := Dial(c.options.Home)
	// A daemon that shuts down removes its socket; one that crashes cannot.
	left, crashed := errors.Is(err, syscall.ENOENT), errors.Is(err, syscall.ECONNREFUSED)
	established := c.established.Load()
	switch {
	case err == nil, errors.Is(err, syscall.EAGAIN):
		return conn, err
	case !left && !crashed:
		err = problem.Refused("bad_home", "cannot reach the daemon: %v", err).Fix("set BAILEY_HOME to a directory of your own")
	case c.options.Executable == "" || left && established != nil:
		err = problem.Failed("daemon_gone", "the daemon has shut down; %s says why", c.options.Home.DaemonLog()).
			Fix("any bailey command starts it again, and open runs go on from their checkpoints")
	default:
		if err = start(c.options); err == nil {
			return Dial(c.options.Home)
		}
	}
	c.lost.Store(problem.From(err))
	if established != nil {
		go established.Close() // the library holds its lock while it dials
	}
	return nil, err
}

// Unfinished reports whether a daemon is running, or the last one may have left a run open.
func Unfinished(dir home.Dir) bool {
	info, err := os.Stat(dir.DaemonLock())
	return err == nil && info.Size() > 0
}

// Dial opens the daemon's socket.
func Dial(dir home.Dir) (conn net.Conn, err error) {
	err = WithShortPath(dir.Socket(), func(path string) (err error) {
		conn, err = net.Dial("unix", path)
		return err
	})
	return conn, err
}

// WithShortPath calls use with a name for path that fits in a socket address,
// which holds about a hundred bytes.
func WithShortPath(path string, use func(path string) error) error {
	if len(path) < 100 {
		return use(path)
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(path)))
}
