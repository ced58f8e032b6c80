package perimeter

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/namespace"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/process"
)

const (
	probeLimit = 20 * time.Second
	// probeAgain is how soon a host's fix is noticed.
	probeAgain = 5 * time.Second
)

// ladder is this host's rungs, and what probing them has shown.
type ladder struct {
	rungs map[manifest.Rung]box.Rung
	// offered is replaced whole, never changed.
	offered atomic.Pointer[host.Offer]
}

func newLadder(ctx context.Context, config Config) (*ladder, error) {
	var memory unix.Sysinfo_t
	if err := unix.Sysinfo(&memory); err != nil {
		return nil, fmt.Errorf("measuring the host's memory: %w", err)
	}
	offer := host.Offer{Capacity: host.Capacity{
		Boxes:  config.MaxBoxes,
		Memory: manifest.Bytes(memory.Totalram) * manifest.Bytes(memory.Unit) >> 20 << 20,
		CPUs:   manifest.CPUs(runtime.NumCPU() * 1000),
	}}
	l := &ladder{rungs: map[manifest.Rung]box.Rung{}}
	for _, known := range []struct {
		name manifest.Rung
		new  func(box.Config) box.Rung
	}{
		{manifest.RungProcess, process.New},
		{manifest.RungNamespace, namespace.New},
	} {
		dir := filepath.Join(config.Dir, string(known.name))
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
		rung := known.new(box.Config{Dir: dir, Guest: config.Guest, Private: config.Private})
		if err := rung.Sweep(ctx); err != nil {
			return nil, fmt.Errorf("removing the boxes that an earlier perimeter left in %s: %w", dir, err)
		}
		l.rungs[known.name] = rung
		offer.Rungs = append(offer.Rungs, host.RungOffer{Rung: known.name})
	}
	l.offered.Store(&offer)
	l.probe(ctx, func(host.RungOffer) bool { return true })
	return l, nil
}

func (l *ladder) offer() host.Offer { return *l.offered.Load() }

func (l *ladder) probe(ctx context.Context, wanted func(host.RungOffer) bool) {
	ctx, cancel := context.WithTimeout(ctx, probeLimit)
	defer cancel()
	offer := l.offer()
	offer.Rungs = slices.Clone(offer.Rungs)
	var probes sync.WaitGroup
	for i, rung := range offer.Rungs {
		if wanted(rung) {
			probes.Go(func() { offer.Rungs[i] = l.rungs[rung.Rung].Probe(ctx) })
		}
	}
	probes.Wait()
	l.offered.Store(&offer)
}

// mend probes the rungs that are not offered until they are, or ctx ends.
func (l *ladder) mend(ctx context.Context) {
	missing := func(rung host.RungOffer) bool { return rung.Gap != nil }
	for slices.ContainsFunc(l.offer().Rungs, missing) {
		select {
		case <-ctx.Done():
			return
		case <-time.After(probeAgain):
			l.probe(ctx, missing)
		}
	}
}
