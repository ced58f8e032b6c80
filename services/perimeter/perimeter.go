// Package perimeter is the second gate. It owns one host's boxes: it starts
// one only on both verdicts and a receipt, holds it to the manifest, and
// reports what became of it.
package perimeter

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/bailey-runtime/bailey/internal/blob"
	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/ceiling"
	"github.com/bailey-runtime/bailey/internal/diskspace"
	"github.com/bailey-runtime/bailey/internal/service"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/trust"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/pool"
)

// shutdownLimit bounds the last checkpoints of a perimeter that is told to stop.
const shutdownLimit = time.Minute

// Config is how one perimeter is set up.
type Config struct {
	// Dir holds the host's identity and its boxes. One perimeter uses it at a time.
	Dir string
	// Host is the id that the operator gave the host. Without one it makes its own, and keeps it in Dir.
	Host host.ID
	// Alone says that no other perimeter uses the bus. It only saves work.
	Alone bool
	// Guest is the path of bailey-guest.
	Guest string
	// Private lists host paths that no box may see.
	Private  []string
	Ceilings ceiling.Lookup
	Edge     EdgeConfig
	Reserve  diskspace.Reserve
	Share    Share
	Pool     PoolConfig
	Lease    time.Duration
	// KeepOutput is how much of each box's output stays on the bus.
	KeepOutput manifest.Bytes
	// Cache, Kernel, BootTimeout and NoSnapshots are as in box.Config.
	Cache, Kernel string
	BootTimeout   time.Duration
	NoSnapshots   bool
	// MicrokitSDK and MicrokitConfig are a box.Microkit.
	MicrokitSDK, MicrokitConfig string
	// TestOnlyRungs, if set, take the place of the real ones.
	TestOnlyRungs map[manifest.Rung]box.Rung
}

type perimeter struct {
	env    service.Env
	config Config
	holder host.Holder
	ladder *ladder
	spares *pool.Pool
	probe  func(host.Probe)
	loop   *service.Loop
	// writes and receipts are for the journals.
	writes   bus.Group
	receipts receipts
	// working counts the attempts that have not finished cleaning up.
	working sync.WaitGroup
	// occupied wakes the watch when there is a new deadline to watch.
	occupied chan struct{}
	// emptied has the lease renewed, because a drain is complete.
	emptied chan struct{}

	mu sync.Mutex
	// attempts go by their placements, since a run that was given back may return at the same attempt.
	attempts map[trust.Position]*attempt
	stores   map[event.Tenant]*blob.Store
	// frozen is true while the lease is in doubt.
	frozen bool
	// draining is the operator's order, and stopping this process's own end.
	draining, stopping bool
	activity           host.Activity
	// cramped means that a placed run waits for a box to be removed.
	cramped   bool
	nextSweep time.Time
}

// Run serves until ctx ends. It then checkpoints its boxes and reports them
// dead, so that their runs go on elsewhere or after a restart.
func Run(ctx context.Context, env service.Env, config Config) error {
	holder, release, err := claim(ctx, config.Dir, config.Host)
	if err != nil {
		return err
	}
	defer release()
	p := &perimeter{
		env: env, config: config, holder: holder, loop: service.NewLoop(env),
		writes: bus.Group{Bus: env.Bus}, receipts: receipts{bus: env.Bus},
		occupied: make(chan struct{}, 1), emptied: make(chan struct{}, 1),
		attempts: map[trust.Position]*attempt{}, stores: map[event.Tenant]*blob.Store{},
	}
	if p.ladder, err = newLadder(ctx, config, env.Member != nil); err != nil {
		return err
	}
	// The work outlives ctx by as long as the last checkpoints take.
	work, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	if config.Alone {
		if err := p.receipts.share(ctx, work); err != nil {
			return err
		}
	}
	probing, stopProbing := context.WithCancel(ctx)
	defer p.ladder.probes.Wait()
	defer stopProbing()
	p.probe = func(wanted host.Probe) { p.ladder.probe(probing, wanted) }
	presence, err := p.announce(ctx)
	if err != nil {
		return err
	}
	var background sync.WaitGroup
	p.spares = p.newPool()
	background.Go(func() { p.spares.Keep(work) })
	background.Go(func() { presence.keep(work) })
	background.Go(func() { p.watch(work) })
	lent := &loans{store: config.Edge.Secrets, log: env.Log}
	p.loop.Decide = func(open []*fold.Run, now time.Time) service.Plan {
		lent.review(open, now)
		return p.decide(work, open, now)
	}
	failed := make(chan error, 1)
	background.Go(func() { failed <- p.loop.Run(work) })

	select {
	case <-ctx.Done():
		limit := time.AfterFunc(shutdownLimit, stop)
		defer limit.Stop()
		if errors.Is(context.Cause(ctx), ErrBusGone) {
			stop()
		}
	case err = <-failed:
		stop()
	}
	p.evacuate()
	stop()
	background.Wait()
	presence.release(context.WithoutCancel(ctx))
	return err
}

// ErrBusGone is a cause for ending Run's context. It says that nothing can be
// saved or reported any more, so boxes are destroyed at once.
var ErrBusGone = errors.New("the bus can no longer store anything")

func shutDown() *problem.Problem {
	return problem.Failed("perimeter_stopped", "its perimeter was shut down")
}

func (p *perimeter) evacuate() {
	p.mu.Lock()
	p.stopping = true
	p.mu.Unlock()
	p.each(func(a *attempt) { a.halt(halt{planned: true, death: shutDown()}) })
	p.working.Wait()
}

// each calls visit for every attempt, and returns how many there were.
func (p *perimeter) each(visit func(*attempt)) int {
	p.mu.Lock()
	attempts := make([]*attempt, 0, len(p.attempts))
	for _, a := range p.attempts {
		attempts = append(attempts, a)
	}
	p.mu.Unlock()
	for _, a := range attempts {
		visit(a)
	}
	return len(attempts)
}
