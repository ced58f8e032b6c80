package secrets

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/bailey-runtime/bailey/internal/home"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

const (
	// grace is how long a loan is kept for a request that has not arrived.
	grace       = 10 * time.Minute
	maxFileSize = 64 << 10
	extension   = ".json"
)

// Store is the secrets in a directory, which need not exist yet. Any number of
// processes may use it at once: each write is durable, and whole or not at all.
type Store struct{ Dir string }

// shelf is a directory of secrets, or the reason why its path cannot be made.
type shelf struct {
	dir string
	err error
}

func (s Store) shelf(invalid error, parts ...string) shelf {
	if s.Dir == "" {
		invalid = errors.New("the secret store has no directory")
	}
	return shelf{filepath.Join(s.Dir, filepath.Join(parts...)), invalid}
}

func (s Store) stored(tenant event.Tenant) shelf {
	return s.shelf(tenant.Validate(), "stored", string(tenant))
}

func (s Store) lent(key event.Key) shelf {
	return s.shelf(key.Validate(), "lent", string(key.Tenant), string(key.Run))
}

func (sh shelf) path(name manifest.SecretName) (string, error) {
	_, err := manifest.ParseSecretName(string(name))
	return filepath.Join(sh.dir, string(name)+extension), cmp.Or(sh.err, err)
}

func (s Store) write(sh shelf, secret Secret) error {
	data, err := encode(secret)
	path, badPath := sh.path(secret.Name)
	if err := cmp.Or(badPath, err); err != nil {
		return err
	}
	if err = cmp.Or(os.MkdirAll(sh.dir, 0o700), os.Chmod(s.Dir, 0o700)); err == nil {
		err = home.WriteFile(path, data)
	}
	if err != nil {
		return problem.Failed("secret_unwritable", "cannot save the secret %s: %v", secret.Name, err).
			Fix("check the free space and the permissions of %s", s.Dir)
	}
	return nil
}

// read returns an error that is fs.ErrNotExist if there is no such secret.
func (sh shelf) read(name manifest.SecretName) (secret Secret, err error) {
	path, err := sh.path(name)
	if err != nil {
		return Secret{}, err
	}
	data, err := readFile(path)
	if err == nil {
		secret, err = decode(name, data)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		err = problem.Refused(ReasonUnreadable, "the secret in %s cannot be read: %v", path, err).
			Fix("store it again with `bailey secret set %s`, or remove it with `bailey secret rm %[1]s`", name)
	}
	return secret, err
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxFileSize))
}

// Set stores a secret for all of a tenant's runs, in place of any of that name.
func (s Store) Set(tenant event.Tenant, secret Secret) error {
	return s.write(s.stored(tenant), secret)
}

// Get returns the tenant's secret, or a refusal with ReasonMissing.
func (s Store) Get(tenant event.Tenant, name manifest.SecretName) (Secret, error) {
	secret, err := s.stored(tenant).read(name)
	if errors.Is(err, fs.ErrNotExist) {
		return Secret{}, problem.Refused(ReasonMissing, "there is no secret %s", name).Fix("store it with `%s`", SetCommand(tenant, name))
	}
	return secret, err
}

// SetCommand is the command line that stores a secret.
func SetCommand(tenant event.Tenant, name manifest.SecretName) string {
	command := "bailey secret set " + string(name)
	if _, known := Lookup(name); !known {
		command += " --host HOST"
	}
	if tenant != event.LocalTenant {
		command += " --tenant " + string(tenant)
	}
	return command
}

// Remove forgets a tenant's secret.
func (s Store) Remove(tenant event.Tenant, name manifest.SecretName) error {
	path, err := s.stored(tenant).path(name)
	if err != nil {
		return err
	}
	if err = os.Remove(path); errors.Is(err, fs.ErrNotExist) {
		return NoSuch(name)
	}
	return err
}

// NoSuch is the error of removing a secret that is not there.
func NoSuch(name manifest.SecretName) error {
	return problem.Missing(ReasonMissing, "there is no secret %s", name).Fix("`bailey secret list` shows the names")
}

// List returns a tenant's secrets by name. Beside an error it returns those that it could read.
func (s Store) List(tenant event.Tenant) (secrets []Secret, err error) {
	sh := s.stored(tenant)
	entries, err := sh.entries()
	for _, entry := range entries {
		if name, ours := strings.CutSuffix(entry.Name(), extension); ours {
			switch secret, unread := sh.read(manifest.SecretName(name)); {
			case unread == nil:
				secrets = append(secrets, secret)
			case problem.Is(unread, ReasonUnreadable):
				err = cmp.Or(err, unread)
			}
		}
	}
	return secrets, err
}

func (sh shelf) entries() ([]fs.DirEntry, error) {
	if sh.err != nil {
		return nil, sh.err
	}
	entries, err := os.ReadDir(sh.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return entries, err
}

// Lend stores a secret for one run. It is how a caller's variable reaches the
// local daemon without touching the bus.
func (s Store) Lend(key event.Key, secret Secret) error { return s.write(s.lent(key), secret) }

// For returns the secret that was lent to the run, or else its tenant's, or
// else a refusal with ReasonMissing.
func (s Store) For(key event.Key, name manifest.SecretName) (Secret, error) {
	secret, err := s.lent(key).read(name)
	if errors.Is(err, fs.ErrNotExist) {
		return s.Get(key.Tenant, name)
	}
	return secret, err
}

// Release forgets whatever was lent to the run, if anything was.
func (s Store) Release(key event.Key) error {
	sh := s.lent(key)
	if sh.err != nil {
		return sh.err
	}
	if err := os.RemoveAll(sh.dir); err != nil {
		return fmt.Errorf("forgetting the secrets of run %s: %w", key.Run, err)
	}
	return nil
}

// Sweep forgets what was lent over ten minutes ago to runs that are not open.
// It carries on past an error.
func (s Store) Sweep(open func(event.Key) bool) error {
	tenants, failed := s.shelf(nil, "lent").entries()
	for _, tenant := range tenants {
		runs, err := s.shelf(nil, "lent", tenant.Name()).entries()
		failed = errors.Join(failed, err)
		for _, run := range runs {
			key := event.Key{Tenant: event.Tenant(tenant.Name()), Run: event.RunID(run.Name())}
			if info, err := run.Info(); err == nil && key.Validate() == nil && time.Since(info.ModTime()) > grace && !open(key) {
				failed = errors.Join(failed, s.Release(key))
			}
		}
	}
	return failed
}
