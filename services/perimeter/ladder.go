package perimeter

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/pure"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/rungs"
)

const (
	// probeLimit leaves time to download a kernel. Each rung bounds its own boot.
	probeLimit = 15 * time.Minute
	// gapsStand is how long a rung that is not offered stays so before a run
	// that needs it has it looked at again, in case the host was mended.
	gapsStand = 10 * time.Second
)

// ladder is this host's rungs, and what probing them has shown. The cheap ones
// are probed at start, and the others when a run or a client first needs them.
// It is safe for concurrent use.
type ladder struct {
	rungs map[manifest.Rung]box.Rung
	// callers run pure tools on the rungs that are Linux.
	callers map[manifest.Rung]box.Rung
	memory  probeCache
	// changed is signalled when the offer has.
	changed chan struct{}
	probes  sync.WaitGroup

	mu sync.Mutex
	// offered.Rungs is replaced whole, never changed.
	offered host.Offer
	probing map[manifest.Rung]bool
	// settled is when the last probe ended.
	settled time.Time
}

func newLadder(ctx context.Context, config Config, worker bool) (*ladder, error) {
	machine, err := measure()
	if err != nil {
		return nil, err
	}
	l := &ladder{
		rungs: map[manifest.Rung]box.Rung{}, callers: map[manifest.Rung]box.Rung{}, memory: probeCache{dir: config.Cache, guest: config.Guest},
		changed: make(chan struct{}, 1), probing: map[manifest.Rung]bool{},
	}
	if l.offered, err = config.Share.offer(machine, worker); err != nil {
		return nil, err
	}
	var cheap []manifest.Rung
	for _, name := range rungs.Names() {
		dir := filepath.Join(config.Dir, string(name))
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
		rung := rungs.New(name, box.Config{
			Dir: dir, Guest: config.Guest, Private: config.Private, Cache: config.Cache, Kernel: config.Kernel, BootTimeout: config.BootTimeout,
			NoSnapshots: config.NoSnapshots, Microkit: box.Microkit{SDK: config.MicrokitSDK, Kernel: config.MicrokitConfig},
		})
		if config.TestOnlyRungs != nil {
			if rung = config.TestOnlyRungs[name]; rung == nil {
				continue
			}
		}
		if err := rung.Sweep(ctx); err != nil {
			return nil, fmt.Errorf("removing the boxes that an earlier perimeter left in %s: %w", dir, err)
		}
		l.rungs[name], l.callers[name] = rung, pure.NewCaller(rung, config.BootTimeout)
		offer := host.RungOffer{Rung: name, Unprobed: true}
		if costly, ok := rung.(box.Costly); !ok {
			cheap = append(cheap, name)
		} else if worker {
			// While the host is away, no run need wait for a rung that it plainly lacks.
			_, offer.Gap = costly.Survey()
		}
		l.offered.Rungs = append(l.offered.Rungs, offer)
	}
	l.probe(ctx, host.Probe{Rungs: cheap})
	l.probes.Wait()
	return l, nil
}

// rungFor is the named rung, as it runs spec's kind of program.
func (l *ladder) rungFor(name manifest.Rung, spec box.Spec) box.Rung {
	if name != manifest.RungSeL4 && pure.Is(spec) {
		return l.callers[name]
	}
	return l.rungs[name]
}

func (l *ladder) offer() host.Offer {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.offered
}

// probe starts on those of the rungs that are unprobed, or with Fresh on all of them.
func (l *ladder) probe(ctx context.Context, wanted host.Probe) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, rung := range l.offered.Rungs {
		name := rung.Rung
		if !slices.Contains(wanted.Rungs, name) || l.probing[name] || !rung.Unprobed && !wanted.Fresh {
			continue
		}
		l.probing[name] = true
		// A rung that is offered stays so meanwhile, since runs may be placed on it.
		rung.Probing, rung.Unprobed = true, rung.Unprobed || rung.Gap != nil
		l.set(rung)
		l.probes.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, probeLimit)
			defer cancel()
			found := l.memory.probe(ctx, name, l.rungs[name], wanted.Fresh)
			l.mu.Lock()
			defer l.mu.Unlock()
			delete(l.probing, name)
			l.settled = time.Now()
			l.set(found)
		})
	}
}

// forgetGaps marks the rungs that are not offered as unprobed, once that has stood for a while.
func (l *ladder) forgetGaps() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.probing) > 0 || time.Since(l.settled) < gapsStand {
		return
	}
	for _, rung := range l.offered.Rungs {
		if rung.Gap != nil && !rung.Unprobed {
			l.set(host.RungOffer{Rung: rung.Rung, Gap: rung.Gap, Unprobed: true})
		}
	}
}

// set needs l.mu.
func (l *ladder) set(rung host.RungOffer) {
	l.offered.Rungs = slices.Clone(l.offered.Rungs)
	l.offered.Rungs[slices.IndexFunc(l.offered.Rungs, func(r host.RungOffer) bool { return r.Rung == rung.Rung })] = rung
	signal(l.changed)
}
