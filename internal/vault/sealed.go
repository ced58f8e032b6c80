// Package vault carries a fleet's secrets from a tenant to the worker that
// holds its run, without their crossing the bus in the clear.
//
// All sealing is HPKE (RFC 9180) in base mode, with DHKEM(X25519, HKDF-SHA256),
// HKDF-SHA256 and ChaCha20-Poly1305. A ciphertext is the encapsulated key and then
// the sealed value, which was first padded with spaces to a multiple of 256 bytes.
//
// # A stored secret, version 1
//
// The key NAME of the tenant's bucket bailey_secrets holds
//
//	{"version": 1, "hosts": [ENTRY...], "metered": BOOL, "vault": BASE64, "sealed": BASE64}
//
// where vault is the public key that the value is sealed to. The HPKE info is
//
//	"bailey.secret.v1\n" TENANT "\n" NAME "\n" METERED "\n" and each ENTRY with "\n"
//
// so it opens under no other tenant, name or binding. Anyone can seal to a
// public key: that a secret is the tenant's own rests on who can write its bucket.
//
// # A worker's request, version 1
//
// A worker signs a [Request] with a key made for it alone, and publishes it on
// bailey.vault.request. A resolver signs its answer in the context
// "bailey.vault.answer.v1 " and the request's SHA-256 in hex. The answer holds a
// problem, or the secret in the form above, sealed to the request's key with that
// context in place of "bailey.secret.v1".
package vault

import (
	"bytes"
	"crypto/ecdh"
	"crypto/hpke"
	"errors"
	"fmt"

	"github.com/bailey-runtime/bailey/internal/secrets"
	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/manifest"
)

const (
	version = 1
	// atRest is the purpose of a stored secret.
	atRest = "bailey.secret.v1"
	// padding keeps a ciphertext's length from saying what kind of key it holds.
	padding = 256
)

var (
	errDamaged  = errors.New("it is damaged, or was sealed for another tenant, name or hosts")
	errOtherKey = errors.New("it is sealed to a vault key that has been replaced")
)

type sealed struct {
	Version int            `json:"version"`
	Hosts   []egress.Entry `json:"hosts"`
	Metered bool           `json:"metered"`
	To      []byte         `json:"vault"`
	Value   []byte         `json:"sealed"`
}

// label is what a sealed secret must be opened as.
type label struct {
	purpose string
	tenant  event.Tenant
	name    manifest.SecretName
}

func (l label) info(s sealed) []byte {
	info := fmt.Appendf(nil, "%s\n%s\n%s\n%t\n", l.purpose, l.tenant, l.name, s.Metered)
	for _, host := range s.Hosts {
		info = fmt.Appendf(info, "%s\n", host)
	}
	return info
}

func (l label) seal(to []byte, secret secrets.Secret) (sealed, error) {
	if err := secret.Validate(); err != nil {
		return sealed{}, err
	}
	key, err := hpke.DHKEM(ecdh.X25519()).NewPublicKey(to)
	if err != nil {
		return sealed{}, fmt.Errorf("the key to seal to is unusable: %w", err)
	}
	value := secret.Value.Reveal()
	plain := bytes.Repeat([]byte{' '}, (len(value)+padding-1)/padding*padding)
	copy(plain, value)
	s := sealed{Version: version, Hosts: secret.Hosts, Metered: secret.Metered, To: to}
	s.Value, err = hpke.Seal(key, hpke.HKDFSHA256(), hpke.ChaCha20Poly1305(), l.info(s), plain)
	return s, err
}

// open returns errors that quote nothing of s.
func (l label) open(with *ecdh.PrivateKey, s sealed) (secrets.Secret, error) {
	secret, err := s.binding(l.name, with.PublicKey().Bytes())
	if err != nil {
		return secrets.Secret{}, err
	}
	key, err := hpke.NewDHKEMPrivateKey(with)
	if err != nil {
		return secrets.Secret{}, err
	}
	plain, err := hpke.Open(key, hpke.HKDFSHA256(), hpke.ChaCha20Poly1305(), l.info(s), s.Value)
	if err == nil {
		secret.Value, err = secrets.ParseValue(plain)
	}
	if err != nil {
		return secrets.Secret{}, errDamaged
	}
	return secret, nil
}

// binding is the secret without its value. Only open shows that it is true.
func (s sealed) binding(name manifest.SecretName, to []byte) (secrets.Secret, error) {
	secret := secrets.Secret{Name: name, Hosts: s.Hosts, Metered: s.Metered}
	switch {
	case s.Version > version:
		return secrets.Secret{}, fmt.Errorf("it has format version %d, and this Bailey reads up to %d", s.Version, version)
	case s.Version != version || secret.ValidateBinding() != nil:
		return secrets.Secret{}, errDamaged
	case !bytes.Equal(s.To, to):
		return secret, errOtherKey
	}
	return secret, nil
}
