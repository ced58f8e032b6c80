package client

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/bailey-runtime/bailey/internal/lease"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/roster"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

// HostState says whether a host takes work.
type HostState string

// The states. Only a ready host is given runs.
const (
	HostReady HostState = "ready"
	// HostDraining still has boxes, or has not yet heard. HostDrained has none.
	HostDraining HostState = "draining"
	HostDrained  HostState = "drained"
	// HostStopped was shut down in good order, and HostLost fell silent, in the last two minutes.
	HostStopped HostState = "stopped"
	HostLost    HostState = "lost"
	// HostAbsent is on the roster, and has been silent for longer or has never started.
	HostAbsent HostState = "absent"
)

// Host is what is known of one host. An absent one has only the first three fields.
type Host struct {
	ID    host.ID   `json:"host"`
	State HostState `json:"state"`
	// Draining is the operator's order, which stands in every state.
	Draining bool `json:"draining"`
	// Rungs are those that it offers, and Untried those that no run has needed yet.
	Rungs     []manifest.Rung `json:"rungs"`
	Untried   []manifest.Rung `json:"untried_rungs,omitempty"`
	Labels    manifest.Labels `json:"labels,omitempty"`
	Load      host.Load       `json:"load"`
	Capacity  host.Capacity   `json:"capacity"`
	BoxMemory manifest.Bytes  `json:"box_memory,omitzero"`
	LastSeen  time.Time       `json:"last_seen,omitzero"`
}

// Hosts lists, by name, the hosts that have a lease or are on the roster.
func (c *Client) Hosts(ctx context.Context) ([]Host, error) {
	hosts, err := c.storedHosts(ctx)
	if err != nil {
		return nil, err
	}
	alive := 0
	for _, h := range hosts {
		if h.State == HostReady || h.State == HostDraining || h.State == HostDrained {
			alive++
		}
	}
	c.freshenLeases(ctx, alive)
	return c.storedHosts(ctx)
}

// freshenLeases has the hosts write their loads now. Of one that does not answer, the last renewal is shown.
func (c *Client) freshenLeases(ctx context.Context, hosts int) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	answers, err := c.bus.Conn.SubscribeSync(c.bus.Conn.NewInbox())
	if err != nil {
		return
	}
	defer answers.Unsubscribe() //nolint:errcheck // it ends with the connection too
	for err = c.bus.Conn.PublishRequest(host.ProbeSubject, answers.Subject, []byte("{}")); err == nil && hosts > 0; hosts-- {
		_, err = answers.NextMsgWithContext(ctx)
	}
}

func (c *Client) storedHosts(ctx context.Context) ([]Host, error) {
	if _, err := c.Draining(ctx); err != nil {
		return nil, err
	}
	r := c.roster.Now()
	leases, err := lease.Stored(ctx, c.bus, c.keys)
	if err != nil {
		return nil, c.explain(err)
	}
	hosts := map[host.ID]Host{}
	for _, id := range expectedHosts(r) {
		hosts[id] = Host{ID: id, State: HostAbsent, Draining: r.Draining[id], Rungs: []manifest.Rung{}}
	}
	for id, seen := range leases {
		hosts[id] = hostOf(seen, r)
	}
	list := make([]Host, 0, len(hosts))
	for _, id := range slices.Sorted(maps.Keys(hosts)) {
		list = append(list, hosts[id])
	}
	return list, nil
}

// expectedHosts are the workers that are not revoked or, where there is no fleet, the hosts that are to stay drained.
func expectedHosts(r roster.Roster) (ids []host.ID) {
	for _, member := range r.Members {
		if member.Service == trust.Perimeter && !member.Revoked {
			ids = append(ids, host.ID(member.Name))
		}
	}
	for id, draining := range r.Draining {
		if draining && len(r.Members) == 0 {
			ids = append(ids, id)
		}
	}
	return ids
}

func hostOf(seen lease.Sighting, r roster.Roster) Host {
	offer := seen.Offer.Settled()
	h := Host{
		ID: seen.Holder.Host, State: HostReady, Draining: r.Draining[seen.Holder.Host], Rungs: []manifest.Rung{},
		Labels: offer.Labels, Load: seen.Load, Capacity: offer.Capacity, BoxMemory: offer.BoxMemory, LastSeen: seen.At,
	}
	for _, rung := range offer.Rungs {
		if rung.Unprobed {
			h.Untried = append(h.Untried, rung.Rung)
		} else if rung.Gap == nil {
			h.Rungs = append(h.Rungs, rung.Rung)
		}
	}
	switch {
	case seen.Released:
		h.State = HostStopped
	case !seen.Live:
		h.State = HostLost
	case h.Draining && seen.Roster >= r.Serial && seen.Load.Boxes == 0:
		h.State = HostDrained
	case h.Draining:
		h.State = HostDraining
	}
	return h
}
