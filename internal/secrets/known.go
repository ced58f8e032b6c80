package secrets

import (
	"slices"

	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/manifest"
)

// Known is a variable whose hosts need not be asked for.
type Known struct {
	Name  manifest.SecretName
	Hosts []egress.Entry
	// Provider names the preset of the model provider whose key this is, if it is one's.
	Provider string
	// Free says that its hosts charge nothing for a request.
	Free bool
}

// WellKnown lists the variables that can be lent from a caller's environment.
func WellKnown() []Known {
	hosts := func(names ...string) (entries []egress.Entry) {
		for _, name := range names {
			entries = append(entries, egress.MustParse(name))
		}
		return entries
	}
	github := hosts("github.com", "api.github.com", "uploads.github.com", "codeload.github.com", "raw.githubusercontent.com")
	return []Known{
		{Name: "ANTHROPIC_API_KEY", Hosts: hosts("api.anthropic.com"), Provider: "anthropic"},
		{Name: "OPENAI_API_KEY", Hosts: hosts("api.openai.com"), Provider: "openai"},
		{Name: "CODEX_API_KEY", Hosts: hosts("api.openai.com"), Provider: "openai"},
		{Name: "GITHUB_TOKEN", Hosts: github, Free: true},
		{Name: "GH_TOKEN", Hosts: github, Free: true},
	}
}

// Lookup finds a well-known variable.
func Lookup(name manifest.SecretName) (Known, bool) {
	all := WellKnown()
	if i := slices.IndexFunc(all, func(k Known) bool { return k.Name == name }); i >= 0 {
		return all[i], true
	}
	return Known{}, false
}

// Secret binds value as the variable usually is.
func (k Known) Secret(value Value) Secret {
	return Secret{Name: k.Name, Hosts: k.Hosts, Value: value, Metered: k.Provider != ""}
}

// ProviderHosts are the model providers' own hosts, which are always metered.
func ProviderHosts() (hosts []egress.Entry) {
	for _, name := range []string{"api.anthropic.com", "api.openai.com"} {
		hosts = append(hosts, egress.MustParse(name+":*"), egress.MustParse("*."+name+":*"))
	}
	return hosts
}
