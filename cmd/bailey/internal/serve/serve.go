// Package serve puts services in a process: any of them against an outside
// NATS server, or all five around the embedded one. Either way they meet only
// on the bus.
package serve

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/net/http/httpproxy"
	"golang.org/x/sync/errgroup"

	"github.com/bailey-runtime/bailey/internal/blob"
	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/ceiling"
	"github.com/bailey-runtime/bailey/internal/diskspace"
	"github.com/bailey-runtime/bailey/internal/home"
	"github.com/bailey-runtime/bailey/internal/keys"
	"github.com/bailey-runtime/bailey/internal/secrets"
	"github.com/bailey-runtime/bailey/internal/service"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/trust"
	"github.com/bailey-runtime/bailey/services/auditor"
	"github.com/bailey-runtime/bailey/services/checker"
	"github.com/bailey-runtime/bailey/services/perimeter"
	"github.com/bailey-runtime/bailey/services/resolver"
	"github.com/bailey-runtime/bailey/services/supervisor"
)

// Config is how the services are set up.
type Config struct {
	Home     home.Dir
	Services []trust.Service
	Log      zerolog.Logger
	Level    zerolog.Level

	// Host names the perimeter's directory in the home.
	Host       string
	MaxBoxes   uint32
	Lease      time.Duration
	Reserve    diskspace.Reserve
	KeepOutput manifest.Bytes
	// Kernel is the operator's own, for virtual machines.
	Kernel      string
	BootTimeout time.Duration
	// ExtraCAs is a file of certificate authorities for the gateway and the boxes to trust.
	ExtraCAs string

	// private lists the paths that no box may see.
	private []string
}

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
	tally := newTally(config.Services)
	go func() {
		select {
		case <-tally.ready:
			config.Log.Info().Msg("ready")
		case <-ctx.Done():
		}
	}()
	return run(ctx, config, connect, ceiling.Shared(), tally)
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
		env := service.Env{Keys: ring, Log: config.Log.With().Str("service", string(name)).Logger(), Settled: tally.counter(name)}
		if env.Signer, err = keys.Signer(config.Home.Keys(), name, ring); err != nil {
			return err
		}
		if env.Bus, err = connect(); err != nil {
			return err
		}
		defer env.Bus.Close()
		envs[i] = env
	}
	if err := prepare(ctx, envs[0].Bus); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, env := range envs {
		group.Go(func() error {
			err := runOne(ctx, env, config, ceiling.InDir(config.Home.Ceilings(), local))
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
		return auditor.Run(ctx, env)
	case trust.Perimeter:
		guest, err := findGuest()
		if err != nil {
			return err
		}
		cache, err := home.Cache()
		if err != nil {
			// Most runs need no cache, and must not fail for the lack of one.
			cache = filepath.Join(string(config.Home), "cache")
			env.Log.Warn().Err(err).Str("instead", cache).Msg("the user's cache is unusable")
		}
		return perimeter.Run(ctx, env, perimeter.Config{
			Dir: filepath.Join(config.Home.Hosts(), config.Host), Guest: guest,
			Private: append(config.private, cache), Cache: cache, Ceilings: ceilings,
			Reserve: config.Reserve, MaxBoxes: config.MaxBoxes, Lease: config.Lease, KeepOutput: config.KeepOutput,
			Kernel: config.Kernel, BootTimeout: config.BootTimeout,
			Edge: perimeter.EdgeConfig{
				Secrets: secrets.Store{Dir: config.Home.Secrets()}, Commands: config.Home.Commands(), Prices: config.Home.Prices(),
				ExtraCAs: config.ExtraCAs, Proxies: *httpproxy.FromEnvironment(),
			},
		})
	default:
		return fmt.Errorf("there is no service named %q", name)
	}
}

// findGuest prefers the bailey-guest beside this binary, which is of the same build.
func findGuest() (string, error) {
	const name = "bailey-guest"
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	for _, candidate := range []string{filepath.Join(filepath.Dir(self), name), name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return filepath.Abs(path)
		}
	}
	return "", problem.Refused("guest_missing", "%s is neither beside %s nor on PATH", name, self).
		Fix("install both binaries in one directory, as `make install` does")
}
