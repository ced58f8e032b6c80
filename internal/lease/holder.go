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

// Report sets what the next renewals say that the holder is doing.
func (h *Holder) Report(activity host.Activity) { h.lease.Activity = activity }

// Release says that the holder has no box and will start none.
func (h *Holder) Release(ctx context.Context) error {
	h.lease.Released, h.lease.Load = true, host.Load{}
	return h.Renew(ctx, h.lease.Offer)
}
