package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/bailey-runtime/bailey/cmd/bailey/internal/compose"
	"github.com/bailey-runtime/bailey/internal/preset"
	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/money"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/route"
)

func (f *manifestFlags) registerEdge(cmd *cobra.Command) {
	add := f.adder(cmd)
	type M = draft
	add("allow", "host", "let the box connect to HOST, HOST:PORT, *.DOMAIN or a range of addresses (repeatable)",
		func(m *M, s string) error { return gather(&m.flags.Allow, s, egress.Parse) })
	add("net", "level", "network level: none (default), loopback, allowlist or full",
		func(m *M, s string) error { level, err := grant.ParseNetwork(s); m.flags.Net = &level; return err })
	add("add-host", "NAME:IP", "fix a name's address; this does not allow it (repeatable)",
		func(m *M, s string) error { return gather(&m.flags.Edge.Hosts, s, manifest.ParseHostMapping) })
	add("http", "rule", "hold a host to requests such as 'GET,HEAD HOST/PATH/**'; may end in =PRICE and a class (repeatable)",
		func(m *M, s string) error { return gather((*[]route.Rule)(&m.flags.Edge.HTTP), s, route.ParseRule) })
	add("secret", "name", "let the run use a key, at its hosts only and without seeing it (repeatable)",
		func(m *M, s string) error { return gather(&m.flags.Edge.Secrets, s, manifest.ParseSecretName) })
	add("preset", "name", "add what a registry, provider or agent needs: "+strings.Join(preset.Names(), ", ")+" (repeatable)",
		func(m *M, s string) error { return gather(&m.flags.Presets, s, preset.Load) })
	add("command", "name", "let the box call one of the operator's commands (repeatable)",
		func(m *M, s string) error { return gather(&m.flags.Edge.Commands, s, manifest.ParseCommandName) })
	add("meter", "host", "count what an allowed host charges, as a model provider's (repeatable)",
		func(m *M, s string) error { return gather(&m.flags.Edge.Metered, s, egress.Parse) })
	add("price", "MODEL=IN,OUT", "dollars for a million tokens of a model's input and output (repeatable)",
		func(m *M, s string) error { return gather(&m.flags.Edge.Prices, s, price) })
	add("max-money", "dollars", "cap on spending, such as 5 or 2.50",
		func(m *M, s string) (err error) { m.Budget.MaxMoneyCents, err = cents(s); return })
	add("max-calls", "number", "cap on requests to inspected hosts and connections to others",
		func(m *M, s string) (err error) { m.Budget.MaxAPICalls, err = count(s); return })
	add("max-commands", "number", "cap on execs, children, tool calls, Lex effects and the operator's commands",
		func(m *M, s string) (err error) { m.Budget.MaxCommands, err = count(s); return })
	offer(cmd, "net", "none", "loopback", "allowlist", "full")
	offer(cmd, "preset", preset.Names()...)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("secret", f.app.completeSecret(true)))
}

func gather[T any](list *[]T, text string, parse func(string) (T, error)) error {
	item, err := parse(text)
	*list = append(*list, item)
	return err
}

func cents(text string) (*uint64, error) {
	sum, err := money.Parse(text)
	if err == nil && sum%money.Cent != 0 {
		err = problem.Invalid("bad_usage", "%s is not a whole number of cents", sum).Fix("round it, as in %s", (sum - sum%money.Cent + money.Cent).Number())
	}
	return new(uint64(sum / money.Cent)), err
}

func price(text string) (p manifest.Price, err error) {
	model, sums, _ := strings.Cut(text, "=")
	input, output, _ := strings.Cut(sums, ",")
	if model == "" || strings.Count(sums, ",") != 1 {
		return p, problem.Invalid("bad_usage", "%.80q is not MODEL=IN,OUT", text).Fix("give dollars for a million tokens, as in my-model=3,15 or my-model=0.25,1.25")
	}
	p.Model = model
	if p.Input, err = money.Parse(input); err == nil {
		p.Output, err = money.Parse(output)
	}
	return p, err
}

// keys is what the flags may know of secrets: nothing, if those are a plain server's.
func (a *app) keys(draft bool) (compose.Keys, error) {
	keys := compose.Keys{Draft: draft}
	store, err := a.secrets()
	switch {
	case err == nil:
		keys.Find = store.finder()
		_, keys.StoredOnly = store.(fleetSecrets)
	case !problem.Is(err, notLocal) && !draft:
		return keys, err
	}
	return keys, nil
}
