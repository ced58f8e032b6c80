// Package roster folds the operator's changes into who belongs to a fleet:
// its tenants, its services' keys, and the hosts that are being drained.
package roster

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

// Roster is a value: Apply returns a new one, and leaves the old one as it is.
type Roster struct {
	// Base holds the operator's key, and the services' where there is no fleet.
	Base trust.Keyring
	// Serial is that of the last change.
	Serial   uint64
	Tenants  map[event.Tenant]event.TenantTerms
	Members  map[trust.PublicKey]Tenure
	Draining map[host.ID]bool
}

// Tenure is a key, and the part of the stream of runs in which it counts.
type Tenure struct {
	event.Member
	Since, Until trust.Position
}

// Apply returns the roster after a change that was stored at this position.
// An error means that the change is void.
func (r Roster) Apply(change event.RosterChanged, at trust.Position) (Roster, error) {
	if change.Serial <= r.Serial {
		return r, fmt.Errorf("serial %d does not follow serial %d", change.Serial, r.Serial)
	}
	next := r
	next.Serial = change.Serial
	var err error
	switch tenant, member, h := change.Tenant, change.Member, change.Host; {
	case tenant != nil && member == nil && h == nil:
		next.Tenants, err = with(r.Tenants, tenant.Name, *tenant), tenant.Name.Validate()
	case tenant == nil && member != nil && h == nil:
		var tenure Tenure
		tenure, err = r.tenure(*member, at)
		next.Members = with(r.Members, member.Key, tenure)
	case tenant == nil && member == nil && h != nil && h.ID.Valid():
		next.Draining = with(r.Draining, h.ID, h.Draining)
	default:
		err = errors.New("a change names one tenant, one member or one host")
	}
	if err != nil {
		return r, err
	}
	return next, nil
}

func (r Roster) tenure(member event.Member, at trust.Position) (Tenure, error) {
	tenure, known := r.Members[member.Key]
	switch {
	case !slices.Contains(trust.Services(), member.Service) || !host.ID(member.Name).Valid():
		return tenure, fmt.Errorf("%.80q of the service %.80q cannot be a member", member.Name, member.Service)
	case known && (tenure.Revoked || !member.Revoked):
		return tenure, fmt.Errorf("the key %.12s can be added once, and revoked once", member.Key)
	case !known:
		tenure = Tenure{Member: member, Since: at}
	}
	if tenure.Revoked = member.Revoked; member.Revoked {
		tenure.Until = at
	}
	return tenure, nil
}

func with[K comparable, V any](old map[K]V, key K, value V) map[K]V {
	next := make(map[K]V, len(old)+1)
	maps.Copy(next, old)
	next[key] = value
	return next
}

// Vouch implements trust.Verifier.
func (r Roster) Vouch(c trust.Claim) error {
	tenure, known := r.Members[c.Key]
	switch {
	case !known || tenure.Service != c.Service:
		return r.Base.Vouch(c)
	case c.Host != "" && c.Host != tenure.Name:
		return fmt.Errorf("it speaks for the host %.80q, and is signed by the host %s", c.Host, tenure.Name)
	case c.At == trust.Ever:
		return nil
	case tenure.Revoked && c.At >= tenure.Until:
		return fmt.Errorf("it is signed by the %s %s, whose key was revoked", c.Service, tenure.Name)
	case c.At < tenure.Since && c.Service != trust.Auditor:
		// A new auditor chains what was waiting for it.
		return fmt.Errorf("it is signed by the %s %s, whose key was added later", c.Service, tenure.Name)
	}
	return nil
}

// Knows reports whether the key is anyone's, or ever was.
func (r Roster) Knows(key trust.PublicKey) bool {
	for _, keys := range r.Base {
		if slices.Contains(keys, key) {
			return true
		}
	}
	_, known := r.Members[key]
	return known
}

// Keys lists all that the service has had, oldest first.
func (r Roster) Keys(service trust.Service) []trust.PublicKey {
	keys := slices.Clone(r.Base[service])
	bySince := func(a, b Tenure) int { return cmp.Compare(a.Since, b.Since) }
	for _, tenure := range slices.SortedFunc(maps.Values(r.Members), bySince) {
		if tenure.Service == service {
			keys = append(keys, tenure.Key)
		}
	}
	return keys
}
