// Package pid1 is the first process of a box: it builds the walls, runs the
// program and its visits, carries their streams and reports how they ended.
package pid1

import (
	"errors"
	"fmt"
	"net"
	"os"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/cmd/bailey-guest/internal/helper"
	"github.com/bailey-runtime/bailey/cmd/bailey-guest/internal/launch"
	"github.com/bailey-runtime/bailey/cmd/bailey-guest/internal/netdev"
	"github.com/bailey-runtime/bailey/cmd/bailey-guest/internal/rootfs"
	"github.com/bailey-runtime/bailey/internal/boot"
	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/internal/wire"
)

// maxErrorText keeps a message within its frame, however JSON escapes it.
const maxErrorText = 2000

// Main serves the perimeter that started this process, until that hangs up.
func Main() error {
	channel, err := openChannel()
	if err != nil {
		return fmt.Errorf("%s is for Bailey's own use: %w", boot.Command, err)
	}
	plan, files, err := boot.Receive(channel)
	if err != nil {
		return fmt.Errorf("reading the plan: %w", err)
	}
	var ready Prepared
	var unbuilt error
	if plan.Walls == nil || plan.Walls.Sandbox == nil {
		ready, unbuilt = Prepare(plan, files)
	} else {
		var sandbox int
		if sandbox, unbuilt = startSandbox(channel, *plan.Walls, files); unbuilt == nil {
			return awaitSandbox(channel, sandbox)
		}
	}
	if unbuilt != nil {
		_ = wire.WriteFrame(channel, startFailure(unbuilt)) // Without a host there is nobody to tell.
		return nil
	}
	if err := wire.WriteFrame(channel, wire.Message{Type: wire.Built}); err != nil {
		return err
	}
	session, err := wire.NewGuest(channel)
	if err != nil {
		return err
	}
	return Serve(session, plan, files, ready)
}

// Session is the guest's end of a channel.
type Session interface {
	Accept() (wire.Purpose, wire.Stream, error)
	Gone() <-chan struct{}
}

// Serve runs the host's program, and returns when the host has hung up.
func Serve(session Session, plan boot.Plan, files boot.Files, ready Prepared) error {
	host, err := meet(session)
	if err != nil {
		return fmt.Errorf("meeting the host: %w", err)
	}
	running, err := newProgram(host, plan, files)
	entry, unheard := host.awaitProgram()
	if unheard != nil {
		return fmt.Errorf("waiting for the program: %w", unheard)
	}
	if err == nil {
		err = running.start(host, entry)
	}
	if err != nil {
		host.send(startFailure(err))
		<-session.Gone()
		return nil
	}

	host.send(wire.Message{Type: wire.Started, Version: wire.Version})
	go host.obey(running)
	if packets := host.streams[wire.Packets]; ready.Device != nil && packets != nil {
		go netdev.Pump(ready.Device, packets)
	}
	calls, errands := acceptLanes(host, session, running.serveVisits)
	helper.Server{Checkpoint: host.checkpoint, Dispose: running.dispose, Call: calls.call, Errand: errands.errand}.Serve(ready.Listener)
	go func() { host.send(running.wait()) }()
	<-session.Gone()
	running.kill()
	return nil
}

func openChannel() (*net.UnixConn, error) {
	file := os.Stdin
	if os.Getenv(boot.StdinVariable) == "" {
		file = os.NewFile(boot.ChannelFD, "channel")
		defer file.Close()
	}
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	channel, ok := conn.(*net.UnixConn)
	if !ok {
		return nil, errors.New("the channel is not a Unix socket")
	}
	return channel, nil
}

// Prepared is what the guest has open for its program.
type Prepared struct {
	Listener net.Listener
	// Device is nil unless the guest carries the box's packets.
	Device *wire.Device
}

// Prepare does all that must be done before a program may run.
func Prepare(plan boot.Plan, files boot.Files) (ready Prepared, err error) {
	unix.Umask(0o022)
	if err := launch.CloseOnExecFrom(boot.ChannelFD); err != nil {
		return ready, err
	}
	open := func() (err error) {
		if ready.Listener, err = helper.Listen(string(plan.Socket)); err == nil && plan.Walls != nil {
			ready.Device, err = netdev.Open(*plan.Walls, files)
		}
		return err
	}
	switch {
	case plan.Walls == nil:
		err = errors.Join(open(), unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
	case plan.Walls.Built:
		// The program may be another user.
		err = errors.Join(open(), os.Chmod(string(plan.Socket), 0o666), unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0))
		if err == nil && plan.Walls.Jail.Emulated {
			err = standApart()
		}
	default:
		err = buildWalls(*plan.Walls, files, open)
	}
	if err != nil {
		return ready, err
	}
	// The runtime preempts with SIGURG, and ignoring SIGCHLD would lose statuses.
	return ready, launch.SetSignals(launch.Ignore, unix.SIGURG, unix.SIGCHLD)
}

func startFailure(err error) wire.Message {
	message := wire.Message{Type: wire.Failed, Error: printable.Clip(err.Error(), maxErrorText), Denied: errors.Is(err, rootfs.ErrDenied)}
	if failure, ok := errors.AsType[*launch.Error](err); ok && failure.Status != 0 {
		message.Type, message.Status, message.BadDir = wire.NotStarted, failure.Status, failure.BadDir
	}
	return message
}
