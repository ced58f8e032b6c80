package client

import (
	"context"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/member"
	"github.com/bailey-runtime/bailey/internal/secrets"
	"github.com/bailey-runtime/bailey/internal/vault"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Secret is a key's name, and the only hosts that may be sent it. One that comes from a fleet has no Value.
type Secret = secrets.Secret

// onShelf does something with the tenant's secrets on a fleet, and outlasts a change of leader.
func (c *Client) onShelf(ctx context.Context, do func(context.Context, vault.Shelf) error) error {
	if c.member == nil {
		return problem.Invalid("no_vault", "only a fleet has a vault").Fix("connect with a tenant's credential, or use `bailey secret` on the perimeter's machine")
	}
	if err := c.forOneTenant("reach secrets"); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, publishLimit)
	defer cancel()
	shelf := vault.Shelf{Bus: c.bus, Tenant: c.tenant, Vault: c.member.Vault}
	return c.explain(bus.Retry(ctx, func() error { return do(ctx, shelf) }))
}

// SetSecret seals value to a fleet's vault, and stores it for the tenant's runs
// in place of any of that name. No client can read it back.
func (c *Client) SetSecret(ctx context.Context, secret Secret, value []byte) (err error) {
	if c.member != nil && c.member.Role != member.Tenant {
		return problem.Refused(NotPermitted, "only a tenant can store its secrets, and this is the credential of the %s", c.member.Role).Fix("use the tenant's own credential")
	}
	if secret.Value, err = secrets.ParseValue(value); err != nil {
		return err
	}
	return c.onShelf(ctx, func(ctx context.Context, shelf vault.Shelf) error { return shelf.Set(ctx, secret) })
}

// Secret returns one of the tenant's secrets on a fleet.
func (c *Client) Secret(ctx context.Context, name manifest.SecretName) (secret Secret, err error) {
	err = c.onShelf(ctx, func(ctx context.Context, shelf vault.Shelf) (err error) {
		secret, err = shelf.Binding(ctx, name)
		return err
	})
	return secret, err
}

// Secrets lists the tenant's secrets on a fleet. If one is unreadable, the error names it and the rest are returned.
func (c *Client) Secrets(ctx context.Context) (list []Secret, err error) {
	err = c.onShelf(ctx, func(ctx context.Context, shelf vault.Shelf) (err error) {
		list, err = shelf.List(ctx)
		return err
	})
	return list, err
}

// RemoveSecret forgets one of the tenant's secrets on a fleet. Boxes that have it keep it.
func (c *Client) RemoveSecret(ctx context.Context, name manifest.SecretName) error {
	existed := false
	err := c.onShelf(ctx, func(ctx context.Context, shelf vault.Shelf) error {
		found, err := shelf.Remove(ctx, name)
		existed = existed || found
		return err
	})
	if err == nil && !existed {
		return secrets.NoSuch(name)
	}
	return err
}
