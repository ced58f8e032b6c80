package cluster

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/bailey-runtime/bailey/internal/ceiling"
	"github.com/bailey-runtime/bailey/internal/member"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

const (
	// MaxTenants is what the services' account can import from within NATS's largest message.
	MaxTenants = 500
	// MinStorage leaves the stream of input room for a few chunks.
	MinStorage manifest.Bytes = 64 << 20
	maxStorage manifest.Bytes = 1 << 40
	maxCeiling                = 128 << 10
)

// DefaultTerms are those of a tenant of whom the operator has said nothing.
func DefaultTerms(name event.Tenant) Terms {
	return Terms{TenantTerms: event.TenantTerms{Name: name, Ceiling: ceiling.Fleet()}, Storage: 10 << 30}
}

func (t Terms) who() Who { return Who{member.Tenant, string(t.Name)} }

func (t Terms) same(other Terms) bool {
	return t.Storage == other.Storage && sameTerms(t.TenantTerms, other.TenantTerms)
}

// check also reads the ceiling back as the services will, since they pass over a change that they cannot read.
func (t Terms) check() error {
	if t.Storage < MinStorage || t.Storage > maxStorage {
		return problem.Invalid("bad_terms", "a tenant's storage cannot be %s", t.Storage).Fix("give from %s to %s", MinStorage, maxStorage)
	}
	text, err := json.Marshal(t.Ceiling)
	if err == nil && len(text) > maxCeiling {
		return problem.Invalid("bad_terms", "the ceiling takes %d bytes", len(text)).Fix("keep it within %d", maxCeiling)
	}
	if err == nil {
		_, err = manifest.Parse(text)
	}
	if err != nil {
		return fmt.Errorf("in the ceiling, %w", err)
	}
	return nil
}

// Terms returns those of a tenant that was added, revoked or not.
func (c *Cluster) Terms(name event.Tenant) (Terms, error) {
	terms, known := c.state.Tenants[name]
	if !known {
		return terms, unknown(Who{member.Tenant, string(name)})
	}
	return terms, nil
}

// AddTenant adds a tenant unless it is there on the same terms. Only with restore does
// it take the name of a revoked one, and with it the chains and files.
func (c *Cluster) AddTenant(ctx context.Context, terms Terms, restore bool) (Change, error) {
	old, known := c.state.Tenants[terms.Name]
	switch {
	case old.Revoked && !restore:
		return Change{}, problem.Refused("tenant_revoked", "the tenant %s was revoked, and its chains and files are still there", terms.Name).
			Fix("add --restore to give them to the new credential, or use another name")
	case known && !old.Revoked && !old.same(terms):
		return Change{}, problem.Refused("member_exists", "the tenant %s is there already, on other terms", terms.Name).
			Fix("change them with `bailey cluster set tenant %s`", terms.Name)
	case !known && len(c.state.Tenants) >= MaxTenants:
		return Change{}, problem.Refused("too_many_tenants", "the fleet has %d tenants, counting the revoked", MaxTenants).Fix("set up another fleet")
	}
	return c.putTenant(ctx, terms)
}

// SetTenant changes the terms of a tenant. One that is revoked stays so.
func (c *Cluster) SetTenant(ctx context.Context, terms Terms) (Change, error) {
	old, err := c.Terms(terms.Name)
	if err != nil {
		return Change{}, err
	}
	terms.Revoked = old.Revoked
	return c.putTenant(ctx, terms)
}

func (c *Cluster) putTenant(ctx context.Context, terms Terms) (Change, error) {
	if err := terms.check(); err != nil {
		return Change{}, err
	}
	return c.changeMember(ctx, terms.who(), func() (changed bool, err error) {
		changed = !terms.same(c.state.Tenants[terms.Name])
		c.state.Tenants[terms.Name] = terms
		if live, _ := c.state.live(terms.who()); len(live) == 0 && !terms.Revoked {
			_, err = c.issue(terms.who(), terms.Name)
		}
		return changed, err
	})
}
