// Package boot is what a perimeter tells a bailey-guest that it starts as its
// own child: the walls to build before any program runs. The host decides
// everything in a plan, and the guest only carries it out.
//
// The plan is the first thing on the channel: one wire frame, then one byte for
// each open file that comes with it. The guest answers with one frame, a
// wire.Message of type built or failed. The wire protocol follows.
//
// A plan holds nothing of a run but its mounts, so it can be carried out before there is one.
package boot

import "github.com/bailey-runtime/bailey/internal/wire"

// Command is the argument that makes bailey-guest read a plan from ChannelFD.
const Command = "__init"

// ChannelFD is the guest's descriptor for its channel, a Unix stream socket.
const ChannelFD = 3

// The paths that Bailey itself provides in a box.
const (
	Workspace = "/workspace"
	Capsule   = "/capsule"
	OwnDir    = "/bailey"
	Home      = OwnDir + "/home"
	BinDir    = OwnDir + "/bin"
	GuestPath = BinDir + "/bailey-guest"
	Socket    = OwnDir + "/guest.sock"
)

// DevLinks are the links in a box's /dev, with their targets.
var DevLinks = map[string]string{
	"fd": "/proc/self/fd", "stdin": "/proc/self/fd/0", "stdout": "/proc/self/fd/1", "stderr": "/proc/self/fd/2", "ptmx": "pts/ptmx",
}

// SocketVariable names the variable that holds the socket's path, where that is not Socket.
const SocketVariable = "BAILEY_GUEST_SOCKET"

// CapsuleVariable names the variable that holds the capsule's path, in a box that has one.
const CapsuleVariable = "BAILEY_CAPSULE"

// Plan is a box to build.
type Plan struct {
	Version int
	// Files is how many open files follow the plan.
	Files int
	// Socket is where the guest listens for `bailey-guest checkpoint` and the like.
	Socket wire.Raw
	// Ahead says that there will be an entry program, with no terminal. The guest makes its process at once.
	Ahead bool `json:",omitzero"`
	// Walls is nil for a box with no isolation.
	Walls *Walls `json:",omitzero"`
}

// Walls is what a guest builds in its new namespaces.
type Walls struct {
	// Built says that the rung has made the root and the loopback itself, and Root is unused.
	Built bool `json:",omitzero"`
	Root  Root
	Jail  Jail
	// Device is the box's way to its gateway.
	Device Device `json:",omitzero"`
	// Handback is the Unix socket on which the guest sends each of Root.Bundles, and then the far end of a Veth.
	Handback Handle `json:",omitzero"`
	// Sandbox, if set, is run in place of a program. Of Jail, only the cgroups bind it.
	Sandbox *Sandbox `json:",omitzero"`
}

// Device is a kind of network device.
type Device string

// The kinds of device.
const (
	NoDevice Device = ""
	// Veth needs only a network namespace. Before any program runs, the guest
	// gives the host a packet socket on its far end, and keeps no part in it.
	Veth Device = "veth"
	// Tun needs /dev/net/tun. The guest carries its packets over the channel.
	Tun Device = "tun"
	// SandboxTun is Tun on a sandbox's kernel.
	SandboxTun Device = "sandbox tun"
)

// Handle names an open file that came with the plan, from 1. Zero is none.
type Handle int

// Source is something on the host to mount: a detached mount if the host could
// make one, or else a path with no links in it.
type Source struct {
	Mount Handle   `json:",omitzero"`
	Path  wire.Raw `json:",omitzero"`
}

// Root is the filesystem of a box.
type Root struct {
	// Disk holds everything that the box can write.
	Disk Source
	// Base is the directory of Disk that is the root. Without one, the root is read-only.
	Base string `json:",omitzero"`
	// Image, if set, is an Overlay that is the root, under the Nodes. Its Omit
	// holds top-level names that are the box's own.
	Image *Node `json:",omitzero"`
	// Nodes are made in order.
	Nodes []Node
	// Bundles are the paths of empty files, made after the Nodes in place of what the
	// root has there. The host gets a mount of each, and fills it with certificates.
	Bundles []string `json:",omitzero"`
	// ShmBytes is the size of /dev/shm.
	ShmBytes uint64
}

// Kind is what a Node puts at its path.
type Kind string

// The kinds of node.
const (
	// Dir is an empty directory.
	Dir Kind = "dir"
	// Link is a symbolic link to Text.
	Link Kind = "link"
	// Text is a file that holds Text.
	Text Kind = "text"
	// Copy is a copy of the regular file Source.
	Copy Kind = "copy"
	// Scratch is the directory OnDisk, writable unless ReadOnly.
	Scratch Kind = "scratch"
	// Bind is the regular file or directory Source, read-only with all below it.
	Bind Kind = "bind"
	// Overlay is the directory Source without the paths in Omit. Sockets and
	// FIFOs in it lead nowhere. It is read-only unless OnDisk names a directory,
	// with "upper" and "work" in it, to take the changes.
	Overlay Kind = "overlay"
	// Cover puts something empty over the path, if it exists.
	Cover Kind = "cover"
)

// Node is one path in a box.
type Node struct {
	Kind     Kind
	Path     wire.Raw
	Source   Source     `json:",omitzero"`
	Text     wire.Raw   `json:",omitzero"`
	OnDisk   string     `json:",omitzero"`
	Omit     []wire.Raw `json:",omitzero"`
	ReadOnly bool       `json:",omitzero"`
	// OrBind lets a Bind stand in for an Overlay that the kernel cannot make.
	OrBind bool `json:",omitzero"`
	// Optional leaves the node out if Source is gone or may not be read.
	Optional bool `json:",omitzero"`
}

// Jail is what binds the program and not the guest.
type Jail struct {
	// ID is the program's user and group in the box.
	ID int
	// Direct has the program take ID in the guest's own user namespace, which
	// needs a guest that is root there. Otherwise it gets a nested one.
	Direct bool `json:",omitzero"`
	// Keep lists the capabilities that a Direct program with ID 0 retains.
	Keep []uint8 `json:",omitzero"`
	// Emulated says that the kernel is a sandbox's, which has no keyrings, cgroup
	// namespaces or ambient capabilities, and lets a process kill the first.
	Emulated bool `json:",omitzero"`
	// Filter is a seccomp program, as the kernel takes it.
	Filter []byte
	// Alone forbids starting any other process or program.
	Alone bool `json:",omitzero"`
	// Processes, unless zero, is the program's RLIMIT_NPROC.
	Processes uint32 `json:",omitzero"`
	// Cgroup is the version 2 cgroup in which the program is born.
	Cgroup Handle `json:",omitzero"`
	// Tasks, unless zero, is the pids.max that Writes give Cgroup.
	Tasks uint32 `json:",omitzero"`
	// Writes are made by the program's only thread, just before it is executed.
	Writes []Write `json:",omitzero"`
}

// Write is some text for a cgroup's file.
type Write struct {
	File Handle
	Text string
}
