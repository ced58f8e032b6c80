package cluster

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"strings"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"
)

const rootName = "nats"

// root is the one secret from which the keys of the NATS operator and of every
// account are derived. A backup of it therefore never goes out of date.
type root [32]byte

func (r root) derive(purpose string) []byte {
	mac := hmac.New(sha256.New, r[:])
	mac.Write([]byte("bailey.cluster.v1\x00" + purpose))
	return mac.Sum(nil)
}

func (r root) pair(kind nkeys.PrefixByte, purpose string) nkeys.KeyPair {
	pair, _ := nkeys.FromRawSeed(kind, r.derive(purpose)) // fails only for a seed of another length
	return pair
}

func (r root) operator() nkeys.KeyPair { return r.pair(nkeys.PrefixByteOperator, "operator") }

func (r root) account(name accountName) nkeys.KeyPair {
	return r.pair(nkeys.PrefixByteAccount, "account "+string(name))
}

func (r root) id(name accountName) string { return publicKey(r.account(name)) }

// feed names the consumer that fills an account's mirror. Services may delete
// consumers but not list them, so it is a name that they cannot guess.
func (r root) feed(name accountName) string {
	return "mirror-" + hex.EncodeToString(r.derive("feed " + string(name))[:16])
}

func publicKey(pair nkeys.KeyPair) string {
	public, _ := pair.PublicKey() // fails only for a damaged seed
	return public
}

// sign makes the same token of the same edition every time. The library would
// date it by the clock, in seconds, and of two tokens of one second a server
// that was away could bring back the one without a revocation.
func (r root) sign(claims *jwt.AccountClaims, of edition) (string, error) {
	token, err := claims.Encode(r.operator())
	if err != nil {
		return "", err
	}
	claims.IssuedAt, claims.ID = of.IssuedAt, of.Claims.String()
	payload, err := json.Marshal(claims)
	if err != nil {
		return "", err
	}
	header, _, _ := strings.Cut(token, ".")
	token = header + "." + base64.RawURLEncoding.EncodeToString(payload)
	signature, err := r.operator().Sign([]byte(token))
	return token + "." + base64.RawURLEncoding.EncodeToString(signature), err
}
