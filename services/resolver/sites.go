package resolver

import (
	"fmt"
	"slices"

	"github.com/bailey-runtime/bailey/internal/lease"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/manifest"
)

// site is a known host during one round.
type site struct {
	*lease.Sighting
	draining bool
	load     host.Load
	// reserved means that it is being kept for a run that came earlier.
	reserved bool
}

// sites are all of them, sorted into pools as runs ask.
type sites struct {
	all      []*site
	byHolder map[host.Holder]*site
	byLabel  map[label][]*site
	pools    map[poolKey]*pool
	// total is the capacity of those that are alive, if any is.
	total host.Capacity
	alive bool
}

type label struct {
	name  manifest.LabelName
	value manifest.LabelValue
}

type poolKey struct {
	needs host.Needs
	gone  string
}

func newSites(hosts []lease.Sighting, draining map[host.ID]bool) *sites {
	s := &sites{byHolder: make(map[host.Holder]*site, len(hosts)), byLabel: map[label][]*site{}, pools: map[poolKey]*pool{}}
	for i := range hosts {
		one := &site{Sighting: &hosts[i], draining: draining[hosts[i].Holder.Host]}
		s.all, s.byHolder[one.Holder] = append(s.all, one), one
		for name, value := range one.Offer.Labels {
			s.byLabel[label{name, value}] = append(s.byLabel[label{name, value}], one)
		}
		if one.Live {
			s.total, s.alive = host.Capacity(host.Load(s.total).Plus(host.Load(one.Offer.Capacity))), true
		}
	}
	return s
}

// occupy counts a placed run against its host, and returns what it takes there.
func (s *sites) occupy(run *fold.Run) host.Load {
	asked, one := run.Manifest().Resources, s.byHolder[run.Placement.Holder]
	if one == nil {
		return host.Offer{}.Claim(asked)
	}
	claim := one.Offer.Claim(asked)
	one.load = one.load.Plus(claim)
	return claim
}

// poolFor matches the hosts once for all the runs that differ only in size.
func (s *sites) poolFor(m manifest.Manifest, gone []host.Holder) *pool {
	r := m.Resources
	m.Resources = manifest.Resources{Memory: min(r.Memory, 1), CPUs: min(r.CPUs, 1), Pids: min(r.Pids, 1), Disk: min(r.Disk, 1)}
	key := poolKey{needs: host.NeedsOf(m)}
	if gone != nil {
		key.gone = fmt.Sprint(gone)
	}
	if s.pools[key] == nil {
		p := &pool{least: m.Resources}
		for _, one := range s.labelled(m.Labels) {
			p.add(one, m, slices.Contains(gone, one.Holder))
		}
		s.pools[key] = p
	}
	return s.pools[key]
}

// labelled returns the hosts that have the rarest of the labels.
func (s *sites) labelled(labels manifest.Labels) []*site {
	fewest := s.all
	for name, value := range labels {
		if having := s.byLabel[label{name, value}]; len(having) < len(fewest) {
			fewest = having
		}
	}
	return fewest
}

func (s *sites) leases() []host.Lease {
	leases := make([]host.Lease, len(s.all))
	for i, one := range s.all {
		leases[i] = one.Lease
	}
	return leases
}
