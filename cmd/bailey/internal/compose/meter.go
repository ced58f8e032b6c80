package compose

import (
	"fmt"
	"slices"

	"github.com/bailey-runtime/bailey/internal/preset"
	"github.com/bailey-runtime/bailey/internal/secrets"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/route"
)

func (p *Plan) notice(format string, args ...any) {
	p.Notices = append(p.Notices, fmt.Sprintf(format, args...))
}

// meter sees to it that a price or a cap applies to something, or says that it does not.
func (f Flags) meter(p *Plan, keys Keys) error {
	m := &p.Manifest
	for _, host := range f.Edge.Metered {
		if !m.EgressPolicy().Reaches(host) {
			return usage("--meter %s names nothing that the run can reach", host).Fix("write it as in --allow, with the same port")
		}
	}
	m.Metered = preset.Union(m.Metered, f.Edge.Metered)
	if len(m.Egress) == 0 || metersSomething(*m, keys) {
		return nil
	}
	limit, capped := m.Budget.Money()
	priced := slices.ContainsFunc(m.HTTP, func(r route.Rule) bool { return r.Price != nil })
	switch {
	case f.Edge.Prices != nil && f.Allow != nil:
		m.Metered = preset.Union(m.Metered, f.Allow)
	case m.Grant.Network == grant.NetworkFull:
	case f.Edge.Prices != nil:
		return usage("--price would apply to nothing: none of the run's hosts is metered").Fix("name the host that serves the model with --meter")
	case capped && limit > 0 && !priced && len(m.Secrets)+len(m.Commands) == 0:
		// A secret gets a notice of its own, and a command has its own cost.
		p.notice("the money cap covers none of the run's hosts; if one is a model API, add --meter")
	}
	return nil
}

func metersSomething(m manifest.Manifest, keys Keys) bool {
	metered := slices.Concat(m.Metered, secrets.ProviderHosts())
	for _, name := range m.Secrets {
		// Submitting reports a secret that cannot be found.
		if secret, err := keys.binding(name); err == nil && secret.Metered {
			metered = append(metered, secret.Hosts...)
		}
	}
	listed := m.EgressPolicy()
	listed.Public = false
	return slices.ContainsFunc(metered, listed.Reaches) || slices.ContainsFunc(m.Metered, m.EgressPolicy().Reaches)
}
