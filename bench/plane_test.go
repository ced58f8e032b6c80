package bench

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/rs/zerolog"

	"github.com/bailey-runtime/bailey/internal/blob"
	"github.com/bailey-runtime/bailey/internal/broker"
	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/bustest"
	"github.com/bailey-runtime/bailey/internal/ceiling"
	"github.com/bailey-runtime/bailey/internal/diskspace"
	"github.com/bailey-runtime/bailey/internal/lease"
	"github.com/bailey-runtime/bailey/internal/secrets"
	"github.com/bailey-runtime/bailey/internal/service"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/trust"
	"github.com/bailey-runtime/bailey/services/auditor"
	"github.com/bailey-runtime/bailey/services/checker"
	"github.com/bailey-runtime/bailey/services/perimeter"
	"github.com/bailey-runtime/bailey/services/perimeter/perimetertest"
	"github.com/bailey-runtime/bailey/services/resolver"
	"github.com/bailey-runtime/bailey/services/supervisor"
)

const boxesEach = 8

// plane is a NATS server and the services, in this process, each on its own connection.
type plane struct {
	t      testing.TB
	dir    string
	server *broker.Broker
	client *bus.Bus
	// stopServices returns once they have all ended.
	stopServices func()
	submitted    int
}

func newPlane(t testing.TB, workers int) *plane {
	p := &plane{t: t, dir: t.TempDir(), stopServices: func() {}}
	p.startServer()
	t.Cleanup(func() {
		p.stopServices()
		p.stopServer()
	})
	p.must(p.client.Ensure(t.Context()))
	p.must(blob.Ensure(t.Context(), p.client.JS, string(event.LocalTenant)))
	p.startServices(workers)
	return p
}

func (p *plane) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p *plane) startServer() {
	var err error
	p.server, err = broker.Start(broker.Config{Name: "bench", Store: filepath.Join(p.dir, "store"), Log: zerolog.Nop()})
	p.must(err)
	p.client, err = p.server.Connect()
	p.must(err)
}

func (p *plane) stopServer() {
	p.client.Close()
	p.server.Stop()
}

// startServices returns once each has caught up and decided.
func (p *plane) startServices(workers int) {
	ctx, cancel := context.WithCancel(context.Background())
	var ready, running sync.WaitGroup
	p.stopServices = func() {
		cancel()
		running.Wait()
	}
	start := func(name trust.Service, serve func(service.Env) error) {
		b, err := p.server.Connect()
		p.must(err)
		ready.Add(1)
		env, settled := bustest.Env(b, name), sync.OnceFunc(ready.Done)
		env.Settled, env.Log = func(int) { settled() }, zerolog.New(os.Stderr).Level(zerolog.ErrorLevel)
		running.Go(func() {
			defer b.Close()
			defer settled()
			if err := serve(env); err != nil && ctx.Err() == nil {
				p.t.Errorf("the %s: %v", name, err)
			}
		})
	}
	ceilings, reserve := ceiling.InDir(p.dir, manifest.Unrestricted()), diskspace.Reserve{Dir: p.dir}
	start(trust.Checker, func(env service.Env) error { return checker.Run(ctx, env, ceilings, reserve) })
	start(trust.Resolver, func(env service.Env) error { return resolver.Run(ctx, env) })
	start(trust.Supervisor, func(env service.Env) error { return supervisor.Run(ctx, env, lease.DefaultPeriod) })
	start(trust.Auditor, func(env service.Env) error { return auditor.Run(ctx, env, lease.DefaultPeriod) })
	for i := range workers {
		id := fmt.Sprint("w", i)
		config := perimeter.Config{
			Dir: filepath.Join(p.dir, id), Host: host.ID(id), Ceilings: ceilings, Reserve: reserve, Lease: lease.DefaultPeriod, KeepOutput: 1 << 20,
			Share: perimeter.Share{Capacity: host.Capacity{Boxes: boxesEach}}, TestOnlyRungs: perimetertest.NoOp(),
			Edge: perimeter.EdgeConfig{Secrets: secrets.Store{Dir: filepath.Join(p.dir, "secrets")}, Commands: filepath.Join(p.dir, "commands"), Prices: filepath.Join(p.dir, "prices")},
		}
		start(trust.Perimeter, func(env service.Env) error { return perimeter.Run(ctx, env, config) })
	}
	ready.Wait()
}
