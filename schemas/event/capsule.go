package event

import (
	"cmp"
	"io/fs"
	"path"

	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Content names a string of bytes in the tenant's blob store. The zero value is empty.
type Content struct {
	Size int64         `json:"size"`
	Ref  digest.Digest `json:"ref,omitzero"`
}

// Capsule is a signed package as its consumer presents it. Only the checker says whether it is genuine.
type Capsule struct {
	// Contract is the text of the signed file.
	Contract string  `json:"contract"`
	Archive  Content `json:"archive"`
	// Entry is a path in the archive. Omitted, it is src/main.lex.
	Entry string `json:"entry,omitempty"`
	// Args follow the entry point. For a Lex program they are a function and its JSON arguments.
	Args []string `json:"args,omitempty"`
	// InstallOnly ends the run once the capsule has passed the gates.
	InstallOnly bool `json:"install_only,omitzero"`
}

// Installed is a capsule that has passed every gate.
type Installed struct {
	// Tool is the tool that it is. It is omitted for the run's own program.
	Tool        manifest.ToolName `json:"tool,omitempty"`
	Name        string            `json:"name"`
	Version     string            `json:"version"`
	Signer      manifest.Signer   `json:"signer"`
	ContractID  digest.Digest     `json:"contract_id"`
	ContentHash digest.Digest     `json:"content_hash"`
	// Files is the tree that the archive holds.
	Files digest.Digest `json:"files"`
}

// DefaultEntry is a capsule's entry point unless another is named.
const DefaultEntry = "src/main.lex"

// CapsuleCall is a capsule with the entry point and arguments of a tool's command, which may be empty.
func CapsuleCall(command []string) Capsule {
	if len(command) == 0 {
		return Capsule{}
	}
	return Capsule{Entry: command[0], Args: command[1:]}
}

// EntryPoint is the clean path of what runs.
func (c Capsule) EntryPoint() string { return path.Clean(cmp.Or(c.Entry, DefaultEntry)) }

// IsLex reports whether the entry point is checked, and then interpreted.
func (c Capsule) IsLex() bool { return path.Ext(c.EntryPoint()) == ".lex" }

// IsPure reports whether the entry point is a pure tool: one C function, as source or as an object file.
func IsPure(entry string) bool { return path.Ext(entry) == ".c" || path.Ext(entry) == ".o" }

// Words is the entry point and what follows it.
func (c Capsule) Words() []string { return append([]string{c.EntryPoint()}, c.Args...) }

// Validate leaves the contract and the archive to the checker's gates, whose verdict goes on the record.
func (c Capsule) Validate() error {
	switch {
	case c.Archive.Size < 0:
		return problem.Invalid(BadRequest, "the capsule's archive has a negative size").Fix("give its length in bytes")
	case !fs.ValidPath(c.EntryPoint()):
		return problem.Invalid(BadRequest, "the entry point %.200q is not a path inside the capsule", c.Entry).
			Fix("write it from the top of the archive, as in bin/tool; a script names its interpreter after #!")
	}
	return Program{Argv: c.Words()}.Validate()
}
