// Package visit is what a client may ask of a box that is already running: to
// run a command, to move files, or to call one of the run's tools. It does no I/O.
package visit

import (
	"time"

	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Limits on visits. Sizes are in bytes.
const (
	// MaxOpen is how many visits one box has at once.
	MaxOpen = 32
	// MaxOrder bounds an Order as JSON. A command and its variables go on the record.
	MaxOrder = 192 << 10
	MaxPath  = 4096
	// MaxTransfer bounds one file, or one tree, in either direction.
	MaxTransfer = 4 << 30
	// MaxEntries bounds a tree, and the listing of one directory.
	MaxEntries = 200_000
)

// The reasons why a visit is refused or cut short.
const (
	BadOrder problem.Reason = "bad_visit"
	// NotRunning means that the run has ended, or is ending.
	NotRunning problem.Reason = "run_not_running"
	// Closed means that the run is of a kind that takes no visits.
	Closed problem.Reason = "run_takes_no_visits"
	// NotGranted means that the run's grant does not cover the visit.
	NotGranted problem.Reason = "not_granted"
	TooMany    problem.Reason = "too_many_visits"
	// Interrupted means that the box died or ended during the visit, which is never repeated.
	Interrupted problem.Reason = "visit_interrupted"
	// Exhausted means that one of the run's budgets refused the visit, or ended the box during it.
	Exhausted problem.Reason = "budget_exhausted"
	TimedOut  problem.Reason = "visit_timed_out"
	// Abandoned means that the client left, or vanished.
	Abandoned problem.Reason = "visit_abandoned"
	// Outside means that a path, or a link on it, leaves the workspace.
	Outside  problem.Reason = "path_outside_workspace"
	TooLarge problem.Reason = "transfer_too_large"
)

// Order is one visit. It has exactly one of Exec, File, Tool and Checkpoint.
type Order struct {
	Exec *Exec `json:"exec,omitempty"`
	File *File `json:"file,omitempty"`
	// Tool names one of the manifest's tools.
	Tool string `json:"tool,omitempty"`
	// Checkpoint saves the box's files.
	Checkpoint bool `json:"checkpoint,omitzero"`
	// Input says that the client will send stdin, and then mark its end. Without it stdin is empty.
	Input bool `json:"input,omitzero"`
	// Timeout, unless zero, ends the visit that long after it was allowed.
	Timeout time.Duration `json:"timeout_ns,omitzero"`
}

// Exec is a command to run beside the box's program, held as that is.
type Exec struct {
	Argv []string `json:"argv"`
	// Env holds NAME=VALUE pairs, to lay over the box's own.
	Env []string `json:"env,omitempty"`
	// Dir is where it starts. A relative one is under the box's first directory.
	Dir string `json:"dir,omitempty"`
	// Terminal gives it a terminal of this size, all of whose output counts as stdout.
	Terminal *Window `json:"terminal,omitempty"`
}

// Window is the size of a terminal, in characters.
type Window struct {
	Rows uint16 `json:"rows"`
	Cols uint16 `json:"cols"`
}

// Steer is something done to a command while it runs. It has one of its fields.
type Steer struct {
	Window *Window `json:"window,omitempty"`
	// Signal goes to the command's process group.
	Signal Signal `json:"signal,omitempty"`
}

// Signal names a signal that a client may send.
type Signal string

// The signals.
const (
	Interrupt Signal = "INT"
	Terminate Signal = "TERM"
	Quit      Signal = "QUIT"
	HangUp    Signal = "HUP"
	Kill      Signal = "KILL"
)
