package lease

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"github.com/bailey-runtime/bailey/schemas/host"
)

// roster is the pure part of an observer. Time passes in it only when the
// observer says that it was awake and connected.
type roster struct {
	holders map[host.Holder]*heard
	// latest is the holder that last wrote each host's lease.
	latest map[host.ID]host.Holder
	// fallback is the period of a holder whose lease was never seen.
	fallback time.Duration
}

type heard struct {
	lease   host.Lease
	period  time.Duration
	silence time.Duration
}

func (h *heard) lost() bool { return h.lease.Released || h.silence >= h.period }

func newRoster(fallback time.Duration) roster {
	return roster{holders: map[host.Holder]*heard{}, latest: map[host.ID]host.Holder{}, fallback: fallback}
}

// see notes a lease, and reports whether a decision might now differ.
func (r roster) see(lease host.Lease) (changed bool) {
	old := r.holders[lease.Holder]
	if old != nil && lease.Renewal <= old.lease.Renewal {
		return false
	}
	r.holders[lease.Holder] = &heard{lease: lease, period: lease.Period()}
	r.latest[lease.Holder.Host] = lease.Holder
	return old == nil || old.lost() || lease.Released || !reflect.DeepEqual(old.lease.Offer, lease.Offer)
}

// pass adds a stretch in which no lease was missed through the observer's fault.
func (r roster) pass(d time.Duration) (changed bool) {
	for holder, h := range r.holders {
		was := h.lost()
		h.silence += d
		changed = changed || h.lost() != was
		if h.silence > 2*MaxPeriod {
			delete(r.holders, holder)
		}
	}
	return changed
}

// doubt starts the count again for all who are not yet lost.
func (r roster) doubt() {
	for _, h := range r.holders {
		if !h.lost() {
			h.silence = 0
		}
	}
}

// late reports whether a holder has missed a renewal, or would be lost, after d more.
func (r roster) late(d time.Duration) bool {
	for _, h := range r.holders {
		if !h.lost() && h.silence+d > h.period/2 {
			return true
		}
	}
	return false
}

func (r roster) lost(holder host.Holder) bool {
	if r.holders[holder] == nil {
		r.holders[holder] = &heard{period: r.fallback}
	}
	return r.holders[holder].lost()
}

func (r roster) live() []host.Lease {
	var leases []host.Lease
	for _, holder := range r.latest {
		if h := r.holders[holder]; h != nil && h.lease.Renewal > 0 && !h.lost() {
			leases = append(leases, h.lease)
		}
	}
	slices.SortFunc(leases, func(a, b host.Lease) int { return cmp.Compare(a.Holder.Host, b.Holder.Host) })
	return leases
}
