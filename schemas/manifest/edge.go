package manifest

import (
	"net/netip"

	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/money"
	"github.com/bailey-runtime/bailey/schemas/route"
)

// Edge is the part of a manifest that the gateway enforces, beside the egress list.
type Edge struct {
	// Hosts fix the address of a name, which may then be one that is not public.
	Hosts []HostMapping `json:"hosts,omitempty"`
	// Secrets name the keys that the gateway puts into the run's requests.
	Secrets []SecretName `json:"secrets,omitempty"`
	// Commands name the operator's commands that the box may call.
	Commands []CommandName `json:"commands,omitempty"`
	// HTTP rules hold the hosts that they name to the requests that they match.
	HTTP route.Rules `json:"http,omitempty"`
	// Metered adds to the providers' own hosts others that charge as they do.
	Metered []egress.Entry `json:"metered,omitempty"`
	// Prices override the built-in ones and the operator's.
	Prices []Price `json:"prices,omitempty"`
	// ExpectedDenials allow and deny nothing. A denial that they match is
	// marked, and never suggested for allowing.
	ExpectedDenials []route.Scope `json:"expected_denials,omitempty"`
}

// HostMapping is written NAME:IP. In a ceiling, "*" stands for every mapping.
type HostMapping struct {
	// Name is in lower case, with no final dot.
	Name string
	Addr netip.Addr
}

// SecretName is also the variable that holds the secret's placeholder in the box.
type SecretName string

// CommandName names a mediated command.
type CommandName string

// Price is what one model costs. Token prices are for a million tokens.
type Price struct {
	Model string `json:"model"`
	// Tier is a service tier or mode, such as "priority". Empty is the standard one.
	Tier string `json:"tier,omitempty"`
	// AboveTokens makes this the price of calls with more input than that.
	AboveTokens uint64       `json:"above_tokens,omitzero"`
	Input       money.Amount `json:"input"`
	Output      money.Amount `json:"output"`
	// A cache price that is omitted is derived from Input, never below the provider's usual one.
	CacheRead    *money.Amount `json:"cache_read,omitempty"`
	CacheWrite   *money.Amount `json:"cache_write,omitempty"`
	CacheWrite1h *money.Amount `json:"cache_write_1h,omitempty"`
	// WebSearch is the price of one search.
	WebSearch *money.Amount `json:"web_search,omitempty"`
	// ContextTokens and MaxOutputTokens bound a call that does not bound itself.
	ContextTokens   uint64 `json:"context_tokens,omitzero"`
	MaxOutputTokens uint64 `json:"max_output_tokens,omitzero"`
}

// Money is the cap on spending, and whether there is one.
func (b Budget) Money() (limit money.Amount, capped bool) {
	cents := valueOr(b.MaxMoneyCents, Unlimited)
	return money.FromCents(cents), cents != Unlimited
}
