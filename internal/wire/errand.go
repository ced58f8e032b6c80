package wire

import (
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/lexicon"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Errand asks the host for a child run. It has one of Spawn and Tool. Nothing in it is checked.
type Errand struct {
	Spawn *Spawn    `json:"spawn,omitempty"`
	Tool  *ToolCall `json:"tool,omitempty"`
}

// Spawn proposes a child.
type Spawn struct {
	// Manifest is the text of a manifest, JSON or YAML.
	Manifest []byte              `json:"manifest"`
	Argv     []Raw               `json:"argv,omitempty"`
	Lex      *lexicon.Invocation `json:"lex,omitempty"`
	Env      []Raw               `json:"env,omitempty"`
	// Workspace gives the child a copy of the parent's /workspace.
	Workspace bool `json:"workspace,omitzero"`
	// Tools are the handles that the child is to have too.
	Tools []ToolCall `json:"tools,omitempty"`
}

// ToolCall names a tool, and shows its handle.
type ToolCall struct {
	Name   Raw `json:"name"`
	Handle Raw `json:"handle"`
}

// Report is how a child run ended. It labels the output that came before it.
type Report struct {
	Run     string `json:"run_id"`
	Outcome string `json:"outcome"`
	// Status is what `bailey run` would exit with.
	Status           uint8         `json:"status"`
	Tool             string        `json:"tool,omitempty"`
	Digest           digest.Digest `json:"digest,omitzero"`
	Rung             string        `json:"rung,omitempty"`
	SecurityBoundary bool          `json:"security_boundary"`
	CommandsUsed     uint64        `json:"commands_used"`
	APICallsUsed     uint64        `json:"api_calls_used"`
	MoneyMillionths  uint64        `json:"money_spent_millionths"`
	// Problem explains what Outcome and Status do not, and Findings a Lex program that was refused.
	Problem  *problem.Problem  `json:"problem,omitempty"`
	Findings []lexicon.Finding `json:"findings,omitempty"`
}
