package client

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/bailey-runtime/bailey/internal/keys"
	"github.com/bailey-runtime/bailey/internal/member"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/roster"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

// Draining says which hosts the operator has ordered to be drained.
func (c *Client) Draining(ctx context.Context) (map[host.ID]bool, error) {
	if err := c.seesHosts(); err != nil {
		return nil, err
	}
	err := c.roster.Refresh(ctx)
	return maps.Clone(c.roster.Now().Draining), c.explain(err)
}

// Drain has a host checkpoint its runs and give them up, and take no more until
// Undrain, even across restarts. It returns once the order is durable. It needs
// the operator's credential, or outside a fleet a home with the operator's key.
func (c *Client) Drain(ctx context.Context, id host.ID) (Host, error) {
	return c.order(ctx, event.HostState{ID: id, Draining: true})
}

// Undrain lets a host take runs again.
func (c *Client) Undrain(ctx context.Context, id host.ID) (Host, error) {
	return c.order(ctx, event.HostState{ID: id})
}

func (c *Client) order(ctx context.Context, state event.HostState) (Host, error) {
	operator, err := c.operator()
	if err != nil {
		return Host{}, err
	}
	h, err := c.host(ctx, state.ID)
	if err != nil {
		return h, err
	}
	limited, cancel := context.WithTimeout(ctx, publishLimit)
	defer cancel()
	err = c.roster.Change(limited, operator, func(r roster.Roster) *event.RosterChanged {
		if r.Draining[state.ID] == state.Draining {
			return nil
		}
		return &event.RosterChanged{Host: &state}
	})
	if err != nil {
		return h, c.explain(err)
	}
	if h.State == HostAbsent {
		// Outside a fleet, only the order kept it on the list.
		h.Draining = state.Draining
		return h, nil
	}
	return c.host(ctx, state.ID)
}

func (c *Client) operator() (trust.Signer, error) {
	const fix = "use the operator's credential with --creds or, outside a fleet, the BAILEY_HOME of the services"
	if c.member != nil && c.member.Role != member.Operator {
		return trust.Signer{}, problem.Refused("not_operator", "only the operator may drain a host, and this is the credential of the %s %s", c.member.Role, c.member.Name).Fix(fix)
	}
	if c.member != nil {
		return c.member.Signer()
	}
	signer, err := keys.Read(c.home.Keys(), trust.Operator)
	if err != nil {
		return signer, problem.Refused("not_operator", "only the operator may drain a host, and %v", err).Fix(fix)
	}
	return signer, nil
}

func (c *Client) host(ctx context.Context, id host.ID) (Host, error) {
	const shown = 5
	hosts, err := c.storedHosts(ctx)
	if err != nil {
		return Host{}, err
	}
	if at := slices.IndexFunc(hosts, func(h Host) bool { return h.ID == id }); at >= 0 {
		return hosts[at], nil
	}
	fix := "`bailey hosts` lists them"
	if len(hosts) > 0 && len(hosts) <= shown {
		var names []string
		for _, h := range hosts {
			names = append(names, string(h.ID))
		}
		fix = "use one of " + strings.Join(names, ", ")
	}
	return Host{}, problem.Missing("host_not_found", "there is no host %.80q", id).Fix("%s", fix)
}

// AwaitDrained returns once a host that is being drained has no box, and can be
// switched off. It fails if the host is lost first, or the order is taken back.
func (c *Client) AwaitDrained(ctx context.Context, id host.ID) (Host, error) {
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		switch h, err := c.host(ctx, id); {
		case err != nil:
			return h, err
		case !h.Draining:
			return h, problem.Failed("not_draining", "%s is no longer being drained", id).Fix("someone has undrained it; drain it again")
		case h.State == HostLost:
			return h, problem.Failed("host_lost", "%s has stopped renewing its lease, so it cannot hand over its runs", id).
				Fix("they are rebuilt elsewhere from their last checkpoints, as after a death; the order stands if the host comes back")
		case h.State != HostDraining:
			return h, nil
		}
		select {
		case <-ctx.Done():
			return Host{}, context.Cause(ctx)
		case <-time.After(pause):
		}
	}
}
