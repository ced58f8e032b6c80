// Package trust is how services prove that they wrote a message. Presence in
// a stream proves nothing, because whoever can publish can put anything there.
//
// A signature is the signer's Ed25519 public key in hex, a space, and its
// signature in hex over
//
//	"bailey.message.v1" 0x00 context 0x00 SHA-256(body)
//
// The context of an event is its subject, so an event cannot be moved to
// another run or passed off as another service's.
package trust

import (
	"crypto/ed25519"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/schemas/digest"
)

// Header is the NATS header that carries a Signature.
const Header = "Bailey-Signature"

// Service names one of the five services.
type Service string

// The services.
const (
	Checker    Service = "checker"
	Resolver   Service = "resolver"
	Perimeter  Service = "perimeter"
	Supervisor Service = "supervisor"
	Auditor    Service = "auditor"
)

// Operator is no service. Its key signs changes to the roster, and nothing else.
const Operator Service = "operator"

// Services lists the services in the order in which a run meets them.
func Services() []Service { return []Service{Checker, Resolver, Perimeter, Supervisor, Auditor} }

// PublicKey is an Ed25519 public key. As text it is 64 hex digits.
type PublicKey [ed25519.PublicKeySize]byte

func (k PublicKey) String() string { return hex.EncodeToString(k[:]) }

// MarshalText implements encoding.TextMarshaler.
func (k PublicKey) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (k *PublicKey) UnmarshalText(text []byte) error {
	raw, err := hex.DecodeString(string(text))
	if err != nil || len(raw) != len(k) {
		return fmt.Errorf("%.80q is not a public key: want 64 hex digits", text)
	}
	copy(k[:], raw)
	return nil
}

// Signature is a signer's key and its signature over one message.
type Signature string

// Signer signs as one service.
type Signer struct {
	service Service
	key     ed25519.PrivateKey
}

// NewSigner derives a service's key from its secret seed.
func NewSigner(service Service, seed [ed25519.SeedSize]byte) Signer {
	return Signer{service: service, key: ed25519.NewKeyFromSeed(seed[:])}
}

// Service is the service that s signs as.
func (s Signer) Service() Service { return s.service }

// Public is the key that verifies s's signatures.
func (s Signer) Public() PublicKey { return PublicKey(s.key[ed25519.SeedSize:]) }

// Sign signs body for use in one context.
func (s Signer) Sign(context string, body []byte) Signature {
	return Signature(s.Public().String() + " " + hex.EncodeToString(ed25519.Sign(s.key, signed(context, body))))
}

// SignNote signs the text of a signed note as it is. All that Sign signs holds
// a zero byte and no note does, so neither can pass for the other.
func (s Signer) SignNote(text []byte) ([]byte, error) {
	if slices.Contains(text, 0) {
		return nil, errors.New("a note cannot hold a zero byte")
	}
	return ed25519.Sign(s.key, text), nil
}

func signed(context string, body []byte) []byte {
	sum := digest.Of(body)
	return append([]byte("bailey.message.v1\x00"+context+"\x00"), sum[:]...)
}

// Verify returns the key that signed body. It does not say whose key that is.
func (s Signature) Verify(context string, body []byte) (PublicKey, error) {
	if s == "" {
		return PublicKey{}, errors.New("it is not signed")
	}
	var key PublicKey
	keyText, sigText, _ := strings.Cut(string(s), " ")
	sig, err := hex.DecodeString(sigText)
	if err != nil || key.UnmarshalText([]byte(keyText)) != nil || string(s) != key.String()+" "+hex.EncodeToString(sig) {
		return PublicKey{}, errors.New("its signature is malformed")
	}
	if !ed25519.Verify(key[:], signed(context, body), sig) {
		return PublicKey{}, errors.New("its signature does not match")
	}
	return key, nil
}
