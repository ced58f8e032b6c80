package capsule

import (
	"bytes"
	"crypto/ed25519"
	"encoding/hex"
	"fmt"
	"strings"

	"filippo.io/edwards25519"

	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// SecretKey is an Ed25519 seed. Its file holds that in hex, as lex-os prints it.
type SecretKey [ed25519.SeedSize]byte

// ParseSecretKey reads a key file. Its error quotes none of it.
func ParseSecretKey(file []byte) (SecretKey, error) {
	seed, err := hex.DecodeString(strings.TrimSpace(Text(file)))
	if err != nil || len(seed) != ed25519.SeedSize {
		return SecretKey{}, problem.Invalid(ReasonBadKey, "a key file holds 64 hex digits and nothing else, and this does not").
			Fix("use the file that `bailey capsule keygen` wrote, or save lex-os's secret_key in one")
	}
	return SecretKey(seed), nil
}

// File is the text that ParseSecretKey reads.
func (k SecretKey) File() []byte { return []byte(hex.EncodeToString(k[:]) + "\n") }

// Signer is the public half.
func (k SecretKey) Signer() manifest.Signer {
	return signerOf(k.private().Public().(ed25519.PublicKey))
}

func (k SecretKey) private() ed25519.PrivateKey { return ed25519.NewKeyFromSeed(k[:]) }

func signerOf(key ed25519.PublicKey) manifest.Signer { return manifest.Signer(hex.EncodeToString(key)) }

// parsePublic refuses a key of small order, under which anyone can sign
// anything, and a second spelling of a point.
func parsePublic(text string) (ed25519.PublicKey, error) {
	key, err := hex.DecodeString(text)
	if err != nil || len(key) != ed25519.PublicKeySize {
		return nil, fmt.Errorf("the key %.70q is not 64 hex digits", text)
	}
	point, err := new(edwards25519.Point).SetBytes(key)
	switch {
	case err != nil || !bytes.Equal(point.Bytes(), key):
		return nil, fmt.Errorf("%s is not an Ed25519 public key", text)
	case point.MultByCofactor(point).Equal(edwards25519.NewIdentityPoint()) == 1:
		return nil, fmt.Errorf("%s is a weak key, under which anyone can sign", text)
	}
	return key, nil
}

// Keyring lists the signers that a consumer trusts.
type Keyring struct {
	Trusted []manifest.Signer `json:"trusted"`
}

// ParseKeyring reads a keyring. Its errors are of type *problem.Problem.
func ParseKeyring(file []byte) (Keyring, error) {
	var ring Keyring
	err := read(file, object(field{name: "trusted", read: list(&ring.Trusted, func(text string) (manifest.Signer, error) {
		key, err := parsePublic(strings.TrimSpace(text))
		return signerOf(key), err
	})}))
	if err != nil {
		return Keyring{}, problem.Invalid(ReasonBadKeyring, "the keyring is malformed: %v", err).
			Fix(`write {"trusted": ["KEY"]}, with each publisher's public key`)
	}
	return ring, nil
}

// File is the text that ParseKeyring reads.
func (k Keyring) File() []byte {
	text, _ := encode(Keyring{append([]manifest.Signer{}, k.Trusted...)}, "  ") // strings always encode
	return text
}
