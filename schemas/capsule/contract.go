// Package capsule reads and writes lex-os's signed contracts and keyrings.
//
// A signed contract is
//
//	{"contract": {"artifact": {"name", "version", "content_hash"}, "requires": GRANT, "egress": [ENTRY...]},
//	 "signer": KEY, "signature": SIGNATURE}
//
// and a keyring is {"trusted": [KEY...]}. Keys and signatures are Ed25519, in
// hex, and content_hash is the SHA-256 of the archive.
//
// Let C be the contract as compact JSON, with its fields in the order above,
// each level as its rank, and the entries sorted. With D for
// "lex.os.capsule.contract.v1", the signed bytes are D, a zero byte and C. The
// contract's id is the SHA-256 of D and C. D is the format's only version.
package capsule

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"unicode"

	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Limits. Sizes are in bytes.
const (
	// MaxFileSize bounds a signed contract, a keyring and a key file.
	MaxFileSize = 32 << 10
	MaxNameSize = 128
)

// The reasons of this package's problems.
const (
	ReasonBadContract problem.Reason = "bad_contract"
	ReasonBadKeyring  problem.Reason = "bad_keyring"
	ReasonBadKey      problem.Reason = "bad_key"
	// ReasonBadSignature marks a contract that is not as its signer left it.
	ReasonBadSignature problem.Reason = "bad_signature"
)

const domain = "lex.os.capsule.contract.v1"

// Contract binds an archive to all that its program needs.
type Contract struct {
	Artifact Artifact       `json:"artifact"`
	Requires grant.Grant    `json:"requires"`
	Egress   []egress.Entry `json:"egress"`
}

// Artifact names an archive.
type Artifact struct {
	Name        string      `json:"name"`
	Version     string      `json:"version"`
	ContentHash ContentHash `json:"content_hash"`
}

// String is NAME@VERSION.
func (a Artifact) String() string { return a.Name + "@" + a.Version }

// ContentHash is a SHA-256 sum in hex. It keeps its case, which is signed.
type ContentHash string

// Digest is zero if h is malformed.
func (h ContentHash) Digest() digest.Digest {
	sum, _ := digest.Parse(strings.ToLower(string(h)))
	return sum
}

// ID names the contract, whoever signed it.
func (c Contract) ID() digest.Digest { return digest.Of([]byte(domain), c.canonical()) }

func (c Contract) payload() []byte { return append([]byte(domain+"\x00"), c.canonical()...) }

// canonical relies on Artifact.validate: of the characters that Go and lex-os
// escape differently, it lets none into a name.
func (c Contract) canonical() []byte {
	type ranks struct {
		Filesystem uint8 `json:"filesystem"`
		Network    uint8 `json:"network"`
		Exec       uint8 `json:"exec"`
	}
	entries := []string{}
	for _, entry := range c.Egress {
		entries = append(entries, entry.String())
	}
	slices.Sort(entries)
	text, _ := encode(struct { // strings and numbers always encode
		Artifact Artifact `json:"artifact"`
		Requires ranks    `json:"requires"`
		Egress   []string `json:"egress"`
	}{c.Artifact, ranks{uint8(c.Requires.Filesystem), uint8(c.Requires.Network), uint8(c.Requires.Exec)}, entries}, "")
	return bytes.TrimSuffix(text, []byte("\n"))
}

func encode[T any](value T, indent string) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	err := encoder.Encode(value)
	return text.Bytes(), err
}

func (a Artifact) validate() error {
	unfit := func(r rune) bool { return !unicode.IsGraphic(r) || r == unicode.ReplacementChar }
	for _, part := range [][2]string{{"name", a.Name}, {"version", a.Version}} {
		if text := part[1]; text == "" || len(text) > MaxNameSize || strings.ContainsFunc(text, unfit) {
			return problem.Invalid(ReasonBadContract, "the artifact's %s is %.60q", part[0], text).
				Fix("use 1 to %d bytes of printable UTF-8, as in pdf-tool@1.2.0", MaxNameSize)
		}
	}
	if a.ContentHash.Digest().IsZero() {
		return problem.Invalid(ReasonBadContract, "the content hash %.80q is not a SHA-256 sum", a.ContentHash).
			Fix("give the 64 hex digits that sha256sum prints for the archive")
	}
	return nil
}

// validateNeeds holds the grant and the list to a manifest's rules, so a list
// cannot stand beside a level that has no way out.
func (c Contract) validateNeeds() error {
	if err := (manifest.Manifest{Grant: c.Requires, Egress: c.Egress}).Validate(); err != nil {
		return problem.Invalid(ReasonBadContract, "in what the contract requires, %v", err).
			Fix("its publisher must %s, and sign again", problem.From(err).Hint)
	}
	return nil
}
