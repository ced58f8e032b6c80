// Package member reads and writes a fleet's credentials. One is a directory:
//
//	member.json  who it is, where the servers are, and the operator's public keys
//	nats.creds   a NATS user, for any NATS client
//	ca.pem       the authority of the servers' certificates
//	ROLE.key     the signing key of a service or the operator
//	vault.key    the resolver's alone: it opens the tenants' secrets
package member

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/bailey-runtime/bailey/internal/home"
	"github.com/bailey-runtime/bailey/internal/keys"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

const (
	version = 1
	maxSize = 64 << 10
)

// Role is the name of a service, or one of the constants.
type Role string

// The roles that are no service.
const (
	Operator      = Role(trust.Operator)
	Tenant   Role = "tenant"
	Reader   Role = "reader"
)

// Service reports whether the role is one of the five services, and which.
func (r Role) Service() (trust.Service, bool) {
	return trust.Service(r), slices.Contains(trust.Services(), trust.Service(r))
}

// Credential is the public part of a credential, and where the rest is.
type Credential struct {
	Dir     string `json:"-"`
	Version int    `json:"version"`
	Role    Role   `json:"role"`
	// Name is, for a perimeter, its host's id.
	Name string `json:"name"`
	// Tenant is set for a tenant, and for a reader of one tenant's chains.
	Tenant   event.Tenant    `json:"tenant,omitempty"`
	Servers  []string        `json:"servers"`
	Operator trust.PublicKey `json:"operator"`
	// Vault is the X25519 key that secrets are sealed to.
	Vault []byte `json:"vault"`
}

// Is reports whether path is a directory, and so no plain NATS credentials file.
func Is(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// Load reads the credential in dir.
func Load(dir string) (*Credential, error) {
	c, err := load(dir)
	if err != nil {
		return nil, problem.Invalid("bad_credentials", "%s is not a fleet's credential: %v", dir, err).
			Fix("name a directory that `bailey cluster init` or `bailey cluster add` wrote")
	}
	return c, nil
}

func load(dir string) (c *Credential, err error) {
	c = new(Credential)
	if c.Dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	file, err := os.Open(c.path())
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if err := json.NewDecoder(io.LimitReader(file, maxSize)).Decode(c); err != nil {
		return nil, fmt.Errorf("reading member.json: %w", err)
	}
	if c.Version != version {
		return nil, fmt.Errorf("its format is version %d, and this Bailey reads version %d", c.Version, version)
	}
	if _, service := c.Role.Service(); !service && !slices.Contains([]Role{Operator, Tenant, Reader}, c.Role) {
		return nil, fmt.Errorf("there is no role %.40q", c.Role)
	}
	return c, nil
}

// Save writes member.json.
func (c Credential) Save() error {
	c.Version = version
	data, err := json.MarshalIndent(c, "", "  ")
	if err != nil {
		return err
	}
	return home.WriteFile(c.path(), append(data, '\n'))
}

func (c Credential) path() string { return filepath.Join(c.Dir, "member.json") }

// NATSCreds is the path of the NATS user's file.
func (c Credential) NATSCreds() string { return filepath.Join(c.Dir, "nats.creds") }

// CA is the path of the servers' authority.
func (c Credential) CA() string { return filepath.Join(c.Dir, "ca.pem") }

// Keyring is all that a member believes without the roster.
func (c Credential) Keyring() trust.Keyring { return trust.Keyring{trust.Operator: {c.Operator}} }

// Signer reads the signing key of a service or the operator.
func (c Credential) Signer() (trust.Signer, error) { return keys.Read(c.Dir, trust.Service(c.Role)) }

// Outside reports whether the credential is of an account that holds only its own part of the fleet.
func (c Credential) Outside() bool { return c.Role == Tenant || c.Role == Reader }
