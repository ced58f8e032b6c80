package client

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/bailey-runtime/bailey/internal/lease"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// HostsHidden is the reason for which a tenant or a reader of a fleet cannot ask about its hosts.
const HostsHidden problem.Reason = "hosts_hidden"

func (c *Client) seesHosts() error {
	if c.member == nil || !c.member.Outside() {
		return nil
	}
	return problem.Refused(HostsHidden, "a fleet shows its hosts only to the operator, and this is the credential of the %s %s", c.member.Role, c.member.Name).
		Fix("submit the run: if no host can take it, it is refused at once with the gap and the fix; the operator can use `bailey hosts`")
}

// Leases returns the lease of each live host, with what it offers.
func (c *Client) Leases(ctx context.Context) ([]host.Lease, error) {
	if err := c.seesHosts(); err != nil {
		return nil, err
	}
	leases, err := lease.Current(ctx, c.bus, c.keys)
	return leases, c.explain(err)
}

// Probe has the hosts try rungs by booting a box on each, and returns Leases
// once they have. That can take a minute, or more if a kernel is downloaded.
func (c *Client) Probe(ctx context.Context, probe host.Probe) ([]host.Lease, error) {
	if err := c.seesHosts(); err != nil {
		return nil, err
	}
	unsettled := func(l host.Lease) bool {
		return slices.ContainsFunc(l.Offer.Rungs, func(r host.RungOffer) bool {
			return slices.Contains(probe.Rungs, r.Rung) && (r.Unprobed || r.Probing)
		})
	}
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		body, err := json.Marshal(probe)
		if err != nil {
			return nil, err
		}
		// A host answers once its lease shows that it has begun. With no host there is no answer.
		asking, cancel := context.WithTimeout(ctx, 2*time.Second)
		_, _ = c.bus.Conn.RequestWithContext(asking, host.ProbeSubject, body)
		cancel()
		probe.Fresh = false
		if leases, err := c.Leases(ctx); err != nil || !slices.ContainsFunc(leases, unsettled) {
			return leases, err
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(pause):
		}
	}
}
