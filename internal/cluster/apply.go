package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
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
	var origin *bus.Bus
	if err := bus.Retry(ctx, func() (err error) { origin, err = c.dial(services, c.state.servers()...); return err }); err != nil {
		return err
	}
	defer origin.Close()
	if err := c.furnish(ctx, origin, services); err != nil {
		return err
	}
	group, inner := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for _, name := range c.state.outside() {
		group.Go(func() error { return c.furnishOutside(inner, origin, name) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	operator, err := keys.Read(c.keys(), trust.Operator)
	if err != nil {
		return err
	}
	return fleet.Watch(ctx, origin, trust.Keyring{trust.Operator: {operator.Public()}}).Change(ctx, operator, c.state.nextChange)
}

// briefly retries with short tries: a request that meets an election gets no answer at all.
func briefly(ctx context.Context, try func(context.Context) error) error {
	limit := 500 * time.Millisecond
	return bus.Retry(ctx, func() error {
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		limit = min(limit+limit/2, 5*time.Second)
		return try(ctx)
	})
}

func (c *Cluster) furnish(ctx context.Context, b *bus.Bus, name accountName) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, config := range c.state.streams(c.root, name) {
		group.Go(func() error {
			return briefly(ctx, func(ctx context.Context) error { return ensure(ctx, b.JS, config) })
		})
	}
	return group.Wait()
}

func (c *Cluster) furnishOutside(ctx context.Context, origin *bus.Bus, name accountName) error {
	feed := feedConfig(c.root, name)
	err := briefly(ctx, func(ctx context.Context) error {
		_, err := origin.JS.PushConsumer(ctx, event.AuditStream, feed.Durable)
		if errors.Is(err, jetstream.ErrConsumerNotFound) {
			_, err = origin.JS.CreatePushConsumer(ctx, event.AuditStream, feed)
		}
		return err
	})
	var b *bus.Bus
	if err == nil {
		err = bus.Retry(ctx, func() (err error) { b, err = c.dial(name, c.state.servers()...); return err })
	}
	if err == nil {
		defer b.Close()
		err = c.furnish(ctx, b, name)
	}
	if err != nil {
		return fmt.Errorf("the account %s: %w", name, err)
	}
	return nil
}

// nextChange is one step from the roster towards the state, or nil. Keys come in the
// order of their issue, so a member's new one is there before its old one goes.
func (s *state) nextChange(r roster.Roster) *event.RosterChanged {
	for _, c := range s.Credentials {
		if c.Key == nil {
			continue
		}
		if tenure, known := r.Members[*c.Key]; !known || c.Revoked && !tenure.Revoked {
			return &event.RosterChanged{Member: &event.Member{Service: trust.Service(c.Role), Name: c.Name, Key: *c.Key, Revoked: c.Revoked}}
		}
	}
	for _, terms := range s.tenants() {
		if !sameTerms(terms.TenantTerms, r.Tenants[terms.Name]) {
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
