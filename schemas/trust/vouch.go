package trust

import (
	"fmt"
	"math"
	"slices"
)

// Position is a sequence in the stream of runs. A key counts from the position
// at which it was added to the one at which it was revoked, so every reader,
// however late, judges an event alike.
type Position uint64

// Positions for what is not in that stream.
const (
	// Ever asks whether the key counted at any time.
	Ever Position = 0
	// Now asks whether it still counts.
	Now Position = math.MaxUint64
)

// Claim is what a signature needs to be true, beyond matching its message.
type Claim struct {
	Service Service
	Key     PublicKey
	At      Position
	// Host is the host that a perimeter's message speaks for, if any.
	Host string
}

// Verifier knows whose each key is.
type Verifier interface {
	// Vouch returns why the claim is false, if it is.
	Vouch(Claim) error
}

// Keyring holds keys that may sign as each service, at any time and for any host.
type Keyring map[Service][]PublicKey

// Vouch implements Verifier.
func (k Keyring) Vouch(c Claim) error {
	if !slices.Contains(k[c.Service], c.Key) {
		return fmt.Errorf("it is signed by %.12s, which is not a key of the %s", c.Key, c.Service)
	}
	return nil
}

// Verify checks that the service signed body in this context.
func (k Keyring) Verify(service Service, sig Signature, context string, body []byte) error {
	return sig.Check(k, Claim{Service: service, At: Now}, context, body)
}

// Check is Verify, and then has the claim vouched for with the key that signed.
func (s Signature) Check(keys Verifier, claim Claim, context string, body []byte) (err error) {
	if claim.Key, err = s.Verify(context, body); err != nil {
		return err
	}
	return keys.Vouch(claim)
}
