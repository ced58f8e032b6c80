package cluster

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"

	"github.com/bailey-runtime/bailey/internal/home"
	"github.com/bailey-runtime/bailey/internal/keys"
	"github.com/bailey-runtime/bailey/internal/member"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

// drafts holds the credentials that the state on disk may not name yet.
const drafts = ".drafts"

// DirOf is where a credential is written.
func (c *Cluster) DirOf(issued Issued) string { return c.path("members", issued.dirName()) }

// issue drafts the member's next credential, and adds it to the state in memory.
func (c *Cluster) issue(who Who, tenant event.Tenant) (Issued, error) {
	_, ever := c.state.live(who)
	issued := Issued{Who: who, Serial: ever + 1, Tenant: tenant}
	if _, err := os.Lstat(c.DirOf(issued)); !errors.Is(err, fs.ErrNotExist) {
		return issued, problem.Refused("credential_exists", "%s is in the way of the new credential", c.DirOf(issued)).Fix("move it elsewhere")
	}
	credential := member.Credential{Dir: c.path(drafts, issued.dirName()), Role: who.Role, Name: who.Name, Tenant: tenant, Servers: c.state.servers()}
	if err := os.MkdirAll(credential.Dir, 0o700); err != nil {
		return issued, err
	}
	var err error
	if issued.User, err = c.writeUser(credential.NATSCreds(), issued); err != nil {
		return issued, err
	}
	if issued.Key, err = c.writeKeys(credential); err != nil {
		return issued, err
	}
	if err := c.describe(credential); err != nil {
		return issued, err
	}
	c.state.Credentials = append(c.state.Credentials, issued)
	return issued, nil
}

func (c *Cluster) writeUser(path string, issued Issued) (public string, err error) {
	user, err := nkeys.CreateUser()
	if err != nil {
		return "", err
	}
	claims := jwt.NewUserClaims(publicKey(user))
	claims.Name, claims.Permissions = issued.dirName(), rights(issued)
	token, err := claims.Encode(c.root.account(issued.account()))
	if err != nil {
		return "", err
	}
	seed, err := user.Seed()
	if err != nil {
		return "", err
	}
	text, err := jwt.FormatUserConfig(token, seed)
	if err != nil {
		return "", err
	}
	return claims.Subject, home.WriteFile(path, text)
}

// writeKeys returns the public half of a service's signing key.
func (c *Cluster) writeKeys(credential member.Credential) (*trust.PublicKey, error) {
	share := func(name string) error {
		return copyFile(keys.SecretPath(c.keys(), name), keys.SecretPath(credential.Dir, name))
	}
	if credential.Role == member.Operator {
		return nil, errors.Join(share(string(trust.Operator)), share(member.VaultName))
	}
	service, is := credential.Role.Service()
	if !is {
		return nil, nil
	}
	if service == trust.Resolver {
		if err := share(member.VaultName); err != nil {
			return nil, err
		}
	}
	if err := keys.Generate(credential.Dir, string(service)); err != nil {
		return nil, err
	}
	signer, err := credential.Signer()
	if err != nil {
		return nil, err
	}
	return new(signer.Public()), nil
}

// describe writes the public part of a credential.
func (c *Cluster) describe(credential member.Credential) error {
	operator, err := keys.Read(c.keys(), trust.Operator)
	if err != nil {
		return err
	}
	vault, err := member.VaultKey(c.keys())
	if err != nil {
		return err
	}
	credential.Operator, credential.Vault = operator.Public(), vault.PublicKey().Bytes()
	return errors.Join(copyFile(filepath.Join(c.keys(), authorityCert), credential.CA()), credential.Save())
}

// deliver moves the drafts that the state names among the members, and destroys the rest.
func (c *Cluster) deliver() error {
	if _, err := os.Stat(c.path(drafts)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := os.MkdirAll(c.path("members"), 0o700); err != nil {
		return err
	}
	for _, issued := range c.state.Credentials {
		draft := c.path(drafts, issued.dirName())
		if _, err := os.Stat(draft); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err := place(draft, c.DirOf(issued)); err != nil {
			return err
		}
	}
	return os.RemoveAll(c.path(drafts))
}

func copyFile(from, to string) error {
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return home.WriteFile(to, data)
}
