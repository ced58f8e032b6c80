package manifest

import (
	"strings"

	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/grant"
)

// ToolName names one of a manifest's tools.
type ToolName string

// Variable is the variable that holds the tool's handle in the box.
func (n ToolName) Variable() string {
	return "BAILEY_TOOL_" + strings.ToUpper(strings.ReplaceAll(string(n), "-", "_"))
}

// Tool is a program that a box may call, bytes in and bytes out, each time in a fresh box.
type Tool struct {
	Description string `json:"description,omitempty"`
	// Capsule and Archive are the paths of a signed contract and its archive.
	// The client reads them; no service does.
	Capsule string `json:"capsule,omitempty"`
	Archive string `json:"archive,omitempty"`
	// Image, if omitted, is the caller's.
	Image Image `json:"image,omitempty"`
	// Command is the whole command. Of a capsule it is the entry point, a path
	// in the archive, and its arguments, and may be omitted.
	Command []string `json:"command,omitempty"`

	Grant     grant.Grant    `json:"grant,omitzero"`
	Egress    []egress.Entry `json:"egress,omitempty"`
	Floor     Floor          `json:"isolation_floor,omitzero"`
	Rung      Rung           `json:"rung,omitzero"`
	Budget    Budget         `json:"budget,omitzero"`
	Resources Resources      `json:"resources,omitzero"`
}

// Signer is a capsule signer's Ed25519 public key, in lowercase hex.
type Signer string

// EverySigner in a ceiling lets a run trust whom it likes.
const EverySigner Signer = "*"
