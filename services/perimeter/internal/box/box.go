// Package box is the interface between the perimeter and its rungs.
package box

import (
	"context"
	"io"
	"time"

	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/visit"
)

// DefaultBootTimeout stands in for a Config's BootTimeout of zero.
const DefaultBootTimeout = 30 * time.Second

// Config is what every rung needs to know about its perimeter.
type Config struct {
	// Dir is the rung's own directory. No other live perimeter uses it.
	Dir string
	// Guest is the path of bailey-guest.
	Guest string
	// Private lists host paths that no box may see, even under a mount: they
	// hold Bailey's keys, socket and records.
	Private []string
	// Cache is the user's directory for what is slow to make, outside Bailey's home.
	Cache string
	// Kernel, if set, is the operator's own kernel for virtual machines.
	Kernel string
	// BootTimeout bounds the time from starting a sandbox or a machine to its guest's first word.
	BootTimeout time.Duration
	// NoSnapshots has every machine boot its own kernel, and share no memory with another.
	NoSnapshots bool
	Microkit    Microkit
}

// Microkit is the operator's SDK for the sel4 rung, and which of its kernels to boot: "release" if empty.
type Microkit struct{ SDK, Kernel string }

// Costly is a rung whose Probe is too slow to run at every start.
type Costly interface {
	Rung
	// Survey is quick and has no effect. It returns what is plainly missing, or
	// else a text that changes whenever the result of Probe might. Check and
	// Start work without a Probe having run in this process.
	Survey() (fingerprint string, gap *problem.Problem)
}

// Root is an image's root filesystem. Boxes share it, and must never write to it.
type Root struct {
	// Dir holds the files. Its parent may be closed to other users.
	Dir string
	// Disk returns the path of the same files as a read-only ext4 filesystem,
	// with their owners. It is made the first time.
	Disk func(ctx context.Context) (string, error)
}

// Rung is one way of making boxes. It is safe for concurrent use.
type Rung interface {
	// Sweep removes all that boxes of an earlier, dead perimeter left behind.
	// It is called once, before anything else.
	Sweep(ctx context.Context) error
	// Probe boots a real box and reports what this host can enforce.
	Probe(ctx context.Context) host.RungOffer
	// Check says, with no effect, why a box for spec must be refused.
	Check(spec Spec) error
	// Start builds a box and starts the program in it. On an error nothing is
	// left behind. ctx bounds the start only. The box dies with this process.
	Start(ctx context.Context, spec Spec, ports Ports) (Box, error)
}

// Spec is all that a rung is told about a box.
type Spec struct {
	Grant grant.Grant
	// Resources are enforced, or Start fails. Zero means no limit.
	Resources manifest.Resources
	// Root is nil for no image: the host's system directories, or in a virtual
	// machine nothing but bailey-guest.
	Root   *Root
	Mounts []manifest.Mount
	Argv   []string
	// Idle, in place of Argv, starts no program. The box ends, with status 0,
	// once Terminate has been called and no visit is left.
	Idle bool
	// Terminal, if set, gives the program one, and all of its output goes to Stdout.
	Terminal *visit.Window
	// Env is laid over the rung's own PATH, HOME and the like.
	Env []string
	// Trust holds PEM certificates that the program is to trust, beside its root's own.
	Trust []byte
	// Files are what the box starts with, read from Blobs.
	Files Files
	// Capsule, unless zero, is a tree that the program can read and execute, but
	// not change, at every filesystem level. It counts against the disk limit, and
	// is never saved. BAILEY_CAPSULE is its path, and a relative Argv[0] is inside it.
	Capsule digest.Digest
	Blobs   tree.Source
}

// Files names the trees of /workspace and $HOME. Zero is the empty tree.
type Files struct {
	Workspace digest.Digest
	Home      digest.Digest
}

