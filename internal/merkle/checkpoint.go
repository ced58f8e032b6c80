package merkle

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"

	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

// sizeBits bounds a tree's size. Beyond it, tlog's arithmetic overflows and does not end.
const sizeBits = 62

// Origin names a log, and is the name under which its checkpoints are signed.
type Origin string

// OriginOf names the log of those who believe these keys. It goes by the
// operator's key, which outlasts every auditor. The oldest homes have none.
func OriginOf(base trust.Keyring) Origin {
	for _, service := range []trust.Service{trust.Operator, trust.Auditor} {
		if keys := base[service]; len(keys) > 0 {
			return Origin("bailey/" + keys[0].String())
		}
	}
	return "bailey/"
}

// Checkpoint is the head of a log at one size.
type Checkpoint struct {
	Origin Origin        `json:"origin"`
	Size   uint64        `json:"size"`
	Root   digest.Digest `json:"root"`
}

func (c Checkpoint) text() string {
	return fmt.Sprintf("%s\n%d\n%s\n", c.Origin, c.Size, base64.StdEncoding.EncodeToString(c.Root[:]))
}

func parse(text string) (Checkpoint, error) {
	if lines := strings.Split(text, "\n"); len(lines) == 4 {
		size, sizeErr := strconv.ParseUint(lines[1], 10, sizeBits)
		root, rootErr := base64.StdEncoding.DecodeString(lines[2])
		if sizeErr == nil && rootErr == nil && len(root) == len(digest.Digest{}) {
			if c := (Checkpoint{Origin: Origin(lines[0]), Size: size, Root: digest.Digest(root)}); c.text() == text {
				return c, nil
			}
		}
	}
	return Checkpoint{}, errors.New("the checkpoint is not an origin, a size and a root")
}

func verifier(origin Origin, key trust.PublicKey) (note.Verifier, error) {
	encoded, err := note.NewEd25519VerifierKey(string(origin), key[:])
	if err != nil {
		return nil, err
	}
	return note.NewVerifier(encoded)
}

// logSigner takes its name and key ID from the verifier of the same key.
type logSigner struct {
	note.Verifier
	signer trust.Signer
}

func (s logSigner) Sign(text []byte) ([]byte, error) { return s.signer.SignNote(text) }

func (c Checkpoint) sign(signer trust.Signer) (string, error) {
	v, err := verifier(c.Origin, signer.Public())
	if err != nil {
		return "", err
	}
	signed, err := note.Sign(&note.Note{Text: c.text()}, logSigner{Verifier: v, signer: signer})
	return string(signed), err
}

// Open reads a checkpoint that this key signed. It passes over other signatures.
func Open(signed string, key trust.PublicKey) (Checkpoint, error) {
	origin, _, _ := strings.Cut(signed, "\n")
	v, err := verifier(Origin(origin), key)
	if err != nil {
		return Checkpoint{}, fmt.Errorf("%.80q cannot be a checkpoint's origin", origin)
	}
	opened, err := note.Open([]byte(signed), note.VerifierList(v))
	if err != nil {
		return Checkpoint{}, fmt.Errorf("the checkpoint is not a note signed by %.12s", key)
	}
	return parse(opened.Text)
}
