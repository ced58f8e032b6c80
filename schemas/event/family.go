package event

import (
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Limits on child runs, of which a tool call is one.
const (
	// MaxGenerations is how far below a run that a client asked for a child may be.
	MaxGenerations = 4
	// MaxOpenChildren is how many children one run may have at once.
	MaxOpenChildren = 16
	// MaxChildren is how many one run may have over its life, tool calls included.
	MaxChildren = 10_000
	// MaxInput is the most that a child reads on stdin.
	MaxInput = 16 << 20
)

// Parent is the box that asked for a run. The claim counts only if that box's
// own effect.allowed event holds the very same request.
type Parent struct {
	Run     RunID   `json:"run"`
	Attempt Attempt `json:"attempt"`
	// Tool is set if the run is a call of that tool of the parent's.
	Tool manifest.ToolName `json:"tool,omitempty"`
}

// ToolPin fixes what one of the manifest's tools is.
type ToolPin struct {
	Name        manifest.ToolName `json:"name"`
	ImageDigest digest.Digest     `json:"image_digest,omitzero"`
	Capsule     *Capsule          `json:"capsule,omitempty"`
	// Env holds the variables of the tool's image, or of the caller's if it has none.
	Env []string `json:"env,omitempty"`
}

// Child is a run that a box asked for. The supervisor submits it.
type Child struct {
	Run     RunID        `json:"run"`
	Request RunRequested `json:"request"`
}

// ChildEnded is how a child ended, and ties its sealed chain into its parent's.
type ChildEnded struct {
	Run     RunID             `json:"run"`
	Outcome Outcome           `json:"outcome"`
	Tool    manifest.ToolName `json:"tool,omitempty"`
	// Digest is the tool's: that of its archive, or else of its image, or else of its command.
	Digest           digest.Digest `json:"digest,omitzero"`
	Rung             manifest.Rung `json:"rung,omitempty"`
	SecurityBoundary bool          `json:"security_boundary"`
	AuditHead        digest.Digest `json:"audit_head,omitzero"`
	// Denials counts the effects that it, and the runs below it, were denied and did not expect to be.
	Denials uint64 `json:"denials,omitzero"`
}

// ChildRecalled has a child killed, because nobody waits for it any more.
type ChildRecalled struct {
	Step
	Child   RunID            `json:"child"`
	Problem *problem.Problem `json:"problem"`
}

// ToolRevoke takes a tool away from a run and from all that descend from it,
// for good. Calls in flight are killed.
type ToolRevoke struct {
	Tool manifest.ToolName `json:"tool"`
}