// Ports connect a box to its perimeter.
type Ports struct {
	// Stdin is nil for an empty input. Nothing waits for a Read to return.
	Stdin io.Reader
	// A Write that blocks slows the program and nothing else. Writes are as
	// large as what is waiting, up to 256 KiB.
	Stdout, Stderr io.Writer
	// Checkpoint serves `bailey-guest checkpoint`, one call at a time. The
	// program is told of success only when it has returned nil.
	Checkpoint func(ctx context.Context) error
	// Network is the way out, and must be set if the grant has one. It is called
	// once, with the stream that carries the box's packets, and returns when
	// that fails or ctx ends. A Read needs room for wire.DeviceBuffer bytes. The
	// process rung does not use it.
	Network func(ctx context.Context, packets io.ReadWriter)
	// Call serves `bailey-guest call`, several at a time. ctx ends with the box.
	Call func(ctx context.Context, call Call) (Answer, error)
	// Errand serves `bailey-guest spawn` and `tool`, several at a time, apart from
	// calls. ctx ends with the box, or as soon as the process that asked is gone.
	Errand func(ctx context.Context, errand wire.Errand, stdio Stdio) (wire.Report, error)
}

// Call is a box's request for a mediated command. Nothing in it is checked.
type Call struct {
	Command string
	// Key is the idempotency key, if the program gave one.
	Key string
	// Arguments should be a JSON object.
	Arguments []byte
}

// Stdio are the streams of the process that sent an errand. A Read or a Write
// fails once the errand's context has ended. Each may be used by its own goroutine.
type Stdio struct {
	In       io.Reader
	Out, Err io.Writer
}

// Visit is one more program for a running box, held exactly as the first is.
type Visit struct {
	// Exec's first word may be boot.GuestPath, on every rung.
	visit.Exec
	// In is nil for an empty input. Only io.EOF ends it: after any other error
	// the program is ended, and never sees an end of input. Nothing waits for
	// a Read to return. A Write that blocks slows this program alone.
	Stdio
	// Steering may be nil.
	Steering <-chan visit.Steer
}

// Answer is what a command printed, and how it ended.
type Answer struct {
	Status int
	Output []byte
	// Repeated says that this is the record of an earlier call with the same key.
	Repeated bool
}

// Box is a running box. It is safe for concurrent use, and no method but Wait,
// Visit, Save and Salvage waits on anything that the program controls.
type Box interface {
	// Terminate sends SIGTERM to every process of the program.
	Terminate()
	// Visit returns once v's first process has ended and its output is written,
	// with an End of Exited or NotStarted. What it left running stays, and later
	// output of that is dropped. If ctx ends, v's session gets SIGHUP and a second
	// later SIGKILL. Then, and when the box ends, Visit returns an error, whatever
	// the guest does; it uses no Writer after that. It starts nothing in a frozen box.
	// The caller has at most visit.MaxOpen at once.
	Visit(ctx context.Context, v Visit) (End, error)
	// Resize changes the program's terminal, if it has one.
	Resize(visit.Window)
	// Kill ends every process, frozen or not. The files stay until Destroy.
	Kill()
	// Freeze stops every process until thaw is called. Freezes nest.
	Freeze() (thaw func(), err error)
	// Save puts the files into sink, with the program frozen. It also works
	// after the program has ended. It may wait for a Freeze to end. A workspace that the program cannot write
	// keeps the tree that it started with.
	Save(ctx context.Context, sink tree.Sink) (Files, error)
	// Salvage is Save for files that are too large to save, as in tree.Salvage:
	// large ones stay as they are in last, and unsaved is told which.
	Salvage(ctx context.Context, sink tree.Sink, last Files, unsaved func(path string)) (Files, error)
	// Wait returns once the program has ended, no process of it is left, and
	// all of its output has been written.
	Wait() End
	// Destroy kills the box and removes all that it held on the host.
	Destroy() error
}

// End is how a box's program ended.
type End struct {
	Kind EndKind
	// Status is the program's exit status, or 128 plus the signal that ended it.
	Status int
	// Problem explains every kind but Exited and Killed.
	Problem *problem.Problem
}

// EndKind tells the ways of ending apart.
type EndKind uint8

// The ways in which a program ends.
const (
	// Exited means that the box reported the program's status.
	Exited EndKind = iota + 1
	// NotStarted means that the entry program was missing (status 127) or
	// could not be executed (126).
	NotStarted
	// OutOfMemory means that the memory limit ended the program.
	OutOfMemory
	// OutOfDisk means that the rung ended the program at its disk limit, or
	// that the program failed with its disk full.
	OutOfDisk
	// Killed means that Kill ended the program.
	Killed
	// Died means that the channel was lost with no status: the box was
	// disposed of, broke the protocol, or was killed from outside.
	Died
)
