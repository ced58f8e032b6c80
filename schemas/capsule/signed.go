package capsule

import (
	"cmp"
	"crypto/ed25519"
	"encoding/hex"
	"errors"

	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Signed is a contract whose signature holds. That says who signed it, and not
// whether to trust them.
type Signed struct {
	Contract  Contract        `json:"contract"`
	Signer    manifest.Signer `json:"signer"`
	Signature string          `json:"signature"`
}

// Sign returns the signed contract, and the text of its file.
func Sign(c Contract, key SecretKey) (Signed, []byte, error) {
	if err := cmp.Or(c.Artifact.validate(), c.validateNeeds()); err != nil {
		return Signed{}, nil, err
	}
	c.Egress = append([]egress.Entry{}, c.Egress...) // lex-os refuses null
	signed := Signed{Contract: c, Signer: key.Signer(), Signature: hex.EncodeToString(ed25519.Sign(key.private(), c.payload()))}
	text, err := encode(signed, "  ")
	if err == nil && len(text) > MaxFileSize {
		err = problem.Invalid(ReasonBadContract, "the contract would take %d bytes, and the limit is %d KiB", len(text), MaxFileSize>>10).
			Fix("list fewer hosts, or use a wildcard such as *.example.com")
	}
	return signed, text, err
}

// Verify reads a signed contract and checks its signature. No field can ride
// along unsigned: one that is unknown or repeated is an error. Its errors are
// of type *problem.Problem.
func Verify(file []byte) (Signed, error) {
	var signed Signed
	c := &signed.Contract
	c.Egress = []egress.Entry{}
	err := read(file, object(
		field{name: "contract", read: object(
			field{name: "artifact", read: object(
				field{name: "name", read: plain(&c.Artifact.Name)},
				field{name: "version", read: plain(&c.Artifact.Version)},
				field{name: "content_hash", read: plain(&c.Artifact.ContentHash)},
			)},
			field{name: "requires", read: object(
				field{name: "filesystem", read: parsed(&c.Requires.Filesystem)},
				field{name: "network", read: parsed(&c.Requires.Network)},
				field{name: "exec", read: parsed(&c.Requires.Exec)},
			)},
			field{name: "egress", optional: true, read: list(&c.Egress, egress.Parse)},
		)},
		field{name: "signer", read: plain(&signed.Signer)},
		field{name: "signature", read: plain(&signed.Signature)},
	))
	if err != nil {
		return Signed{}, problem.Invalid(ReasonBadContract, "the contract is malformed: %v", err).
			Fix("use the file that `bailey capsule sign` wrote, unchanged")
	}
	if err := c.Artifact.validate(); err != nil {
		return Signed{}, err
	}
	if signed.Signer, err = signed.check(); err != nil {
		return Signed{}, problem.Refused(ReasonBadSignature, "the signature on %s does not hold: %v", c.Artifact, err).
			Fix("get the contract from its publisher again; after any change it must be signed anew")
	}
	if err := c.validateNeeds(); err != nil {
		return Signed{}, err
	}
	return signed, nil
}

func (s Signed) check() (manifest.Signer, error) {
	key, err := parsePublic(string(s.Signer))
	if err != nil {
		return "", err
	}
	signature, err := hex.DecodeString(s.Signature)
	switch {
	case err != nil || len(signature) != ed25519.SignatureSize:
		return "", errors.New("it is not 128 hex digits")
	case !ed25519.Verify(key, s.Contract.payload(), signature):
		return "", errors.New("the contract was changed, or another key signed it")
	}
	return signerOf(key), nil
}
