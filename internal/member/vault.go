package member

import (
	"crypto/ecdh"

	"github.com/bailey-runtime/bailey/internal/keys"
)

// VaultName names the vault's seed among a directory's keys.
const VaultName = "vault"

// VaultKey reads the key that opens the tenants' secrets.
func VaultKey(dir string) (*ecdh.PrivateKey, error) {
	seed, err := keys.Seed(dir, VaultName)
	if err != nil {
		return nil, err
	}
	return ecdh.X25519().NewPrivateKey(seed[:])
}
