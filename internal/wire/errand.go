package wire

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/lexicon"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// The limits of an errand. Sizes are in bytes.
const (
	// MaxErrands is how many errands of one box the host serves at once. It is
	// more than a run may have children, so that a program meets that limit, on the record.
	MaxErrands = 24
	// MaxManifest and MaxProgram are what a run's request can hold. A program
	// is its command or its Lex sources, and its variables.
	MaxManifest = 64 << 10
	MaxProgram  = 192 << 10
	MaxHandles  = 64
	// MaxHandle bounds a tool's name, and its handle.
	MaxHandle = 256
)

// Errand asks the host for a child run. It has one of Spawn and Tool. Only its size is checked.
type Errand struct {
	Spawn *Spawn    `json:"spawn,omitempty"`
	Tool  *ToolCall `json:"tool,omitempty"`
}

// Check refuses an errand that is over a limit, or is not exactly one thing.
func (e Errand) Check() error {
	switch {
	case (e.Spawn == nil) == (e.Tool == nil):
		return problem.Invalid("bad_errand", "an errand is either a spawn or a call of a tool").Fix("Use `bailey-guest spawn` or `bailey-guest tool`.")
	case e.Tool != nil:
		return e.Tool.check()
	default:
		return e.Spawn.check()
	}
}

func tooLarge(what string, limit int, unit string) *problem.Problem {
	return problem.Invalid("errand_too_large", "%s may have %d %s at most", what, limit, unit)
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

func (s Spawn) check() error {
	switch {
	case len(s.Manifest) > MaxManifest:
		return tooLarge("a child's manifest", MaxManifest, "bytes").Fix("Check that --manifest names the right file.")
	case s.ProgramSize() > MaxProgram:
		return tooLarge("a child's command or compressed Lex program, with its variables,", MaxProgram, "bytes").
			Fix("Pass long data with --stdin, or in a file with --workspace.")
	case len(s.Tools) > MaxHandles:
		return tooLarge("a child", MaxHandles, "tools").Fix("Name each tool once.")
	}
	for _, tool := range s.Tools {
		if err := tool.check(); err != nil {
			return err
		}
	}
	return nil
}

// ProgramSize is about what the program takes in a request.
func (s Spawn) ProgramSize() (size int) {
	if s.Lex != nil {
		text, _ := json.Marshal(s.Lex) // One that cannot be encoded cannot be sent.
		size = len(text)
	}
	for _, word := range slices.Concat(s.Argv, s.Env) {
		size += len(word) + len(`"",`)
	}
	return size
}

// ToolCall names a tool, and shows its handle.
type ToolCall struct {
	Name   Raw `json:"name"`
	Handle Raw `json:"handle"`
}

func (t ToolCall) check() error {
	if max(len(t.Name), len(t.Handle)) > MaxHandle {
		return tooLarge("a tool's name or handle", MaxHandle, "bytes").Fix("Use the name in the run's manifest, and leave its variable as it was set.")
	}
	return nil
}

// HandleVariable is manifest.ToolName.Variable, for a guest, which does not link a YAML parser.
func HandleVariable(tool string) string {
	return "BAILEY_TOOL_" + strings.ToUpper(strings.ReplaceAll(tool, "-", "_"))
}

// Result is how an errand ended: with a Report, or else with a Problem and any Findings behind it.
type Result struct {
	Report   *Report           `json:"report,omitempty"`
	Problem  *problem.Problem  `json:"problem,omitempty"`
	Findings []lexicon.Finding `json:"findings,omitempty"`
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
