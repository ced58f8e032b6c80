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

	mu     sync.Mutex
	roster *roster
	seen   uint64
	// arrived is closed, and replaced, at each message.
	arrived chan struct{}
	// sorted is what Known returns, until that changes.
	sorted []Sighting
}

// Observe reads the leases that exist, and goes on watching until ctx ends.
// It calls changed whenever Known or Lost may have a new answer. A holder that
// it has never heard of gets the fallback period.
func Observe(ctx context.Context, b *bus.Bus, keys trust.Verifier, fallback time.Duration, changed func()) (*Observer, error) {
	o := &Observer{bus: b, keys: keys, changed: changed, arrived: make(chan struct{}), roster: newRoster(fallback)}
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

// Known lists, in order, the hosts that were heard from in the last two minutes,
// with their latest offers. The caller must not change the list.
func (o *Observer) Known() []Sighting {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.sorted == nil {
		o.sorted = o.roster.known()
	}
	return o.sorted
}

// CaughtUp reports whether Known now holds every lease that was stored before the call.
func (o *Observer) CaughtUp(ctx context.Context) bool { return o.echo(ctx) }

// Patient reports whether the observer has been awake and connected for long
// enough to have heard from every host that is alive.
func (o *Observer) Patient() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.roster.patient()
}

// Lost reports whether the holder is to be given up.
func (o *Observer) Lost(holder host.Holder) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.roster.lost(holder)
}

func (o *Observer) see(m bus.Message) error {
	found, ok := open(o.keys, m)
	o.mu.Lock()
	o.seen = m.Seq
	changed := ok && o.roster.see(found.Lease, found.Key)
	if changed {
		o.sorted = nil
	}
	close(o.arrived)
	o.arrived = make(chan struct{})
	o.mu.Unlock()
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
		if changed {
			o.sorted = nil
		}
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
		seen, arrived := o.seen, o.arrived
		o.mu.Unlock()
		if seen >= seq {
			return true
		}
		select {
		case <-arrived:
		case <-ctx.Done():
			return false
		}
	}
	return false
}
