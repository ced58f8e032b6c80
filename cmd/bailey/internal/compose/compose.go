// Package compose turns the flags about a run's edge into its manifest. It does
// no I/O, and checks no narrowing: beside a file, the caller does that.
package compose

import (
	"slices"

	"github.com/bailey-runtime/bailey/internal/preset"
	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/route"
)

// Flags are the parsed flags, whose order does not matter.
type Flags struct {
	Net     *grant.Network
	Allow   []egress.Entry
	Presets []preset.Preset
	// Edge holds --add-host, --secret, --command, --http, --meter and --price.
	Edge manifest.Edge
	// BesideFile says that the manifest came from a file, from which the flags pick.
	BesideFile bool
}

// Plan is a manifest, and what goes with it.
type Plan struct {
	Manifest manifest.Manifest
	// Env holds the presets' variables, which the user's own override.
	Env []string
	// Notices say what the user may not expect.
	Notices []string
}

func usage(format string, args ...any) *problem.Problem {
	return problem.Invalid("bad_usage", format, args...)
}

// Apply changes none of base's lists in place.
func (f Flags) Apply(base manifest.Manifest, keys Keys) (Plan, error) {
	p := Plan{Manifest: f.pick(base)}
	m := &p.Manifest
	for _, name := range f.Edge.Secrets {
		m.Secrets = added(m.Secrets, name)
	}
	for _, name := range f.Edge.Commands {
		m.Commands = added(m.Commands, name)
	}
	for _, mapping := range f.Edge.Hosts {
		m.Hosts = replaced(m.Hosts, mapping, func(h manifest.HostMapping) bool { return h.Name == mapping.Name })
	}
	for _, price := range f.Edge.Prices {
		m.Prices = replaced(m.Prices, price, price.SameCalls)
	}
	needs, err := f.needs(m, keys)
	if err != nil {
		return Plan{}, err
	}
	hosts := slices.Concat(f.Allow, needs.Egress)
	for _, rule := range f.Edge.HTTP {
		if rule.Class != route.IrreversibleConsequential {
			hosts = append(hosts, rule.Host)
		}
	}
	if err := f.open(m, hosts); err != nil {
		return Plan{}, err
	}
	firm := f.Edge.HTTP
	if f.BesideFile {
		firm = slices.Concat(firm, base.HTTP)
	}
	m.HTTP = preset.Union(m.HTTP, slices.Concat(needs.HTTP, f.Edge.HTTP))
	m.ExpectedDenials = preset.Union(m.ExpectedDenials, needs.ExpectedDenials)
	p.Env = needs.Env
	p.lift(f.Allow, firm)
	return p, f.meter(&p, keys)
}

// pick drops what --net closes, and beside a file what the flags list anew.
func (f Flags) pick(m manifest.Manifest) manifest.Manifest {
	if f.BesideFile {
		if f.Allow != nil {
			m.Egress, m.Grant.Network = nil, min(m.Grant.Network, grant.NetworkAllowlist)
		}
		if f.Edge.Secrets != nil {
			m.Secrets = nil
		}
		if f.Edge.Commands != nil {
			m.Commands = nil
		}
		var restated egress.Policy
		for _, rule := range f.Edge.HTTP {
			if rule.Class != route.IrreversibleConsequential {
				restated.Entries = append(restated.Entries, rule.Host)
			}
		}
		m.HTTP = slices.DeleteFunc(slices.Clone(m.HTTP), func(r route.Rule) bool {
			return restated.Covers(r.Host) && r.Class != route.IrreversibleConsequential
		})
	}
	if f.Net != nil {
		if m.Grant.Network = *f.Net; *f.Net < grant.NetworkAllowlist {
			m.Egress, m.Hosts, m.Secrets, m.HTTP = nil, nil, nil, nil
		}
	}
	return m
}

// open lets the run reach hosts.
func (f Flags) open(m *manifest.Manifest, hosts []egress.Entry) error {
	if f.Net == nil && len(hosts) > 0 {
		m.Grant.Network = max(m.Grant.Network, grant.NetworkAllowlist)
	}
	for _, host := range hosts {
		if !(egress.Policy{Entries: m.Egress}).Covers(host) {
			m.Egress = append(slices.Clip(m.Egress), host)
		}
	}
	switch {
	case m.Grant.Network >= grant.NetworkAllowlist:
	case f.Net != nil && len(m.Egress)+len(m.Hosts)+len(m.Secrets)+len(f.Edge.HTTP) > 0:
		return usage("--net %s has no way out, which another flag needs", *f.Net).
			Fix("leave out --net, or else --allow, --add-host, --http, --secret and --preset")
	case len(m.Hosts) > 0:
		return usage("--add-host maps a name, but does not allow it").Fix("add --allow %s, with its port if that is not 80 or 443", m.Hosts[0].Name)
	case len(m.Secrets) > 0:
		return usage("the hosts of the secret %s are not known here", m.Secrets[0]).Fix("name them with --allow")
	case len(f.Edge.HTTP) > 0:
		return usage("--http refuses requests to a host that the run cannot reach").Fix("add a rule for what it may send there, such as --http %s", f.Edge.HTTP[0].Host)
	}
	return nil
}

// lift makes --allow mean all of a host, whatever a preset or an earlier run
// said of it, unless firm rules name it. Classes and prices still bind.
func (p *Plan) lift(allow []egress.Entry, firm route.Rules) {
	m := &p.Manifest
	for _, host := range allow {
		for _, rule := range m.HTTP {
			part, overlaps := rule.Host.Intersect(host)
			if overlaps && !firm.Restricts(part) && !slices.ContainsFunc(m.HTTP, func(r route.Rule) bool { return opens(r, part) }) {
				m.HTTP = append(m.HTTP, route.Rule{Scope: route.Scope{Host: part}})
				p.notice("--allow %s lets every request through to %s, not only those that its rules match", host, part)
			}
		}
	}
}

func opens(r route.Rule, host egress.Entry) bool {
	return r.Methods == nil && r.Path.String() == "/**" && egress.Policy{Entries: []egress.Entry{r.Host}}.Covers(host)
}

func added[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(slices.Clip(list), item)
}

func replaced[T any](list []T, item T, same func(T) bool) []T {
	return append(slices.DeleteFunc(slices.Clone(list), same), item)
}
