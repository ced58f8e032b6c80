package main

import (
	"cmp"
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/bailey-runtime/bailey/client"
	"github.com/bailey-runtime/bailey/internal/home"
	"github.com/bailey-runtime/bailey/internal/member"
	"github.com/bailey-runtime/bailey/internal/secrets"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

const notLocal problem.Reason = "not_local"

// secretKeeper is where one tenant's secrets are: this home, or a fleet's vault.
type secretKeeper interface {
	set(context.Context, secrets.Secret) error
	list(context.Context) ([]secrets.Secret, error)
	remove(context.Context, manifest.SecretName) error
	// finder says what a run would get under each name.
	finder() func(manifest.SecretName) (secrets.Found, error)
}

func (a *app) secrets() (secretKeeper, error) {
	if member.Is(cmp.Or(a.creds, os.Getenv("BAILEY_CREDS"))) {
		return fleetSecrets{a}, nil
	}
	if cmp.Or(a.server, os.Getenv("BAILEY_SERVER")) != "" {
		return nil, problem.Invalid(notLocal, "only a fleet has a vault, so this server's secrets cannot be reached from here").
			Fix("run this on each perimeter's machine, with its BAILEY_HOME and without --server or BAILEY_SERVER; on a fleet, give --creds the tenant's directory")
	}
	dir, err := home.Find("")
	tenant := cmp.Or(event.Tenant(a.tenant), event.LocalTenant)
	return homeSecrets{dir, secrets.Caller{Store: secrets.Store{Dir: dir.Secrets()}, Tenant: tenant, Getenv: os.Getenv}}, cmp.Or(err, tenant.Validate())
}

func (a *app) onSecrets(do func(context.Context, secretKeeper, []string) error) runE {
	return func(cmd *cobra.Command, args []string) error {
		store, err := a.secrets()
		if err != nil {
			return err
		}
		return do(cmd.Context(), store, args)
	}
}

type homeSecrets struct {
	dir home.Dir
	secrets.Caller
}

func (h homeSecrets) set(_ context.Context, secret secrets.Secret) error {
	if err := h.dir.Prepare(); err != nil {
		return err
	}
	return h.Store.Set(h.Tenant, secret)
}

func (h homeSecrets) list(context.Context) ([]secrets.Secret, error) { return h.Store.List(h.Tenant) }

func (h homeSecrets) remove(_ context.Context, name manifest.SecretName) error {
	return h.Store.Remove(h.Tenant, name)
}

func (h homeSecrets) finder() func(manifest.SecretName) (secrets.Found, error) { return h.Find }

// fleetSecrets connects for each use, so that a run with no secret pays nothing.
type fleetSecrets struct{ app *app }

func (f fleetSecrets) with(ctx context.Context, do func(*client.Client) error) error {
	c, err := f.app.connect(ctx, false)
	if err != nil {
		return err
	}
	defer c.Close()
	return do(c)
}

func (f fleetSecrets) set(ctx context.Context, secret secrets.Secret) error {
	return f.with(ctx, func(c *client.Client) error { return c.SetSecret(ctx, secret, []byte(secret.Value.Reveal())) })
}

func (f fleetSecrets) list(ctx context.Context) (list []secrets.Secret, err error) {
	err = f.with(ctx, func(c *client.Client) (err error) {
		list, err = c.Secrets(ctx)
		return err
	})
	return list, err
}

func (f fleetSecrets) remove(ctx context.Context, name manifest.SecretName) error {
	return f.with(ctx, func(c *client.Client) error { return c.RemoveSecret(ctx, name) })
}

func (f fleetSecrets) finder() func(manifest.SecretName) (secrets.Found, error) {
	type answer struct {
		found secrets.Found
		err   error
	}
	asked := map[manifest.SecretName]answer{}
	return func(name manifest.SecretName) (secrets.Found, error) {
		known, before := asked[name]
		if !before {
			ctx := context.Background() // The client bounds each wait.
			known.err = f.with(ctx, func(c *client.Client) (err error) {
				known.found.Secret, err = c.Secret(ctx, name)
				return err
			})
			asked[name] = known
		}
		return known.found, known.err
	}
}
