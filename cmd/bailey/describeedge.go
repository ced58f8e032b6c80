package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/client"
	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/money"
	"github.com/bailey-runtime/bailey/schemas/visit"
)

// describeEdge lists what a run may reach and spend.
func describeEdge(m manifest.Manifest) (parts []string) {
	add := func(name string, items []string) {
		if len(items) > 0 {
			parts = append(parts, name+"="+abridged(items, 4, ","))
		}
	}
	add("allow", texts(m.Egress))
	add("secrets", texts(m.Secrets))
	add("commands", texts(m.Commands))
	add("tools", texts(m.ToolNames()))
	if !m.EgressPolicy().Public && parts == nil {
		return nil
	}
	if limit, capped := m.Budget.Money(); capped {
		parts = append(parts, "max-money="+limit.String())
	} else {
		parts = append(parts, "max-money=unlimited")
	}
	if limit := m.Budget.MaxAPICalls; limit != nil && *limit != manifest.Unlimited {
		parts = append(parts, fmt.Sprint("max-calls=", *limit))
	}
	if limit := m.Budget.MaxCommands; limit != nil && *limit != manifest.Unlimited && len(m.Commands)+len(m.Tools) > 0 {
		parts = append(parts, fmt.Sprint("max-commands=", *limit))
	}
	return parts
}

func texts[T any](items []T) (all []string) {
	for _, item := range items {
		all = append(all, fmt.Sprint(item))
	}
	return all
}

func abridged(items []string, shown int, separator string) string {
	if len(items) <= shown {
		return strings.Join(items, separator)
	}
	return fmt.Sprintf("%s%s+%d more", strings.Join(items[:shown], separator), separator, len(items)-shown)
}

// describeUse is empty for a run that used none of its counted budgets.
func describeUse(s client.Status) string {
	var parts []string
	if spent := money.Amount(s.MoneySpentMillionths); spent > 0 {
		text := "spent " + spent.String()
		if limit, capped := s.Run.Manifest().Budget.Money(); capped {
			text += " of " + limit.String()
		}
		parts = append(parts, text)
	}
	if s.APICallsUsed > 0 {
		parts = append(parts, plural(s.APICallsUsed, "API call", "API calls"))
	}
	if s.CommandsUsed > 0 {
		parts = append(parts, plural(s.CommandsUsed, "command", "commands"))
	}
	parts = append(parts, describeFamily(s.Family)...)
	if s.UnsettledCalls > 0 {
		parts = append(parts, plural(s.UnsettledCalls, "model call", "model calls")+" of unknown cost")
	}
	return strings.Join(parts, ", ")
}

// describeDenials gives a line to each of the first few denials, with what would allow it.
func describeDenials(denied []client.Denial, shown int) (lines []string) {
	var expected []string
	var unlisted uint64
	for _, d := range denied {
		switch {
		case d.Reason == visit.Exhausted && d.Kind != event.EffectExec:
			// The outcome says so.
		case d.Expected:
			if d.Host != "" && !slices.Contains(expected, d.Host) {
				expected = append(expected, d.Host)
			}
		case d.Kind == event.EffectUnlisted || len(lines) == shown:
			unlisted += d.Count
		default:
			line := d.Message
			switch d.Kind {
			case event.EffectSpawn, event.EffectTool, event.EffectRead, event.EffectWrite, event.EffectList:
				line = fmt.Sprintf("%s %s: %s", d.Kind, printable.Command([]string{d.Target}, 200), line)
			case event.EffectExec:
				line = fmt.Sprintf("%s: %s", strings.TrimSpace("exec "+d.Target), line)
			default:
			}
			if d.Count > 1 {
				line += fmt.Sprintf(" (%d times)", d.Count)
			}
			lines = append(lines, strings.TrimSuffix(line+"; "+d.Hint, "; "))
		}
	}
	if unlisted > 0 {
		lines = append(lines, plural(unlisted, "more time", "more times"))
	}
	if expected != nil {
		lines = append(lines, "as expected, some traffic to "+abridged(expected, 4, ", "))
	}
	return lines
}
