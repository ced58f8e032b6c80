package suggest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/route"
)

// site is one host and port, with what all the runs of a group did there.
type site struct {
	to    egress.Destination
	entry egress.Entry
	visits
}

func (g *group) sites() []*site {
	all := map[egress.Destination]*site{}
	for _, r := range g.runs {
		for to, v := range r.hosts {
			s := all[to]
			if s == nil {
				// Run.visit keeps only those that parse.
				s = &site{to: to, entry: egress.MustParse(to.String()), visits: visits{requests: map[request]bool{}}}
				all[to] = s
			}
			s.tunnelled, s.keyed = s.tunnelled || v.tunnelled, s.keyed || v.keyed
			maps.Copy(s.requests, v.requests)
		}
	}
	return slices.SortedFunc(maps.Values(all), func(a, b *site) int { return strings.Compare(a.entry.String(), b.entry.String()) })
}

// network fills in the level, the egress list, the mappings and the rules.
func (d *draft) network(level detail) {
	if level == asGiven {
		d.Grant.Network = d.given.Grant.Network
		d.Egress, d.Hosts, d.Secrets, d.HTTP = d.given.Egress, d.given.Hosts, slices.Clone(d.given.Secrets), d.given.HTTP
		return
	}
	sites := d.sites()
	d.listHosts(sites)
	switch {
	case d.loose.Public:
		d.Grant.Network = grant.NetworkFull
	case len(d.Egress) > 0:
		d.Grant.Network = grant.NetworkAllowlist
	}
	reach := d.EgressPolicy()
	d.Hosts = kept(d.given.Hosts, func(h manifest.HostMapping) bool { return reach.KnowsName(h.Name) || slices.Contains(d.Hosts, h) })
	if level == byHost {
		d.HTTP = kept(d.given.HTTP, func(rule route.Rule) bool { return reach.Reaches(rule.Host) })
	} else {
		d.writeRules(sites)
	}
	for _, s := range sites {
		d.keepMetering(s)
	}
}

func (d *draft) listHosts(sites []*site) {
	d.keepPrivateAddresses(sites)
	for {
		exact := kept(sites, func(s *site) bool { return !d.loose.Allows(s.to) })
		if len(exact) == 0 || len(exact)+len(d.loose.Entries) <= manifest.MaxEgressEntries {
			d.Egress = slices.Clone(d.loose.Entries)
			for _, s := range exact {
				d.Egress = append(d.Egress, s.entry)
			}
			slices.SortFunc(d.Egress, func(a, b egress.Entry) int { return strings.Compare(a.String(), b.String()) })
			return
		}
		// The one entry that stands for the most hosts comes back, so that a flood under it widens no other.
		wider, name, most := egress.Policy{Public: d.given.EgressPolicy().Public}, "network Full", 1
		for _, entry := range d.given.Egress {
			if n := len(kept(exact, func(s *site) bool { return entry.Matches(s.to) })); n > most {
				wider, name, most = egress.Policy{Entries: []egress.Entry{entry}}, entry.String(), n
			}
		}
		if !slices.ContainsFunc(exact, func(s *site) bool { return wider.Allows(s.to) }) {
			d.Egress = d.given.Egress
			d.loosen(d.given.EgressPolicy())
			d.review.add("egress", "kept as given: the hosts that were reached do not fit in a list")
			return
		}
		d.loosen(wider)
		d.review.add("egress", "%s is kept: %d hosts were reached, and a list holds %d. A box can do that on purpose", name, len(sites), manifest.MaxEgressEntries)
	}
}

// keepPrivateAddresses keeps those that a name may have led to, which the gateway allows only if they are listed too.
func (d *draft) keepPrivateAddresses(sites []*site) {
	var ports []uint16
	for _, s := range sites {
		if s.to.Name != "" && !mapped(d.given, s.to).Addr.IsValid() {
			ports = appendNew(ports, s.to.Port)
		}
	}
	for _, entry := range d.given.Egress {
		if !hasAddresses(entry, "*") || (egress.Policy{Public: true}).Covers(entry) {
			continue
		}
		if slices.ContainsFunc(ports, func(port uint16) bool { return hasAddresses(entry, fmt.Sprint(port)) }) && !d.loose.Covers(entry) {
			d.loosen(egress.Policy{Entries: []egress.Entry{entry}})
			d.review.add("egress", "%s is kept: a name may have led there, and the record does not hold addresses", entry)
		}
	}
}

func hasAddresses(e egress.Entry, port string) bool {
	return e.Overlaps(egress.MustParse("0.0.0.0/0:"+port)) || e.Overlaps(egress.MustParse("[::/0]:"+port))
}

func mapped(m manifest.Manifest, to egress.Destination) manifest.HostMapping {
	if at := slices.IndexFunc(m.Hosts, func(h manifest.HostMapping) bool { return h.Name == to.Name }); at >= 0 {
		return m.Hosts[at]
	}
	return manifest.HostMapping{}
}

// keepMetering stands in for a secret that is dropped, which may be what had a host inspected or metered.
func (d *draft) keepMetering(s *site) {
	if len(s.requests) == 0 || meters(d.Manifest, s.to) || len(d.Secrets) == len(d.given.Secrets) {
		return
	}
	if !s.keyed && !d.HTTP.Names(s.to) {
		d.Secrets = slices.Clone(d.given.Secrets)
		d.review.add("secrets", "all are kept: one of them may be why requests to %s are inspected and metered", s.entry)
		return
	}
	for q := range s.requests {
		// Only on a metered host is a request with a price also a model call.
		if q.model && !q.cut && d.given.HTTP.Judge(q.at(s.to)).Price != nil {
			d.Metered = appendNew(d.Metered, s.entry)
		}
	}
}

// writeRules gives each inspected host rules for its requests, as exact as will fit.
func (d *draft) writeRules(sites []*site) {
	for _, rule := range d.given.HTTP {
		if d.loose.Public && d.loose.Reaches(rule.Host) {
			d.HTTP = append(d.HTTP, rule)
			continue
		}
		for _, part := range parts(d.loose.Entries, rule.Host) {
			d.HTTP = append(d.HTTP, on(part, rule))
		}
	}
	var sets []*ruleSet
	for _, s := range sites {
		// A rule on a host that was not inspected would break all but HTTP there.
		if !s.tunnelled && !d.loose.Allows(s.to) {
			sets = append(sets, newRuleSet(s, d.given))
		}
	}
	for {
		total, open := len(d.HTTP), kept(sets, (*ruleSet).canCoarsen)
		for _, set := range sets {
			total += len(set.rules)
		}
		if total <= manifest.MaxRules || len(open) == 0 || len(sets) > manifest.MaxRules {
			break
		}
		slices.MaxFunc(open, func(a, b *ruleSet) int { return cmp.Compare(len(a.rules), len(b.rules)) }).coarsen()
	}
	for _, set := range sets {
		d.HTTP = append(d.HTTP, set.rules...)
		set.flag(&d.review)
	}
}
