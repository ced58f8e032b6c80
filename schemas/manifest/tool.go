package manifest

import (
	"strings"

	"github.com/bailey-runtime/bailey/internal/lazy"
	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// ReasonNoSuchTool marks a name that is none of a manifest's tools.
const ReasonNoSuchTool problem.Reason = "no_such_tool"

var (
	toolName = lazy.Regexp(`^[A-Za-z][A-Za-z0-9_-]*$`)
	lowerHex = lazy.Regexp(`^[0-9a-f]*$`)
)

// ToolName names one of a manifest's tools.
type ToolName string

// ParseToolName reads a tool's name. Its errors are of type *problem.Problem.
func ParseToolName(text string) (ToolName, error) {
	if len(text) > MaxToolNameSize || !toolName().MatchString(text) {
		return "", invalid("%.80q is not a tool's name", text).Fix("use up to %d letters, digits, - and _, starting with a letter", MaxToolNameSize)
	}
	return ToolName(text), nil
}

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

// stated is the tool's limits as a manifest, with nothing filled in.
func (t Tool) stated() Manifest {
	return Manifest{Grant: t.Grant, Egress: t.Egress, Floor: t.Floor, Rung: t.Rung, Budget: t.Budget, Resources: t.Resources, Image: t.Image}
}

// Tool returns one of m's tools, or a *problem.Problem that lists those that it has.
func (m Manifest) Tool(name ToolName) (Tool, error) {
	tool, found := m.Tools[name]
	if found {
		return tool, nil
	}
	fix := "the run has no tools; a manifest names them under tools"
	if len(m.Tools) > 0 {
		var names []string
		for _, name := range m.ToolNames() {
			names = append(names, string(name))
		}
		fix = "use one of " + strings.Join(names, ", ")
	}
	return Tool{}, problem.Refused(ReasonNoSuchTool, "the manifest has no tool named %.80q", name).Fix("%s", fix)
}

// ForTool returns the manifest of one call of a tool, with all that it omits
// filled in. m is the result of Inherit, and valid. The call has none of m's
// secrets, commands, mounts or tools, and is bound by m's rules and prices.
func (m Manifest) ForTool(name ToolName) (Manifest, error) {
	tool, err := m.Tool(name)
	if err != nil {
		return Manifest{}, err
	}
	return m.call(tool), nil
}

func (m Manifest) call(tool Tool) Manifest {
	call := m.beget(tool.stated())
	if call.Rung == RungSeL4 {
		call.Image = tool.Image // It has no use for its caller's.
	}
	call.Recovery = Recovery{CheckpointEverySecs: new(uint64), MaxReprovisions: new(uint64)}
	call.Signers = m.Signers
	return Inherit(call, m.asParent())
}

// Signer is a capsule signer's Ed25519 public key, in lowercase hex.
type Signer string

// EverySigner in a ceiling lets a run trust whom it likes.
const EverySigner Signer = "*"

// ParseSigner reads a key in either case, and refuses EverySigner. Its errors are of type *problem.Problem.
func ParseSigner(text string) (Signer, error) {
	const digits = 64
	key := strings.ToLower(text)
	if len(key) != digits || !lowerHex().MatchString(key) {
		return "", invalid("a signer is a public key of exactly %d hex digits", digits).
			Fix("give the public key that `bailey capsule keygen` printed")
	}
	return Signer(key), nil
}
