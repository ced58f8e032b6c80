package lease

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

// roster is the pure part of an observer. Time passes in it only when the
// observer says that it was awake and connected.
type roster struct {
	holders map[host.Holder]*heard
	// latest is the holder that last wrote each host's lease.
	latest map[host.ID]host.Holder
	// fallback is the period of a holder whose lease was never seen.
	fallback time.Duration
	// attention is how long the observer has gone without doubt.
	attention time.Duration
}

type heard struct {
	lease   host.Lease
	key     trust.PublicKey
	period  time.Duration
	silence time.Duration
}

func (h *heard) lost() bool { return h.lease.Released || h.silence >= h.period }

func newRoster(fallback time.Duration) *roster {
	return &roster{holders: map[host.Holder]*heard{}, latest: map[host.ID]host.Holder{}, fallback: fallback}
}

// see notes a lease, and reports whether a decision might now differ.
func (r *roster) see(lease host.Lease, key trust.PublicKey) (changed bool) {
	old := r.holders[lease.Holder]
	if old != nil && lease.Renewal <= old.lease.Renewal {
		return false
	}
	r.holders[lease.Holder] = &heard{lease: lease, key: key, period: lease.Period()}
	r.latest[lease.Holder.Host] = lease.Holder
	return old == nil || old.lost() || lease.Released || !reflect.DeepEqual(old.lease.Offer, lease.Offer)
}

// pass adds a stretch in which no lease was missed through the observer's fault.
func (r *roster) pass(d time.Duration) (changed bool) {
	r.attention += d
	for holder, h := range r.holders {
		was := h.lost()
		h.silence += d
		changed = changed || h.lost() != was
		if h.silence > 2*MaxPeriod {
			delete(r.holders, holder)
			if r.latest[holder.Host] == holder {
				delete(r.latest, holder.Host)
				changed = true
			}
		}
	}
	return changed
}

// doubt starts the count again for all who are not yet lost.
func (r *roster) doubt() {
	r.attention = 0
	for _, h := range r.holders {
		if !h.lost() {
			h.silence = 0
		}
	}
}

// late reports whether a holder has missed a renewal, or would be lost, after d more.
func (r *roster) late(d time.Duration) bool {
	for _, h := range r.holders {
		if !h.lost() && h.silence+d > h.period/2 {
			return true
		}
	}
	return false
}

func (r *roster) lost(holder host.Holder) bool {
	if r.holders[holder] == nil {
		r.holders[holder] = &heard{period: r.fallback}
	}
	return r.holders[holder].lost()
}

func (r *roster) known() []Sighting {
	known := make([]Sighting, 0, len(r.latest))
	for _, holder := range r.latest {
		h := r.holders[holder]
		known = append(known, Sighting{Lease: h.lease, Key: h.key, Live: !h.lost()})
	}
	slices.SortFunc(known, func(a, b Sighting) int { return cmp.Compare(a.Holder.Host, b.Holder.Host) })
	return known
}

// patient reports whether every host that is alive has had a period in which to be heard.
func (r *roster) patient() bool {
	for _, h := range r.holders {
		if r.attention < h.period {
			return false
		}
	}
	return r.attention >= r.fallback
}
