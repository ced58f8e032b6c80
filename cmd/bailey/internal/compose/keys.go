package compose

import (
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/internal/preset"
	"github.com/bailey-runtime/bailey/internal/secrets"
	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/route"
)

// Keys is what can be known of secrets before a run.
type Keys struct {
	// Find is nil if the secrets are a server's.
	Find func(manifest.SecretName) (secrets.Found, error)
	// Draft says that nothing is about to run, so that a secret may be missing.
	Draft bool
	// StoredOnly says that Find does not look in the environment.
	StoredOnly bool
}

// binding is where a secret goes. For one that cannot be seen, that is where it usually does.
func (k Keys) binding(name manifest.SecretName) (secrets.Secret, error) {
	if k.Find != nil {
		if found, err := k.Find(name); !k.Draft || !problem.Is(err, secrets.ReasonMissing) {
			return found.Secret, err
		}
	}
	known, _ := secrets.Lookup(name)
	return known.Secret(secrets.Value{}), nil
}

// choose picks a preset's secrets: those that the run names already, or else those that are there.
func (k Keys) choose(p preset.Preset, named []manifest.SecretName) ([]manifest.SecretName, error) {
	chosen := slices.DeleteFunc(slices.Clone(p.Secrets), func(name manifest.SecretName) bool { return !slices.Contains(named, name) })
	if len(chosen) == 0 && k.Find != nil {
		chosen = slices.DeleteFunc(slices.Clone(p.Secrets), func(name manifest.SecretName) bool {
			_, err := k.Find(name)
			return problem.Is(err, secrets.ReasonMissing)
		})
	}
	oneKey := p.KeyVariable != "" || len(p.Secrets) == 1
	names := make([]string, len(p.Secrets))
	for i, name := range p.Secrets {
		names[i] = string(name)
	}
	switch either := strings.Join(names, " or "); {
	case len(chosen) > 0 && oneKey:
		return chosen[:1], nil
	case len(chosen) > 0 || len(p.Secrets) == 0:
		return chosen, nil
	case k.Draft || k.Find == nil && oneKey:
		return p.Secrets[:1], nil
	case k.Find == nil:
		return nil, usage("the preset %s takes %s, and which the server has cannot be seen from here", p.Name, either).Fix("name one with --secret")
	case k.StoredOnly:
		return nil, problem.Refused(secrets.ReasonMissing, "the preset %s needs a key, and the tenant has no %s", p.Name, either).
			Fix("store it with `bailey secret set %s` and the tenant's credential; a fleet takes none from your environment", p.Secrets[0])
	default:
		return nil, problem.Refused(secrets.ReasonMissing, "the preset %s needs a key, and there is no %s", p.Name, either).
			Fix("export %s, or store it with `bailey secret set %s`", either, p.Secrets[0])
	}
}

// needs adds the presets' secrets to m, and returns all else that the presets
// and, without a file, the secrets ask for.
func (f Flags) needs(m *manifest.Manifest, keys Keys) (needs preset.Preset, err error) {
	asked, named := f.Edge.Secrets, m.Secrets
	for _, p := range f.Presets {
		chosen, err := keys.choose(p, named)
		if err != nil {
			return needs, err
		}
		for _, name := range chosen {
			asked, m.Secrets = added(asked, name), added(m.Secrets, name)
		}
		if p.KeyVariable != "" && len(chosen) > 0 {
			p.Env = append(slices.Clip(p.Env), string(p.KeyVariable)+"="+chosen[0].Placeholder())
		}
		needs = needs.With(p)
	}
	for _, name := range m.Secrets {
		needs.Env = slices.DeleteFunc(needs.Env, func(pair string) bool { return strings.HasPrefix(pair, string(name)+"=") })
	}
	if f.BesideFile {
		return needs, nil
	}
	for _, name := range asked {
		secret, err := keys.binding(name)
		if err != nil {
			return needs, err
		}
		needs.Egress = preset.Union(needs.Egress, secret.Hosts)
		if known, _ := secrets.Lookup(name); known.Provider != "" {
			provider, err := preset.Load(known.Provider)
			if err != nil {
				return needs, err
			}
			needs.HTTP = preset.Union(needs.HTTP, provider.HTTP)
			needs.HTTP = preset.Union(needs.HTTP, moved(needs.HTTP, known.Hosts, secret.Hosts))
		}
	}
	return needs, nil
}

// moved repeats the rules for a provider's hosts on those that its key is bound to, such as a relay.
func moved(rules route.Rules, from, to []egress.Entry) (copies route.Rules) {
	for _, host := range to {
		if slices.ContainsFunc(from, host.Overlaps) {
			continue
		}
		for _, rule := range rules {
			if slices.Contains(from, rule.Host) {
				rule.Host = host
				copies = append(copies, rule)
			}
		}
	}
	return copies
}
