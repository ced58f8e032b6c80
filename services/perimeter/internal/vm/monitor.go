// Package vm is every rung whose box is a virtual machine. A Monitor supplies
// the machine; the guest in it, and all that is said to it, are the same.
package vm

import (
	"context"
	"crypto/rand"
	"io"

	"github.com/bailey-runtime/bailey/internal/machine"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/hostbox"
)

// VsockPort is where a guest that was given OverVsock listens, and VsockTaken what it must hear
// first, with a Seed. Until then it hangs up on any other byte, and holds nothing that is its own.
const (
	VsockPort  = machine.VsockPort
	VsockTaken = machine.VsockTaken
)

// Seed returns randomness for one machine's kernel.
func Seed() []byte {
	seed := make([]byte, machine.SeedSize)
	_, _ = rand.Read(seed) // It never fails.
	return seed
}

// The kernel arguments that tell the guest where its channel is. A Monitor adds one.
const (
	OverVsock  = machine.ChannelVariable + "=" + machine.Vsock
	OverSerial = machine.ChannelVariable + "=" + machine.Serial
)

// Monitor starts virtual machines. It is safe for concurrent use.
type Monitor interface {
	// Survey is as in box.Costly.
	Survey() (fingerprint string, gap *problem.Problem)
	// Describe names the monitor's version, and any weakness of this build of it or fault that it has met.
	Describe(ctx context.Context) (detail string, warnings []*problem.Problem)
	// Boot starts a machine as the site's Owner, with no network device and a
	// bounded console. All that it makes is in the site's directory, or is given
	// to the site's Undo. ctx bounds the start only. The machine dies with this
	// process, also when that is killed and the machine is paused.
	Boot(ctx context.Context, site *hostbox.Site, plan Plan) (Machine, error)
}

// Plan is a machine to boot.
type Plan struct {
	// Kernel is an ELF vmlinux. It, Initramfs and Root are shared between
	// machines and readable by all, in directories that may not be. They may be
	// on another filesystem than the site, and must be neither changed nor copied.
	Kernel, Initramfs string
	// Root, if set, is a read-only disk.
	Root string
	// Scratch is a writable disk in the site's directory, which need not survive a crash.
	Scratch string
	// Args are kernel arguments, in any order. The monitor adds the console, the
	// channel, and what its own machine needs to boot and to exit on a reboot.
	Args      []string
	MemoryMiB int64
	VCPUs     int64
	// Snapshots, if set, is a directory in which the monitor may keep machines that
	// have only booted, to start others from. Other processes may share it.
	Snapshots string
	// Confine moves the monitor's process into the box's cgroups. Boot calls it
	// before the guest runs.
	Confine func(pid int) error
}

// Machine is a running virtual machine. It is safe for concurrent use.
type Machine interface {
	// Channel waits for the guest and returns its channel, on which Close
	// interrupts Read and Write. It fails if the monitor exits or ctx ends.
	Channel(ctx context.Context) (io.ReadWriteCloser, error)
	// Pause stops the whole machine, with no help from the guest, until Resume.
	Pause() error
	Resume()
	// Kill ends the monitor with SIGKILL, paused or not. It may be called again.
	Kill()
	// Exited is closed once the monitor's process is gone.
	Exited() <-chan struct{}
	// Console is the last few KiB that the guest and the monitor printed. It is hostile text.
	Console() string
}
