package host

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Needs is all of a manifest that decides whether Match finds a rung, and which.
type Needs struct {
	Floor            manifest.Floor
	Rung             manifest.Rung
	UsesHost, WayOut bool
	Resources        manifest.Resources
	Labels           string
}

// NeedsOf is cheap, so that many runs can share one Match.
func NeedsOf(m manifest.Manifest) Needs {
	return Needs{Floor: m.EffectiveFloor(), Rung: m.Rung, UsesHost: usesHost(m), WayOut: wayOut(m), Resources: m.Resources, Labels: m.Labels.String()}
}

// usesHost is true for a box that sees its host's files. A machine does not, so it cannot stand in.
func usesHost(m manifest.Manifest) bool {
	return m.EffectiveFloor() < manifest.FloorMicroVM && (m.Image == "" || len(m.Mounts) > 0)
}

func wayOut(m manifest.Manifest) bool {
	return m.Grant.Network == grant.NetworkFull || len(m.Egress) > 0
}

// Settled is the offer of a host that cannot be asked to probe again: a gap that it once found stands.
func (o Offer) Settled() Offer {
	o.Rungs = slices.Clone(o.Rungs)
	for i, rung := range o.Rungs {
		o.Rungs[i].Unprobed = rung.Unprobed && rung.Gap == nil
	}
	return o
}

// GapAcross says why none of the hosts can run m: each kind of gap once, with how
// many hosts have it and one of them as an example. It is nil if there is no gap.
func GapAcross(leases []Lease, m manifest.Manifest) *problem.Problem {
	type kind struct {
		gap   *problem.Problem
		first ID
		hosts int
	}
	var kinds []kind
	for _, lease := range leases {
		_, gap := lease.Offer.Settled().Match(m)
		if gap == nil {
			continue
		}
		at := slices.IndexFunc(kinds, func(k kind) bool { return k.gap.Reason == gap.Reason })
		if at < 0 {
			at, kinds = len(kinds), append(kinds, kind{gap: gap, first: lease.Holder.Host})
		}
		kinds[at].hosts++
	}
	if len(kinds) == 0 {
		return nil
	}
	if len(leases) == 1 {
		return kinds[0].gap
	}
	// A host with the right labels came nearer, so its gap is the one to mend.
	unlabelled := func(k kind) int {
		if k.gap.Reason == LabelsNotOffered {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(kinds, func(a, b kind) int { return cmp.Or(unlabelled(a)-unlabelled(b), b.hosts-a.hosts) })
	var gaps, fixes []string
	for _, k := range kinds {
		who := string(k.first)
		if k.hosts > 1 {
			who += fmt.Sprintf(" (and %d more like it)", k.hosts-1)
		}
		gaps, fixes = append(gaps, "On "+who+", "+k.gap.Message), append(fixes, k.gap.Hint)
	}
	return problem.Refused(kinds[0].gap.Reason, "none of the %d known hosts can run it. %s", len(leases), strings.Join(gaps, ". ")).
		Fix("%s", strings.Join(fixes, "\n"))
}
