package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/fleet"
	"github.com/bailey-runtime/bailey/internal/keys"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/roster"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

// Applied says how far a change has spread.
type Applied struct {
	Nodes   int `json:"nodes"`
	NodesUp int `json:"nodes_up"`
}

// Apply makes the servers agree with the directory. It waits for most of them, until ctx ends.
func (c *Cluster) Apply(ctx context.Context) (Applied, error) {
	return c.change(ctx, func() error { return nil })
}

// Overwrite is Apply from a directory that is out of date. It undoes what it does not know of.
func (c *Cluster) Overwrite(ctx context.Context) (Applied, error) {
	c.state.redate(time.Now())
	return c.Apply(ctx)
}

// change edits the state, saves it and applies it. Unless most nodes are up it edits nothing.
func (c *Cluster) change(ctx context.Context, edit func() error) (Applied, error) {
	nodes := len(c.state.Nodes)
	s := &servers{up: nodes, quorum: nodes/2 + 1}
	err := bus.Retry(ctx, func() (err error) {
		if s.Bus, err = c.dial(system, c.state.servers()...); err != nil {
			return err
		}
		if err = c.checkCurrent(ctx, s); err != nil {
			s.Close()
		}
		return err
	})
	if err != nil {
		return Applied{}, describe(err, "nothing was changed, since the cluster cannot be reached", "start most of the nodes; `bailey cluster list` shows which are up")
	}
	defer s.Close()
	if err := edit(); err != nil {
		return Applied{}, err
	}
	if err := c.save(); err != nil {
		return Applied{}, err
	}
	err = describe(c.apply(ctx, s), "the change is saved, but not wholly in force", "run `bailey cluster apply` when most of the nodes are up")
	return Applied{Nodes: nodes, NodesUp: s.up}, err
}

func describe(err error, what, fix string) error {
	if _, described := errors.AsType[*problem.Problem](err); err == nil || described {
		return err
	}
	return problem.Failed("cluster_unreachable", "%s: %v", what, err).Fix("%s", fix)
}

// apply cuts off the revoked first, and puts a tenant on the roster only once it has its streams.
func (c *Cluster) apply(ctx context.Context, s *servers) error {
	for _, name := range c.state.accounts() {
		token, err := c.state.token(c.root, name)
		if err == nil {
			err = bus.Retry(ctx, func() error { return s.push(ctx, c.root.id(name), token) })
		}
		if err != nil {
			return err
		}
	}
	origin, err := c.enter(ctx, services)
	if err != nil {
		return err
	}
	defer origin.Close()
	if err := c.furnish(ctx, origin, services); err != nil {
		return err
	}
	operator, err := keys.Read(c.keys(), trust.Operator)
	if err != nil {
		return err
	}
	live := fleet.Watch(ctx, origin, trust.Keyring{trust.Operator: {operator.Public()}})
	// No tenant's streams, whatever their trouble, may hold a revocation back.
	if err := live.Change(ctx, operator, func(r roster.Roster) *event.RosterChanged { return c.state.nextChange(r, false) }); err != nil {
		return err
	}
	group, inner := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for _, name := range c.state.outside() {
		group.Go(func() error {
			if err := c.furnishOutside(inner, origin, name); err != nil {
				return fmt.Errorf("the account %s: %w", name, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return live.Change(ctx, operator, func(r roster.Roster) *event.RosterChanged { return c.state.nextChange(r, true) })
}

// nextChange is one step from the roster towards the state, or nil. Keys come in the
// order of their issue, so a member's new one is there before its old one goes.
func (s *state) nextChange(r roster.Roster, newTenants bool) *event.RosterChanged {
	for _, c := range s.Credentials {
		if c.Key == nil {
			continue
		}
		if tenure, known := r.Members[*c.Key]; !known || c.Revoked && !tenure.Revoked {
			return &event.RosterChanged{Member: &event.Member{Service: trust.Service(c.Role), Name: c.Name, Key: *c.Key, Revoked: c.Revoked}}
		}
	}
	for _, terms := range s.tenants() {
		if have, known := r.Tenants[terms.Name]; (known || newTenants) && !sameTerms(terms.TenantTerms, have) {
			return &event.RosterChanged{Tenant: &terms.TenantTerms}
		}
	}
	return nil
}

func sameTerms(a, b event.TenantTerms) bool {
	// Terms that cannot be encoded differ, and fail to be published.
	first, err := json.Marshal(a)
	second, _ := json.Marshal(b)
	return err == nil && string(first) == string(second)
}
