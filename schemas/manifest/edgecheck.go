package manifest

import (
	"cmp"
	"slices"

	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/money"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/route"
)

// ReasonSecretUnprotected marks a run that names a secret and has no wall to keep it behind.
const ReasonSecretUnprotected problem.Reason = "secret_unprotected"

// CheckRunnable reports what a valid manifest may say as a ceiling, but not
// for a run. Its error is a *problem.Problem.
func (m Manifest) CheckRunnable() error {
	for _, list := range []struct {
		name field
		wild bool
	}{
		{"secrets", slices.Contains(m.Secrets, EverySecret)},
		{"commands", slices.Contains(m.Commands, EveryCommand)},
		{"signers", slices.Contains(m.Signers, EverySigner)},
		{"hosts", slices.Contains(m.Hosts, EveryMapping())},
	} {
		if list.wild {
			return blame(list.name, "list each one that the run needs", `holds "*", which is for ceilings`).problem
		}
	}
	for _, h := range m.Hosts {
		if i := slices.IndexFunc(m.Hosts, func(other HostMapping) bool { return other.Name == h.Name }); m.Hosts[i] != h {
			return blame("hosts", "keep one of the two", "maps %s to both %s and %s", h.Name, m.Hosts[i].Addr, h.Addr).problem
		}
	}
	for _, name := range m.ToolNames() {
		if why := m.Tools[name].stated().CheckRung(); why != nil {
			return name.blamed(why)
		}
	}
	if m.Rung == RungProcess && len(m.Secrets) > 0 {
		return problem.Refused(ReasonSecretUnprotected, "a simulated run has no wall to keep the secret %s behind", m.Secrets[0]).
			Fix("leave out --simulated, or the secret")
	}
	return nil
}

func (m Manifest) checkEdge() *fault {
	return cmp.Or(
		m.needsWayOut("hosts", len(m.Hosts)), m.needsWayOut("secrets", len(m.Secrets)), m.needsWayOut("http", len(m.HTTP)),
		checkEach("hosts", m.Hosts, MaxHostMappings, func(f field, h HostMapping) *fault {
			return checkCanonical(f, h, h.String(), ParseHostMapping)
		}),
		checkEach("secrets", m.Secrets, MaxSecrets, func(f field, name SecretName) *fault {
			return checkName(f, name, ParseSecretName)
		}),
		checkEach("commands", m.Commands, MaxCommandNames, func(f field, name CommandName) *fault {
			return checkName(f, name, ParseCommandName)
		}),
		checkEach("http", m.HTTP, MaxRules, checkRule),
		checkEach("metered", m.Metered, MaxEgressEntries, checkEntry),
		checkEach("expected_denials", m.ExpectedDenials, MaxRules, checkScope),
		checkPrices(m.Prices, MaxPrices),
	)
}

func (m Manifest) needsWayOut(f field, entries int) *fault {
	if entries > 0 && m.Grant.Network < grant.NetworkAllowlist {
		return blame(f, "set grant.network to Allowlist and list the hosts in egress, or remove the list",
			"is for requests that leave the box, but network %s has no way out", m.Grant.Network)
	}
	return nil
}

func checkEach[T any](f field, items []T, limit int, check func(field, T) *fault) *fault {
	for i, item := range items {
		if broken := check(f.index(i), item); broken != nil {
			return broken
		}
	}
	return checkCount(f, len(items), limit)
}

// checkCanonical holds a value that was built in code to what parse makes of its text.
func checkCanonical[T comparable](f field, value T, text string, parse func(string) (T, error)) *fault {
	switch again, err := parse(text); {
	case err != nil:
		return blame(f, problem.From(err).Hint, "is invalid: %v", err)
	case again != value:
		return blame(f, "make it with its type's Parse function", "is %.80q, not %v", text, again)
	}
	return nil
}

func checkName[T ~string](f field, name T, parse func(string) (T, error)) *fault {
	if name == "*" {
		return nil
	}
	return checkCanonical(f, name, string(name), parse)
}

func checkEntry(f field, entry egress.Entry) *fault {
	if entry.IsZero() {
		return blame(f, "make entries with egress.Parse", "is empty")
	}
	return nil
}

func checkScope(f field, s route.Scope) *fault {
	return cmp.Or(
		checkEntry(f.dot("host"), s.Host),
		checkEach(f.dot("methods"), s.Methods, route.MaxMethods, func(f field, method route.Method) *fault {
			return checkCanonical(f, method, string(method), route.ParseMethod)
		}),
		checkCanonical(f.dot("path"), route.Pattern(s.Path.String()), s.Path.String(), route.ParsePattern),
	)
}

func checkRule(f field, r route.Rule) *fault {
	if valueOr(r.Price, 0) > money.MaxWritten {
		return blame(f.dot("price"), "lower it", "is above the limit of %s", money.MaxWritten)
	}
	return cmp.Or(checkScope(f, r.Scope), checkCanonical(f.dot("class"), r.Class, r.Class.String(), route.ParseClass))
}
