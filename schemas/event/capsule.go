package event

import (
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/manifest"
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
