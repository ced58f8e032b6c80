package merkle

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bailey-runtime/bailey/schemas/digest"
)

// cosignatureV1 is the signature type that C2SP's tlog-cosignature gives Ed25519.
const cosignatureV1 = 0x04

// Cosigner is a witness's key.
type Cosigner struct{ key ed25519.PrivateKey }

// NewCosigner derives the key from its secret seed.
func NewCosigner(seed [ed25519.SeedSize]byte) Cosigner {
	return Cosigner{key: ed25519.NewKeyFromSeed(seed[:])}
}

func (c Cosigner) public() []byte { return c.key[ed25519.SeedSize:] }

func (c Cosigner) name() string { return fmt.Sprintf("bailey-witness/%x", c.public()[:8]) }

func (c Cosigner) id() []byte {
	sum := digest.Of([]byte(c.name()), []byte{'\n', cosignatureV1}, c.public())
	return sum[:4]
}

// VerifierKey is what a third party needs to check a cosignature, in the form of C2SP's signed-note.
func (c Cosigner) VerifierKey() string {
	return fmt.Sprintf("%s+%x+%s", c.name(), c.id(), base64.StdEncoding.EncodeToString(slices.Concat([]byte{cosignatureV1}, c.public())))
}

// Cosign adds a signature to a checkpoint that Open has accepted. It says that
// at this time the witness knew of no larger head, and of none that conflicts.
func (c Cosigner) Cosign(signed string, at time.Time) string {
	text, _, _ := strings.Cut(signed, "\n\n")
	signature := ed25519.Sign(c.key, fmt.Appendf(nil, "cosignature/v1\ntime %d\n%s\n", at.Unix(), text))
	stamped := slices.Concat(c.id(), binary.BigEndian.AppendUint64(nil, uint64(at.Unix())), signature)
	return fmt.Sprintf("%s— %s %s\n", signed, c.name(), base64.StdEncoding.EncodeToString(stamped))
}
