package lexicon

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/route"
)

// GrantChange is the least that must be allowed besides, said in two ways.
type GrantChange struct {
	Manifest Fields   `json:"manifest"`
	Flags    []string `json:"flags"`
}

// Fields are a manifest's: levels to set, and entries to add to its lists.
type Fields struct {
	Grant  Levels         `json:"grant,omitzero"`
	Egress []egress.Entry `json:"egress,omitempty"`
	HTTP   []route.Scope  `json:"http,omitempty"`
}

// Levels is a grant in which None means no change.
type Levels struct {
	Filesystem grant.Filesystem `json:"filesystem,omitzero"`
	Network    grant.Network    `json:"network,omitzero"`
	Exec       grant.Exec       `json:"exec,omitzero"`
}

// Spelled is a level as flags and messages have it, such as "read-write".
func Spelled[L interface{ String() string }](level L) string {
	return strings.Replace(strings.ToLower(level.String()), "read", "read-", 1)
}

// Change adds the flags that say the same as f.
func (f Fields) Change() *GrantChange {
	var flags []string
	if level := f.Grant.Filesystem; level != grant.FilesystemNone {
		flags = append(flags, "--fs", Spelled(level))
	}
	// --allow implies the level.
	if level := f.Grant.Network; level != grant.NetworkNone && len(f.Egress) == 0 {
		flags = append(flags, "--net", Spelled(level))
	}
	if level := f.Grant.Exec; level != grant.ExecNone {
		flags = append(flags, "--exec", Spelled(level))
	}
	for _, entry := range f.Egress {
		flags = append(flags, "--allow", entry.String())
	}
	for _, scope := range f.HTTP {
		flags = append(flags, "--http", scope.String())
	}
	return &GrantChange{Manifest: f, Flags: flags}
}

// String is f as JSON.
func (f Fields) String() string {
	text, err := json.Marshal(f)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// join may change f's lists in place.
func (f Fields) join(other Fields) Fields {
	f.Grant = Levels(grant.Grant(f.Grant).Join(grant.Grant(other.Grant)))
	for _, entry := range other.Egress {
		if !(egress.Policy{Entries: f.Egress}).Covers(entry) {
			f.Egress = append(f.Egress, entry)
		}
	}
	for _, scope := range other.HTTP {
		if !slices.ContainsFunc(f.HTTP, func(s route.Scope) bool { return s.String() == scope.String() }) {
			f.HTTP = append(f.HTTP, scope)
		}
	}
	return f
}
