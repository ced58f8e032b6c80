package vault

import (
	"cmp"
	"context"
	"crypto/ecdh"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/secrets"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// MaxSecrets is how many secrets one tenant stores.
const MaxSecrets = 256

// ReasonFull marks a secret that would be one too many.
const ReasonFull problem.Reason = "too_many_secrets"

// Shelf is one tenant's bucket of sealed secrets. An error that is no
// *problem.Problem comes from the bus, and every method may be tried again.
type Shelf struct {
	Bus    *bus.Bus
	Tenant event.Tenant
	// Vault is the public key that secrets are sealed to. Open and Clear do without.
	Vault []byte
}

func (s Shelf) label(name manifest.SecretName) label { return label{atRest, s.Tenant, name} }

func (s Shelf) names(ctx context.Context) (names []manifest.SecretName, err error) {
	state, err := s.Bus.For(s.Tenant).State(ctx, bus.Secrets.Stream(), bus.Secrets.Subject("*"))
	for _, subject := range slices.Sorted(maps.Keys(state.Subjects)) {
		if name, err := manifest.ParseSecretName(strings.TrimPrefix(subject, bus.Secrets.Subject(""))); err == nil {
			names = append(names, name)
		}
	}
	return names, err
}

// last checks the name, since a wildcard in it would match another secret.
func (s Shelf) last(ctx context.Context, name manifest.SecretName) (bus.Message, error) {
	if _, err := manifest.ParseSecretName(string(name)); err != nil {
		return bus.Message{}, err
	}
	return s.Bus.For(s.Tenant).Last(ctx, bus.Secrets.Stream(), bus.Secrets.Subject(string(name)))
}

func (s Shelf) read(ctx context.Context, name manifest.SecretName, use func(sealed) (secrets.Secret, error)) (secrets.Secret, error) {
	m, err := s.last(ctx, name)
	if err != nil {
		return secrets.Secret{}, err
	}
	// The hints are read by the tenant, whose credential names it.
	set := secrets.SetCommand(event.LocalTenant, name)
	if len(m.Data) == 0 { // as a KV client's delete leaves it
		return secrets.Secret{}, problem.Refused(secrets.ReasonMissing, "the tenant %s has no secret %s", s.Tenant, name).
			Fix("store it with `%s` and the tenant's credential; a fleet takes none from your environment", set)
	}
	var stored sealed
	if json.Unmarshal(m.Data, &stored) != nil {
		stored = sealed{Version: stored.Version}
	}
	secret, err := use(stored)
	if err != nil {
		return secrets.Secret{}, problem.Refused(secrets.ReasonUnreadable, "the secret %s cannot be read: %v", name, err).
			Fix("store it again with `%s` and the tenant's latest credential, or remove it with `bailey secret rm %s`", set, name)
	}
	return secret, nil
}

// Binding returns a secret without its value, or a refusal with secrets.ReasonMissing.
func (s Shelf) Binding(ctx context.Context, name manifest.SecretName) (secrets.Secret, error) {
	return s.read(ctx, name, func(stored sealed) (secrets.Secret, error) { return stored.binding(name, s.Vault) })
}

// Open is Binding with the value.
func (s Shelf) Open(ctx context.Context, key *ecdh.PrivateKey, name manifest.SecretName) (secrets.Secret, error) {
	return s.read(ctx, name, func(stored sealed) (secrets.Secret, error) { return s.label(name).open(key, stored) })
}

// List returns the bindings by name. Beside a problem it returns those that it could read.
func (s Shelf) List(ctx context.Context) (list []secrets.Secret, err error) {
	names, err := s.names(ctx)
	for _, name := range names {
		switch secret, unread := s.Binding(ctx, name); {
		case unread == nil:
			list = append(list, secret)
		case problem.Is(unread, secrets.ReasonUnreadable):
			err = cmp.Or(err, unread)
		case !problem.Is(unread, secrets.ReasonMissing):
			return nil, unread
		}
	}
	return list, err
}

// Set seals and stores a secret, in place of any of that name.
func (s Shelf) Set(ctx context.Context, secret secrets.Secret) error {
	stored, err := s.label(secret.Name).seal(s.Vault, secret)
	if err != nil {
		return problem.From(err)
	}
	names, err := s.names(ctx)
	if err != nil {
		return err
	}
	if len(names) >= MaxSecrets && !slices.Contains(names, secret.Name) {
		return problem.Refused(ReasonFull, "the tenant %s has %d secrets, which is the limit", s.Tenant, len(names)).Fix("remove one with `bailey secret rm NAME`")
	}
	msg := nats.NewMsg(bus.Secrets.Subject(string(secret.Name)))
	if msg.Data, err = json.Marshal(stored); err == nil {
		_, err = s.Bus.For(s.Tenant).Publish(ctx, msg)
	}
	return err
}

// Remove forgets a secret, and reports whether there was one.
func (s Shelf) Remove(ctx context.Context, name manifest.SecretName) (found bool, err error) {
	m, err := s.last(ctx, name)
	if err != nil || m.Seq == 0 {
		return false, err
	}
	return true, s.Bus.For(s.Tenant).Purge(ctx, bus.Secrets.Stream(), m.Subject, m.Seq+1)
}

// Clear forgets all the secrets that were stored before it asked sure.
func (s Shelf) Clear(ctx context.Context, sure func() (bool, error)) error {
	own, every := s.Bus.For(s.Tenant), bus.Secrets.Subject(">")
	last, err := own.Last(ctx, bus.Secrets.Stream(), every)
	if err != nil || last.Seq == 0 {
		return err
	}
	if yes, err := sure(); err != nil || !yes {
		return err
	}
	return own.Purge(ctx, bus.Secrets.Stream(), every, last.Seq+1)
}
