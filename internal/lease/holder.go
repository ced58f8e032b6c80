// Package lease is how a perimeter shows that it is alive, and how others
// judge, without comparing clocks, that it is not.
package lease

import (
	"context"
	"encoding/json"
	"time"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

// Bounds and default of a lease period.
const (
	MinPeriod     = time.Second
	DefaultPeriod = 10 * time.Second
	MaxPeriod     = bus.MaxLease
)

// Holder writes one perimeter's lease. It is not safe for concurrent use.
type Holder struct {
	bus    *bus.Bus
	signer trust.Signer
	lease  host.Lease
}

// NewHolder returns a holder that has not yet written its lease.
func NewHolder(b *bus.Bus, signer trust.Signer, holder host.Holder, period time.Duration) *Holder {
	lease := host.Lease{Version: host.LeaseVersion, Holder: holder, PeriodMillis: uint32(period.Milliseconds())}
	return &Holder{bus: b, signer: signer, lease: lease}
}

// Renew writes the lease, with what the host now offers.
func (h *Holder) Renew(ctx context.Context, offer host.Offer) error {
	h.lease.Offer = offer
	h.lease.Renewal++
	body, err := json.Marshal(h.lease)
	if err != nil {
		return err
	}
	_, err = h.bus.Publish(ctx, bus.Signed(h.signer, bus.Hosts.Subject(string(h.lease.Holder.Host)), body))
	return err
}

// Release says that the holder has no box and will start none.
func (h *Holder) Release(ctx context.Context) error {
	h.lease.Released = true
	return h.Renew(ctx, host.Offer{})
}

func open(keys trust.Verifier, m bus.Message) (lease host.Lease, ok bool) {
	ok = json.Unmarshal(m.Data, &lease) == nil && lease.Version == host.LeaseVersion && m.Subject == bus.Hosts.Subject(string(lease.Holder.Host))
	claim := trust.Claim{Service: trust.Perimeter, At: trust.Now, Host: string(lease.Holder.Host)}
	return lease, ok && m.Signature().Check(keys, claim, m.Subject, m.Data) == nil
}

// Current returns the leases in the bucket that are neither released nor, by
// the bus's clock and ours, past their period. It is for showing, not deciding.
func Current(ctx context.Context, b *bus.Bus, keys trust.Verifier) (leases []host.Lease, err error) {
	err = b.Scan(ctx, bus.Query{Stream: bus.Hosts.Stream()}, func(m bus.Message) error {
		if lease, ok := open(keys, m); ok && !lease.Released && time.Since(m.Time) < lease.Period() {
			leases = append(leases, lease)
		}
		return nil
	})
	return leases, err
}
