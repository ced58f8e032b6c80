// Package machine is what a perimeter and the guest of a virtual machine say
// beyond package wire, because the host cannot reach the machine's files,
// cgroups or processes itself.
//
// The guest first writes Hello on the bare channel; the wire protocol follows.
// Each order is then a stream of the purpose Purpose. The host writes one frame,
// an Order. The guest writes frames, each a Step, of which the last has Done
// set. A Put is followed by that many bytes. The host answers a Get with a
// length, as four big-endian bytes, and the blob; zero means that it has none.
// The host withdraws an order by closing its half of the stream.
package machine

import (
	"time"

	"github.com/bailey-runtime/bailey/internal/boot"
	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Hello says that the machine has booted into a guest of this protocol.
const Hello = "bailey-guest machine 2\n"

// Purpose is that of an order's stream.
const Purpose wire.Purpose = "machine"

// The kernel hands the guest its unknown arguments as variables. This one says where the channel is.
const (
	ChannelVariable = "BAILEY_CHANNEL"
	Vsock           = "vsock"
	Serial          = "serial"
	// VsockPort is where the guest listens.
	VsockPort = 1024
	// VsockTaken is the host's first byte there, and a seed follows it. The guest
	// hangs up on any other byte, and waits for the next connection.
	VsockTaken byte = '\n'
)

// SeedSize is how many random bytes the host gives a machine at a time.
const SeedSize = 64

// The directories of the initramfs that hold modules, to be loaded in the order of their names.
const (
	ModulesDir = "/modules"
	// NetworkModulesDir is for a machine with a network, and may be empty.
	NetworkModulesDir = "/network"
)

// Order has exactly one field set.
type Order struct {
	Build   *Build   `json:",omitzero"`
	Furnish *Furnish `json:",omitzero"`
	Save    *Save    `json:",omitzero"`
	// Kill ends every process of the program, and is done when none is left.
	Kill bool `json:",omitzero"`
	// Inspect asks why the program may have failed.
	Inspect bool `json:",omitzero"`
}

// Files names the trees of /workspace and $HOME.
type Files struct{ Workspace, Home digest.Digest }

// Build makes the walls, and holds nothing of any run. It comes first, and once.
type Build struct {
	// Now and Seed set the clock and the random pool, which a new machine lacks.
	Now  time.Time
	Seed []byte
	// Image says that the machine has a read-only disk to take its root from.
	Image, WritableRoot          bool
	Workspace, WritableWorkspace bool
	Etc                          []File
	Network                      bool
	ShmBytes                     uint64
	// Limits are files of the program's cgroup. MaxPids is written last, as the program starts.
	Limits  []File
	MaxPids string
	Jail    boot.Jail
}

// Furnish makes the machine ready for one run's program. It comes second, and once.
type Furnish struct {
	// Now sets the clock again, since the machine may have been paused.
	Now   time.Time
	Files Files
	// Capsule, unless zero, is a tree for the disk, to be shown read-only.
	Capsule  digest.Digest `json:",omitzero"`
	MaxBytes int64
	Bundles  []Bundle
}

// File is some text, and where it goes.
type File struct{ Path, Text string }

// Bundle is certificates, and the files that are to hold them.
type Bundle struct {
	Paths []string
	Text  []byte
}

// Save stores the files, with the program frozen.
type Save struct {
	Workspace bool
	MaxBytes  int64
	// Kept names trees whose blobs need not be sent again. The guest relies on one
	// only if that is what it last restored or saved.
	Kept Files `json:",omitzero"`
	// Salvage, if set, is the last checkpoint, to fall back on as in tree.Salvage.
	Salvage *Files `json:",omitzero"`
}

// Step has exactly one field set. The host takes each as a claim.
type Step struct {
	Get digest.Digest `json:",omitzero"`
	Put int           `json:",omitzero"`
	// Unsaved is a path that a Salvage left out.
	Unsaved wire.Raw `json:",omitzero"`
	Done    *Done    `json:",omitzero"`
}

// Done is how an order ended.
type Done struct {
	Problem     *problem.Problem `json:",omitzero"`
	Files       Files            `json:",omitzero"`
	MemoryKills int              `json:",omitzero"`
	DiskFull    bool             `json:",omitzero"`
}
