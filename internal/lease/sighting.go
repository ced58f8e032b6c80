package lease

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

// Sighting is a host's latest lease.
type Sighting struct {
	host.Lease
	// Key signed it.
	Key trust.PublicKey
	// Live is false once it is released, or has run out.
	Live bool
	// At is when the bus stored it. An Observer, which compares no clocks, leaves it out.
	At time.Time
}

func open(keys trust.Verifier, m bus.Message) (s Sighting, ok bool) {
	if json.Unmarshal(m.Data, &s.Lease) != nil || s.Version != host.LeaseVersion || m.Subject != bus.Hosts.Subject(string(s.Holder.Host)) {
		return s, false
	}
	var err error
	if s.Key, err = m.Signature().Verify(m.Subject, m.Data); err != nil {
		return s, false
	}
	return s, keys.Vouch(trust.Claim{Service: trust.Perimeter, Key: s.Key, At: trust.Now, Host: string(s.Holder.Host)}) == nil
}

// Stored returns each host's lease in the bucket. Live goes by the bus's clock
// and ours, so it is for showing, not deciding.
func Stored(ctx context.Context, b *bus.Bus, keys trust.Verifier) (map[host.ID]Sighting, error) {
	state, err := b.State(ctx, bus.Hosts.Stream(), ">")
	if err != nil {
		return nil, err
	}
	all, unseen := map[host.ID]Sighting{}, state.Subjects
	see := func(m bus.Message) error {
		delete(unseen, m.Subject)
		if s, ok := open(keys, m); ok {
			s.At, s.Live = m.Time, !s.Released && time.Since(m.Time) < s.Period()
			all[s.Holder.Host] = s
		}
		return nil
	}
	if err := b.Scan(ctx, bus.Query{Stream: bus.Hosts.Stream()}, see); err != nil {
		return nil, err
	}
	// A renewal during the scan can move a lease from ahead of it to beyond its end.
	for subject := range unseen {
		m, err := b.Last(ctx, bus.Hosts.Stream(), subject)
		if err != nil {
			return nil, err
		}
		_ = see(m) // It never fails.
	}
	return all, nil
}

// Current returns those of the Stored leases that are live, in the order of their hosts.
func Current(ctx context.Context, b *bus.Bus, keys trust.Verifier) (leases []host.Lease, err error) {
	all, err := Stored(ctx, b, keys)
	for _, id := range slices.Sorted(maps.Keys(all)) {
		if all[id].Live {
			leases = append(leases, all[id].Lease)
		}
	}
	return leases, err
}
