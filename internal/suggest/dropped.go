package suggest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/route"
)

// differences lists what given allows and m does not.
func (n *notes) differences(given, m manifest.Manifest) {
	lowered(n, "grant.filesystem", given.Grant.Filesystem, m.Grant.Filesystem)
	lowered(n, "grant.network", given.Grant.Network, m.Grant.Network)
	lowered(n, "grant.exec", given.Grant.Exec, m.Grant.Exec)
	reach := m.EgressPolicy()
	for _, entry := range given.Egress {
		if !reach.Covers(entry) {
			n.add("egress", "%s%s", entry, except(kept(m.Egress, entry.Overlaps)))
		}
	}
	for _, rule := range given.HTTP {
		whole := func(host egress.Entry) bool { return hasRule(m.HTTP, on(host, rule)) }
		hosts := parts(m.Egress, rule.Host)
		switch {
		case refuses(rule) || whole(rule.Host) || len(hosts) > 0 && len(kept(hosts, whole)) == len(hosts):
		case len(hosts) == 0:
			n.add("http", "%s", rule)
		default:
			n.add("http", "%s, but for the requests that were made", rule)
		}
	}
	for _, rule := range m.HTTP {
		if given.EgressPolicy().Reaches(rule.Host) && !given.HTTP.Restricts(rule.Host) && !hasRule(m.HTTP, on(rule.Host, route.Rule{})) {
			n.add("http", "all other requests to %s", rule.Host)
		}
	}
	missing(n, "hosts", given.Hosts, m.Hosts)
	missing(n, "secrets", given.Secrets, m.Secrets)
	missing(n, "commands", given.Commands, m.Commands)
	missing(n, "tools", given.ToolNames(), m.ToolNames())
	missing(n, "signers", given.Signers, m.Signers)
	if given.AllowNoBoundary && !m.AllowNoBoundary {
		n.add("allow_no_boundary", "no child asked for a rung with no boundary")
	}
	was, is := given.Budget, m.Budget
	lowered(n, "budget.wall_clock_secs", limit(*was.WallClockSecs), limit(*is.WallClockSecs))
	lowered(n, "budget.max_commands", limit(*was.MaxCommands), limit(*is.MaxCommands))
	lowered(n, "budget.max_api_calls", limit(*was.MaxAPICalls), limit(*is.MaxAPICalls))
	lowered(n, "budget.max_money_cents", limit(*was.MaxMoneyCents), limit(*is.MaxMoneyCents))
}

type limit uint64

func (l limit) String() string {
	if uint64(l) == manifest.Unlimited {
		return "unlimited"
	}
	return fmt.Sprint(uint64(l))
}

func lowered[T ~uint8 | ~uint64](n *notes, field string, was, is T) {
	if is < was {
		n.add(field, "%v, now %v", was, is)
	}
}

func missing[T comparable](n *notes, field string, was, is []T) {
	for _, item := range was {
		if !slices.Contains(is, item) {
			n.add(field, "%v", item)
		}
	}
}

func except(left []egress.Entry) string {
	const shown = 3
	if len(left) == 0 {
		return ""
	}
	var names []string
	for _, entry := range left[:min(len(left), shown)] {
		names = append(names, entry.String())
	}
	if len(left) > shown {
		names = append(names, fmt.Sprintf("%d more", len(left)-shown))
	}
	return ", but for " + strings.Join(names, ", ")
}
