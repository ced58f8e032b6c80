package cluster

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/internal/member"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Roles are the words for the members that an operator can add.
func Roles() []string {
	return []string{"worker", "tenant", "reader", "checker", "resolver", "supervisor", "auditor"}
}

// ParseWho reads a role and a name.
func ParseWho(role, name string) (Who, error) {
	who := Who{member.Role(role), name}
	switch {
	case !slices.Contains(Roles(), role):
		return who, problem.Invalid("bad_role", "%.40q is not a role", role).Fix("use one of %s", strings.Join(Roles(), ", "))
	case who.Role == member.Tenant:
		return who, event.Tenant(name).Validate()
	case !host.ID(name).Valid():
		return who, problem.Invalid("bad_name", "%.80q is not a name for a %s", name, role).
			Fix("use up to 63 lowercase letters, digits and -, starting with a letter or digit")
	case role == "worker":
		who.Role = worker
	}
	return who, nil
}

// Change is the outcome of a command about one member.
type Change struct {
	Applied
	Who
	// Dir is the member's newest credential, if it has one that is not revoked.
	Dir string `json:"dir,omitempty"`
	// Changed is false if the directory already said what was asked for.
	Changed bool `json:"changed"`
}

func (c *Cluster) changeMember(ctx context.Context, who Who, edit func() (changed bool, err error)) (change Change, err error) {
	change.Who = who
	change.Applied, err = c.change(ctx, func() (err error) {
		change.Changed, err = edit()
		return err
	})
	if live, _ := c.state.live(who); len(live) > 0 {
		change.Dir = c.DirOf(*live[len(live)-1])
	}
	return change, err
}

// Add gives a service, or a reader of one tenant's chains or of all, a credential unless it has one.
func (c *Cluster) Add(ctx context.Context, who Who, reads event.Tenant) (Change, error) {
	if _, known := c.state.Tenants[reads]; reads != "" && !known {
		return Change{}, unknown(Who{member.Tenant, string(reads)})
	}
	live, _ := c.state.live(who)
	if len(live) > 0 && live[0].Tenant != reads {
		return Change{}, problem.Refused("member_exists", "the %s is there already, and reads the chains of %s", who, cmp.Or(live[0].Tenant, "every tenant")).
			Fix("use another name, or revoke it first")
	}
	return c.changeMember(ctx, who, func() (bool, error) {
		if len(live) > 0 {
			return false, nil
		}
		_, err := c.issue(who, reads)
		return true, err
	})
}

// Rotate gives a member a second credential, unless it has two. Both work until RevokeOld.
func (c *Cluster) Rotate(ctx context.Context, who Who) (Change, error) {
	live, _ := c.state.live(who)
	if len(live) == 0 {
		return Change{}, unknown(who)
	}
	return c.changeMember(ctx, who, func() (bool, error) {
		if len(live) > 1 {
			return false, nil
		}
		_, err := c.issue(who, live[0].Tenant)
		return true, err
	})
}

// RevokeOld revokes all of a member's credentials but the newest.
func (c *Cluster) RevokeOld(ctx context.Context, who Who) (Change, error) {
	live, ever := c.state.live(who)
	if len(live) == 0 {
		return Change{}, unknown(who)
	}
	if ever == 1 {
		return Change{}, problem.Refused("not_rotated", "the %s has no old credential", who).Fix("run `bailey cluster rotate %s` first", who)
	}
	return c.changeMember(ctx, who, func() (bool, error) { return revoke(live[:len(live)-1]), nil })
}

// Revoke revokes all of a member's credentials. A tenant's runs are stopped, and its account stays.
func (c *Cluster) Revoke(ctx context.Context, who Who) (Change, error) {
	live, ever := c.state.live(who)
	if ever == 0 {
		return Change{}, unknown(who)
	}
	return c.changeMember(ctx, who, func() (bool, error) {
		if terms := c.state.Tenants[event.Tenant(who.Name)]; who.Role == member.Tenant {
			terms.Revoked = true
			c.state.Tenants[terms.Name] = terms
		}
		return revoke(live), nil
	})
}

func revoke(credentials []*Issued) (changed bool) {
	for _, c := range credentials {
		c.Revoked = true
	}
	return len(credentials) > 0
}

func unknown(who Who) error {
	return problem.Missing("unknown_member", "the fleet has no %.100s", who).Fix("`bailey cluster list` shows its members, and `bailey cluster add` adds one")
}
