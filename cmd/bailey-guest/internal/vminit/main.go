// Package vminit is bailey-guest as the first process of a virtual machine. It
// does what the host does for a box on its own kernel, and then serves the
// program as in any other box.
package vminit

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/cmd/bailey-guest/internal/pid1"
	"github.com/bailey-runtime/bailey/internal/boot"
	"github.com/bailey-runtime/bailey/internal/machine"
	"github.com/bailey-runtime/bailey/internal/wire"
)

// Booted reports whether a kernel started this process as a machine's init.
func Booted() bool {
	return os.Getpid() == 1 && os.Args[0] == self && os.Getenv(machine.ChannelVariable) != ""
}

// Command is the argument that makes bailey-guest a machine's guest.
const Command = "__machine"

// Boot runs the guest, and then ends the machine.
func Boot() error {
	if err := runGuest(); err != nil {
		fmt.Fprintln(os.Stderr, "bailey-guest:", err)
		// The console is slower than the reboot.
		_ = unix.IoctlSetInt(int(os.Stderr.Fd()), unix.TCSBRK, 1)
	}
	// Every monitor is set to exit when its machine restarts.
	return unix.Reboot(unix.LINUX_REBOOT_CMD_RESTART)
}

// runGuest starts the guest only once the host has connected, so that no
// snapshot holds its memory. The guest gets a PID namespace, so that a program
// sees the same processes as in any other box.
func runGuest() error {
	if err := startKernel(); err != nil {
		return err
	}
	channel, err := openChannel(os.Getenv(machine.ChannelVariable))
	if err != nil {
		return fmt.Errorf("opening the channel: %w", err)
	}
	guest := &exec.Cmd{Path: self, Args: []string{"bailey-guest", Command}, Stdout: os.Stdout, Stderr: os.Stderr, ExtraFiles: []*os.File{channel}}
	guest.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWPID}
	if err := errors.Join(guest.Start(), channel.Close()); err != nil {
		return err
	}
	return guest.Wait()
}

// guest is the state of the machine.
type guest struct {
	session *wire.Guest
	// streams are those that are the program's and not an order.
	streams chan accepted
	// built is closed once the fields after these two are set, and furnished once a program may run.
	built, furnished chan struct{}
	walls            *machine.Build
	plan             boot.Plan
	files            boot.Files
	ready            pid1.Prepared
	disk             *disk
	group            *cgroup
}

type accepted struct {
	purpose wire.Purpose
	stream  wire.Stream
}

// Main serves the host until that hangs up.
func Main() error {
	// Anywhere else, this would reach for the host's own devices.
	if os.Getpid() != 1 || os.Getenv(machine.ChannelVariable) == "" {
		return errors.New(Command + " is for Bailey's own use")
	}
	if err := mount("proc", "/proc", 0, ""); err != nil {
		return err
	}
	unix.CloseOnExec(boot.ChannelFD)
	if err := unix.SetNonblock(boot.ChannelFD, true); err != nil {
		return fmt.Errorf("taking the channel: %w", err)
	}
	channel := os.NewFile(boot.ChannelFD, "channel")
	_, err := io.WriteString(channel, machine.Hello)
	if err != nil {
		return err
	}
	g := &guest{streams: make(chan accepted, 4), built: make(chan struct{}), furnished: make(chan struct{})}
	if g.session, err = wire.NewGuest(channel); err != nil {
		return err
	}
	go g.dispatch()
	select {
	case <-g.furnished:
		return pid1.Serve(g, g.plan, g.files, g.ready)
	case <-g.Gone():
		return nil
	}
}

func (g *guest) dispatch() {
	defer close(g.streams)
	for {
		switch purpose, stream, err := g.session.Accept(); {
		case err != nil:
			return
		case purpose == machine.Purpose:
			go g.obey(stream)
		default:
			g.streams <- accepted{purpose, stream}
		}
	}
}

// Accept implements pid1.Session.
func (g *guest) Accept() (wire.Purpose, wire.Stream, error) {
	next, open := <-g.streams
	if !open {
		return "", nil, errors.New("the host has hung up")
	}
	return next.purpose, next.stream, nil
}

// Gone implements pid1.Session.
func (g *guest) Gone() <-chan struct{} { return g.session.Gone() }
