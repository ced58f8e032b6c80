// Package wire is the protocol between a perimeter and the bailey-guest of one
// of its boxes. It needs one ordered byte channel, of any kind.
//
// The channel carries yamux streams, with the host as the client. Only the host
// opens streams, so a guest cannot make it hold more than it chose to; a guest
// that needs one asks on the control stream. Neither side pings.
//
// A frame is a length, as four big-endian bytes, and that much JSON. Each
// stream begins with one frame from the host, which names its [Purpose]. After
// that the control stream carries a [Message] in each frame, and the program's
// three carry plain bytes. A conversation runs:
//
//	host   start
//	guest  started, or else one of not_started and failed, which end it
//	host   terminate, halt, resize and close_output, at any time
//	guest  checkpoint                 one at a time; the host answers checkpointed
//	guest  open_lane                  [MaxLanes] times at most; the host opens a lane
//	guest  open_errand_lane           [MaxErrands] times at most; likewise
//	guest  exited or disposed         after the last byte of output
//
// On a lane the guest writes a frame with a [Call], the host one with an
// [Answer], and so on. The packets stream is opened first, and only for a box
// with a network. Both sides write IP packets on it, each after its length as
// two big-endian bytes.
//
// An errand lane carries one [Errand] after another, in chunks. A chunk is a
// [ChunkKind], a length as four big-endian bytes, and that much data:
//
//	guest  Ask             first
//	host   Want            the guest answers each with one Input, and sends no other
//	host   Out, Err        at any time
//	host   Done            last
//	guest  Leave           last: after Done, or before it to withdraw the errand
//
// Input is sent only when it is wanted, so a Leave never waits behind any.
//
// A visit lane carries one visit after another, in chunks too. The host opens
// one when it has none free, [MaxVisitLanes] times at most, and closes none:
//
//	host   Begin           first
//	guest  Ready           once the process exists, unless it cannot be made
//	host   Proceed         once the box is not frozen, so that any later freeze finds the process
//	guest  Want            first when the program runs; the host answers each with one Input
//	guest  Out, Err        at any time
//	host   Steer           at any time after the first Want
//	guest  Over            last; a box that is ending leaves it out
//	host   Leave           last: after Over, or before it to hang up on the program
//
// Unknown fields are ignored, so one that is safe to ignore may be added. A new
// purpose or type of message raises [Version], which both sides must share.
package wire

import (
	"encoding/base64"

	"github.com/bailey-runtime/bailey/schemas/visit"
)

// Version is the protocol that this build speaks.
const Version = 4

// Purpose says what a stream carries.
type Purpose string

// The purposes.
const (
	Control Purpose = "control"
	Stdin   Purpose = "stdin"
	Stdout  Purpose = "stdout"
	Stderr  Purpose = "stderr"
	Packets Purpose = "packets"
	Lane    Purpose = "lane"
	// ErrandLane is apart from Lane, since an errand lasts as long as a run.
	ErrandLane Purpose = "errand_lane"
	VisitLane  Purpose = "visit_lane"
)

// Type says what a Message means, and which of its fields are set.
type Type string

// The messages of the host.
const (
	// Start runs Program. It carries Version.
	Start Type = "start"
	// Terminate sends SIGTERM to every process of the program.
	Terminate Type = "terminate"
	// Halt kills every process, and so ends even an idle box.
	Halt Type = "halt"
	// Resize gives the program's terminal the size Window.
	Resize Type = "resize"
	// CloseOutput says that nobody reads Stream any more.
	CloseOutput Type = "close_output"
	// Checkpointed answers Checkpoint. Error is empty if the files are saved.
	Checkpointed Type = "checkpointed"
)

// The messages of the guest. The host takes each as a claim, not as a fact.
const (
	// Built comes before the streams, and only from a guest that was given a plan. See package boot.
	Built Type = "built"
	// Started says that the program runs. It carries Version.
	Started Type = "started"
	// NotStarted says that the program could not be executed, with Status, Error and BadDir.
	NotStarted Type = "not_started"
	// Failed says that the box could not be built, with Error and Denied.
	Failed Type = "failed"
	// Checkpoint asks the host to save the box's files.
	Checkpoint Type = "checkpoint"
	// OpenLane asks for one more stream for calls.
	OpenLane Type = "open_lane"
	// OpenErrandLane asks for one more stream for errands.
	OpenErrandLane Type = "open_errand_lane"
	// Exited gives the program's Status.
	Exited Type = "exited"
	// Disposed says that the program asked for its box to be destroyed.
	Disposed Type = "disposed"
)

// The statuses of NotStarted, which are a shell's.
const (
	StatusNotExecutable = 126
	StatusNotFound      = 127
)

// Message is one frame of the control stream.
type Message struct {
	Type    Type          `json:"type"`
	Version int           `json:"version,omitzero"`
	Program *Program      `json:"program,omitzero"`
	Stream  Purpose       `json:"stream,omitzero"`
	Status  uint8         `json:"status,omitzero"`
	Error   string        `json:"error,omitzero"`
	Window  *visit.Window `json:"window,omitzero"`
	// BadDir says that it was the program's Dir that could not be entered.
	BadDir bool `json:"bad_dir,omitzero"`
	// Denied says that the kernel gave the guest no power over its own namespaces.
	Denied bool `json:"denied,omitzero"`
}

// Program is what to run, where, and its whole environment.
type Program struct {
	// Argv is empty for an idle box.
	Argv []Raw `json:"argv"`
	Env  []Raw `json:"env"`
	Dir  Raw   `json:"dir"`
	// Terminal, if set, is the size of one to run it on. All of its output is then stdout.
	Terminal *visit.Window `json:"terminal,omitzero"`
}

// Raw is a string that need not be UTF-8, such as a path. It travels as base64.
type Raw string

// MarshalText implements encoding.TextMarshaler.
func (r Raw) MarshalText() ([]byte, error) {
	return base64.StdEncoding.AppendEncode(nil, []byte(r)), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Raw) UnmarshalText(text []byte) error {
	decoded, err := base64.StdEncoding.AppendDecode(nil, text)
	*r = Raw(decoded)
	return err
}

// Convert turns strings into Raws, or back.
func Convert[To, From ~string](from []From) []To {
	to := make([]To, len(from))
	for i, text := range from {
		to[i] = To(text)
	}
	return to
}
