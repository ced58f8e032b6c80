package lease

import (
	"context"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

const (
	tick = 250 * time.Millisecond
	// asleep is a gap between ticks that means the observer itself was not running.
	asleep = 4 * tick
	// echoKey cannot be a host's id.
	echoKey = "_echo"
)

// Observer watches the leases. It counts a holder as lost only when it has
// itself been awake, connected and able to write for a full period in which
// the holder wrote nothing. It is safe for concurrent use.
type Observer struct {
	bus     *bus.Bus
	keys    trust.Verifier
	changed func()
	arrived chan struct{}

	mu     sync.Mutex
	roster roster
	seen   uint64
}

// Observe reads the leases that exist, and goes on watching until ctx ends.
// It calls changed whenever Live or Lost may have a new answer. A holder that
// it has never heard of gets the fallback period.
func Observe(ctx context.Context, b *bus.Bus, keys trust.Verifier, fallback time.Duration, changed func()) (*Observer, error) {
	o := &Observer{bus: b, keys: keys, changed: changed, arrived: make(chan struct{}, 1), roster: newRoster(fallback)}
	query := bus.Query{Stream: bus.Hosts.Stream()}
	if err := bus.Retry(ctx, func() error { return b.Scan(ctx, query, o.see) }); err != nil {
		return nil, err
	}
	query.After = o.seen
	// Follow returns only with ctx or the connection, and then no echo comes back.
	go func() { _ = b.Follow(ctx, query, o.see) }()
	go o.count(ctx)
	return o, nil
}

// Live returns the leases of the holders that can take work.
func (o *Observer) Live() []host.Lease {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.roster.live()
}

// Lost reports whether the holder is to be given up.
func (o *Observer) Lost(holder host.Holder) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.roster.lost(holder)
}

func (o *Observer) see(m bus.Message) error {
	lease, ok := open(o.keys, m)
	o.mu.Lock()
	o.seen = m.Seq
	changed := ok && o.roster.see(lease)
	o.mu.Unlock()
	select {
	case o.arrived <- struct{}{}:
	default:
	}
	if changed {
		o.changed()
	}
	return nil
}

func (o *Observer) count(ctx context.Context) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	// The wall clock, unlike the monotonic one, shows that a laptop slept.
	before, reconnects := time.Now().Round(0), o.bus.Conn.Stats().Reconnects
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		now, reconnected := time.Now().Round(0), o.bus.Conn.Stats().Reconnects
		elapsed := now.Sub(before)
		attentive := elapsed >= 0 && elapsed < asleep && reconnected == reconnects && o.bus.Conn.IsConnected()
		before, reconnects = now, reconnected

		o.mu.Lock()
		late := o.roster.late(elapsed)
		o.mu.Unlock()
		attentive = attentive && (!late || o.echo(ctx))

		o.mu.Lock()
		if !attentive {
			o.roster.doubt()
		}
		changed := attentive && o.roster.pass(elapsed)
		o.mu.Unlock()
		if changed {
			o.changed()
		}
	}
}

// echo shows that a lease written now would be stored and seen. A connection
// that merely looks open does not: the server may be frozen, or its disk full.
func (o *Observer) echo(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, 2*tick)
	defer cancel()
	seq, err := o.bus.Publish(ctx, nats.NewMsg(bus.Hosts.Subject(echoKey)))
	for err == nil {
		o.mu.Lock()
		seen := o.seen
		o.mu.Unlock()
		if seen >= seq {
			return true
		}
		select {
		case <-o.arrived:
		case <-ctx.Done():
			return false
		}
	}
	return false
}
