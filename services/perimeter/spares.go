package perimeter

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/pool"
)

// MaxSpares is the largest PoolConfig.Size.
const MaxSpares = pool.MaxSize

// spareMemory is what must be free for each spare. A waiting machine, the largest, has touched less.
const spareMemory = 256 << 20

// PoolConfig is about the boxes that are booted ahead.
type PoolConfig struct {
	// Size is the most that wait at one time, of all shapes together.
	Size uint32
	// Idle is how long one waits.
	Idle time.Duration
}

func (p *perimeter) newPool() *pool.Pool {
	return pool.New(pool.Config{Room: p.roomForSpares, Lifetime: p.config.Pool.Idle, Report: func(err error) {
		p.env.Log.Info().Err(err).Msg("a spare box was lost")
	}})
}

// roomForSpares leaves to runs all that they have claimed, and to the host what it is using.
func (p *perimeter) roomForSpares() int {
	p.mu.Lock()
	closed, claimed := p.draining || p.stopping, p.activity.Load.Memory
	p.mu.Unlock()
	if closed || p.config.Pool.Size == 0 {
		return 0
	}
	all := p.ladder.offer().Capacity.Memory
	return min(int(p.config.Pool.Size), int(min(all-min(claimed, all), availableMemory())/spareMemory))
}

// availableMemory is zero if the kernel does not say.
func availableMemory() manifest.Bytes {
	table, _ := os.ReadFile("/proc/meminfo")
	_, rest, _ := strings.Cut(string(table), "MemAvailable:")
	var kibibytes uint64
	_, _ = fmt.Sscan(rest, &kibibytes)
	return manifest.Bytes(kibibytes << 10)
}
