// Package serve puts services in a process: any of them against an outside
// NATS server, or all five around the embedded one. Either way they meet only
// on the bus.
package serve

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bailey-runtime/bailey/internal/blob"
	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/ceiling"
	"github.com/bailey-runtime/bailey/internal/fleet"
	"github.com/bailey-runtime/bailey/internal/keys"
	"github.com/bailey-runtime/bailey/internal/service"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/trust"
	"github.com/bailey-runtime/bailey/services/auditor"
	"github.com/bailey-runtime/bailey/services/checker"
	"github.com/bailey-runtime/bailey/services/resolver"
	"github.com/bailey-runtime/bailey/services/supervisor"
)

// Outside runs the services against a NATS server until ctx ends.
func Outside(ctx context.Context, config Config, url, creds string) error {
	if err := config.Home.Prepare(); err != nil {
		return err
	}
	if creds != "" {
		path, err := filepath.Abs(creds)
		if err != nil {
			return err
		}
		config.private = append(config.private, path)
	}
	connect := func() (*bus.Bus, error) { return bus.ConnectServer(url, creds) }
	return run(ctx, config, connect, ceiling.Shared(), logReady(ctx, config))
}

func logReady(ctx context.Context, config Config) *tally {
	tally := newTally(config.Services)
	go func() {
		select {
		case <-tally.ready:
			config.Log.Info().Msg("ready")
		case <-ctx.Done():
		}
	}()
	return tally
}

// run returns when ctx has ended or one service has failed, and all have stopped.
func run(ctx context.Context, config Config, connect func() (*bus.Bus, error), local manifest.Manifest, tally *tally) error {
	if err := keys.Ensure(config.Home.Keys()); err != nil {
		return fmt.Errorf("making the services' keys: %w", err)
	}
	ring, err := keys.Trusted(config.Home.Keys())
	if err != nil {
		return err
	}
	envs := make([]service.Env, len(config.Services))
	for i, name := range config.Services {
		env := config.env(name, tally)
		if env.Signer, err = keys.Signer(config.Home.Keys(), name, ring); err != nil {
			return err
		}
		if env.Bus, err = connect(); err != nil {
			return err
		}
		defer env.Bus.Close()
		env.Roster = fleet.Watch(context.WithoutCancel(ctx), env.Bus, ring)
		envs[i] = env
	}
	if err := prepare(ctx, envs[0].Bus); err != nil {
		return err
	}
	if config.embedded {
		// As on a full disk, where the daemon must start all the same.
		if err := envs[0].Bus.AllowBatches(ctx); err != nil {
			config.Log.Warn().Err(err).Msg("every write will have a sync of its own")
		}
	}
	return runAll(ctx, config, ceiling.InDir(config.Home.Ceilings(), local), envs...)
}

func (c Config) env(name trust.Service, tally *tally) service.Env {
	return service.Env{Log: c.Log.With().Str("service", string(name)).Logger(), Settled: tally.counter(name)}
}

// runAll gives a tenant that is not in the roster the ceiling that files has for it.
func runAll(ctx context.Context, config Config, files ceiling.Lookup, envs ...service.Env) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, env := range envs {
		if config.Meter != nil {
			env.Meter = config.Meter(env)
		}
		group.Go(func() error {
			err := runOne(ctx, env, config, ceiling.InRoster(env.Roster.Now, files))
			if err != nil && ctx.Err() == nil {
				return fmt.Errorf("the %s: %w", env.Signer.Service(), err)
			}
			return nil
		})
	}
	return group.Wait()
}

// prepare tries more than once, because services that start together race to create the streams.
func prepare(ctx context.Context, b *bus.Bus) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	err := bus.Retry(ctx, func() error {
		if err := b.Ensure(ctx); err != nil {
			return err
		}
		return blob.Ensure(ctx, b.JS, string(event.LocalTenant))
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return problem.Failed("bus_unusable", "cannot prepare the streams: %v", err).
			Fix("the NATS server needs JetStream, free disk, and a user who may create streams")
	}
	return err
}

func runOne(ctx context.Context, env service.Env, config Config, ceilings ceiling.Lookup) error {
	switch name := env.Signer.Service(); name {
	case trust.Checker:
		return checker.Run(ctx, env, ceilings, config.Reserve)
	case trust.Resolver:
		return resolver.Run(ctx, env)
	case trust.Supervisor:
		return supervisor.Run(ctx, env, config.Lease)
	case trust.Auditor:
		return auditor.Run(ctx, env, config.Lease)
	case trust.Perimeter:
		return runPerimeter(ctx, env, config, ceilings)
	default:
		return fmt.Errorf("there is no service named %q", name)
	}
}
