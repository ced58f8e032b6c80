package serve

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/fleet"
	"github.com/bailey-runtime/bailey/internal/member"
	"github.com/bailey-runtime/bailey/internal/service"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

// Member runs the one service that a fleet's credential is for, until ctx ends.
// It creates no stream and no key, and takes its tenants from the roster alone.
func Member(ctx context.Context, config Config, url, dir string) error {
	credential, err := member.Load(dir)
	if err != nil {
		return err
	}
	name, _ := credential.Role.Service()
	if !slices.Equal(config.Services, []trust.Service{name}) {
		return problem.Invalid("wrong_credential", "%s is the credential of the %s %s, and cannot serve as %v", dir, credential.Role, credential.Name, config.Services).
			Fix("run each service in a process of its own, with its own credential")
	}
	if err := config.Home.Prepare(); err != nil {
		return err
	}
	config.private = append(config.private, credential.Dir)
	env := config.env(name, logReady(ctx, config))
	if env.Signer, err = credential.Signer(); err != nil {
		return err
	}
	sometimes := env.Log.Sample(&zerolog.BurstSampler{Burst: 1, Period: time.Minute})
	env.Bus, err = credential.Await(ctx, url, func(err error) { sometimes.Warn().Err(err).Msg("waiting for a NATS server") })
	if err != nil && ctx.Err() != nil {
		return nil
	} else if err != nil {
		return err
	}
	defer env.Bus.Close()
	env.Member, env.Roster = credential, fleet.Watch(context.WithoutCancel(ctx), env.Bus, credential.Keyring())
	return whileConnected(ctx, env.Bus, func(ctx context.Context) error {
		if err := enrolled(ctx, env); ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		return runAll(ctx, config, nil, env)
	})
}

// whileConnected stops run, and says why, if the servers end the connection for good.
func whileConnected(ctx context.Context, b *bus.Bus, run func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-b.Closed():
			cancel()
		case <-ctx.Done():
		}
	}()
	err := run(ctx)
	if b.Conn.IsClosed() {
		err = cmp.Or(b.Conn.LastError(), nats.ErrConnectionClosed)
	}
	return b.Explain(err)
}

// enrolled waits until the roster has the service's key. What it signed earlier would be rejected.
func enrolled(ctx context.Context, env service.Env) error {
	var warned time.Time
	return bus.Retry(ctx, func() error {
		err := env.Roster.Refresh(ctx)
		if err == nil {
			err = env.Roster.Now().Vouch(trust.Claim{Service: env.Signer.Service(), Key: env.Signer.Public(), At: trust.Ever})
		}
		if err != nil && time.Since(warned) > time.Minute {
			warned = time.Now()
			env.Log.Warn().Err(err).Msg("waiting to be on the roster; the operator may have yet to run `bailey cluster apply`")
		}
		return err
	})
}
