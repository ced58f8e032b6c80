package manifest

import (
	"maps"
	"slices"

	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/money"
	"github.com/bailey-runtime/bailey/schemas/route"
)

func (f fields) with(more fields) fields {
	maps.Copy(f, more)
	return f
}

func edgeFields(e *Edge) fields {
	return fields{
		"hosts":            list(&e.Hosts, func(h *HostMapping) reader { return parsed(h, ParseHostMapping) }),
		"secrets":          list(&e.Secrets, text[SecretName]),
		"commands":         list(&e.Commands, text[CommandName]),
		"http":             list((*[]route.Rule)(&e.HTTP), readRule),
		"metered":          list(&e.Metered, readEntry),
		"prices":           list(&e.Prices, readPrice),
		"expected_denials": list(&e.ExpectedDenials, readScope),
	}
}

func readEntry(e *egress.Entry) reader { return parsed(e, egress.Parse) }

func amount(a *money.Amount) reader { return parsed(a, money.Parse) }

func scopeFields(s *route.Scope) fields {
	return fields{"host": readEntry(&s.Host), "methods": readMethods(&s.Methods), "path": parsed(&s.Path, route.ParsePattern)}
}

// readMethods refuses an empty list, which looks like none and would mean all.
func readMethods(out *[]route.Method) reader {
	return func(v value) error {
		if v.kind == kindList && len(v.items) == 0 {
			return v.fail("name a method, or leave the field out to mean all", "is empty")
		}
		return list(out, func(m *route.Method) reader { return parsed(m, route.ParseMethod) })(v)
	}
}

// readRule also takes the text that --http does.
func readRule(r *route.Rule) reader {
	return func(v value) error {
		if v.kind == kindText {
			return parsed(r, route.ParseRule)(v)
		}
		// Elsewhere a blank counts as omitted. Here that would mean all, or free.
		for _, p := range v.pairs {
			if p.value.kind == kindNull && slices.Contains([]string{"methods", "path", "class", "price"}, fold(p.key.text)) {
				return v.child(p.key, v.field.dot(fold(p.key.text))).fail("give it a value, or remove it", "is blank")
			}
		}
		return object(scopeFields(&r.Scope).with(fields{
			"class": parsed(&r.Class, route.ParseClass),
			"price": optional(&r.Price, amount),
		}), "host")(v)
	}
}

func readScope(s *route.Scope) reader {
	return func(v value) error {
		if v.kind != kindText {
			return object(scopeFields(s), "host")(v)
		}
		return parsed(s, func(text string) (route.Scope, error) {
			rule, err := route.ParseRule(text)
			if err == nil && (rule.Price != nil || rule.Class != 0) {
				err = invalid("a denial has no price or class").Fix("write [METHODS ]HOST[/PATH]")
			}
			return rule.Scope, err
		})(v)
	}
}

func readPrice(p *Price) reader {
	return object(fields{
		"model":             text(&p.Model),
		"tier":              text(&p.Tier),
		"above_tokens":      count(&p.AboveTokens),
		"input":             amount(&p.Input),
		"output":            amount(&p.Output),
		"cache_read":        optional(&p.CacheRead, amount),
		"cache_write":       optional(&p.CacheWrite, amount),
		"cache_write_1h":    optional(&p.CacheWrite1h, amount),
		"web_search":        optional(&p.WebSearch, amount),
		"context_tokens":    count(&p.ContextTokens),
		"max_output_tokens": count(&p.MaxOutputTokens),
	}, "model", "input", "output")
}

// hashed leaves out each list that is empty, and ignores the order of the rest.
func (e Edge) hashed() members {
	all := members{}
	all.addIf(len(e.Hosts) > 0, "hosts", canonicalSet(e.Hosts, canonicalString))
	all.addIf(len(e.Secrets) > 0, "secrets", canonicalSet(e.Secrets, canonicalText))
	all.addIf(len(e.Commands) > 0, "commands", canonicalSet(e.Commands, canonicalText))
	all.addIf(len(e.HTTP) > 0, "http", canonicalSet(e.HTTP, hashedRule))
	all.addIf(len(e.Metered) > 0, "metered", canonicalSet(e.Metered, canonicalString))
	all.addIf(len(e.Prices) > 0, "prices", canonicalSet(e.Prices, Price.hashed))
	all.addIf(len(e.ExpectedDenials) > 0, "expected_denials", canonicalSet(e.ExpectedDenials, func(s route.Scope) canonical {
		return hashedRule(route.Rule{Scope: s})
	}))
	return all
}

func hashedRule(r route.Rule) canonical {
	all := members{"host": canonicalString(r.Host)}
	all.addIf(len(r.Methods) > 0, "methods", canonicalSet(r.Methods, canonicalText))
	all.addIf(r.Path != "", "path", canonicalText(r.Path))
	all.addIf(r.Class != 0, "class", canonicalString(r.Class))
	all.addIf(r.Price != nil, "price", orNull(r.Price, canonicalCount))
	return all.object()
}

func (p Price) hashed() canonical {
	all := members{"model": canonicalText(p.Model)}
	all.addIf(p.Tier != "", "tier", canonicalText(p.Tier))
	all.addIf(p.AboveTokens != 0, "above_tokens", canonicalCount(p.AboveTokens))
	for _, f := range p.figures() {
		all.addIf(f.stated, f.name, canonicalCount(f.value))
	}
	return all.object()
}
