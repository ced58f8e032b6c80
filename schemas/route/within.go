package route

import (
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/money"
)

// Excess is a way in which one set of rules allows more than another.
type Excess struct {
	Kind ExcessKind
	// Inner is the rule that asks for more, and Outer the one that it passes.
	Inner, Outer Rule
}

// ExcessKind says what an Excess gains.
type ExcessKind uint8

// The kinds. Unruled has no Inner, and NewPrice no Outer.
const (
	// Unruled leaves open a host that Outer restricts.
	Unruled ExcessKind = iota
	// Uncovered takes requests that no outer rule does.
	Uncovered
	LowerClass
	LowerPrice
	// NewPrice prices requests that no outer rule prices.
	NewPrice
)

// Exceeds returns nil only if, on every destination in reach, rules allow no
// request that outer does not, and none at a lower class or price. With
// fixedPrices they may also price only what outer prices. It compares rule with
// rule, so it may find an excess where several only together make up for one.
func (rules Rules) Exceeds(outer Rules, reach egress.Policy, fixedPrices bool) *Excess {
	named := rules.hosts(func(Rule) bool { return true })
	for _, bound := range outer {
		if !named.CoversPart(bound.Host, reach) {
			return &Excess{Kind: Unruled, Outer: bound}
		}
	}
	for _, rule := range rules {
		if rule.Class == IrreversibleConsequential || !reach.Reaches(rule.Host) {
			continue // It lets nothing through.
		}
		if excess := rules.exceedsBy(rule, outer, reach, fixedPrices); excess != nil {
			return excess
		}
	}
	return nil
}

func (rules Rules) exceedsBy(rule Rule, outer Rules, reach egress.Policy, fixedPrices bool) *Excess {
	covering := outer.hosts(func(r Rule) bool { return r.covers(rule.Scope) })
	pricing := outer.hosts(func(r Rule) bool { return r.Price != nil && r.covers(rule.Scope) })
	if fixedPrices && rule.Price != nil && !pricing.CoversPart(rule.Host, reach) {
		return &Excess{Kind: NewPrice, Inner: rule}
	}
	for _, bound := range outer {
		shared, overlaps := rule.Host.Intersect(bound.Host)
		if !overlaps {
			continue
		}
		// The highest class and price bind, so another rule may carry them for this one.
		carried := func(enough func(Rule) bool) bool {
			return enough(rule) || rules.hosts(func(r Rule) bool {
				return enough(r) && (r.covers(bound.Scope) || r.covers(rule.Scope))
			}).CoversPart(shared, reach)
		}
		switch {
		case !covering.CoversPart(shared, reach):
			return &Excess{Uncovered, rule, bound}
		case !rule.mayMeet(bound.Scope):
		case !carried(func(r Rule) bool { return r.Class >= bound.Class }):
			return &Excess{LowerClass, rule, bound}
		case !carried(func(r Rule) bool { return r.cost() >= bound.cost() || r.Class == IrreversibleConsequential }):
			return &Excess{LowerPrice, rule, bound}
		case bound.cost() > 0 && rule.Price != nil && !pricing.CoversPart(shared, reach):
			// Judge refuses what only resembles a priced rule, unless another prices it.
			return &Excess{Kind: NewPrice, Inner: rule}
		}
	}
	return nil
}

func (r Rule) cost() money.Amount {
	if r.Price == nil {
		return 0
	}
	return *r.Price
}

func (rules Rules) hosts(wanted func(Rule) bool) (policy egress.Policy) {
	for _, rule := range rules {
		if wanted(rule) && !slices.Contains(policy.Entries, rule.Host) {
			policy.Entries = append(policy.Entries, rule.Host)
		}
	}
	return policy
}

// Restricts reports whether a rule is about some destination that host matches.
func (rules Rules) Restricts(host egress.Entry) bool {
	return slices.ContainsFunc(rules, func(r Rule) bool { return r.Host.Overlaps(host) })
}

// covers reports whether s has every method and path of inner, whatever their hosts.
func (s Scope) covers(inner Scope) bool {
	lacks := func(method Method) bool { return !s.takes(method) }
	if len(s.Methods) > 0 && (len(inner.Methods) == 0 || slices.ContainsFunc(inner.Methods, lacks)) {
		return false
	}
	wide, narrow := s.Path.String(), inner.Path.String()
	for wide != "" {
		if wide == "/**" {
			return true
		}
		if narrow == "" || narrow == "/**" {
			return false
		}
		var want, got string
		want, wide = firstSegment(wide)
		got, narrow = firstSegment(narrow)
		if want != got && (want != "*" || got == "") {
			return false
		}
	}
	return narrow == ""
}

func firstSegment(path string) (segment, rest string) {
	if end := strings.IndexByte(path[1:], '/'); end >= 0 {
		return path[1 : end+1], path[end+1:]
	}
	return path[1:], ""
}

// mayMeet reports whether a request that s matches may match or resemble
// other, whatever their hosts. A lenient server can find any number of
// segments in what a wildcard matched, so only those before one tell.
func (s Scope) mayMeet(other Scope) bool {
	if len(s.Methods) > 0 && !slices.ContainsFunc(s.Methods, other.takes) {
		return false
	}
	a, b := lenient(s.Path.String()), lenient(other.Path.String())
	wild := func(rest []string) bool { return len(rest) > 0 && strings.HasPrefix(rest[0], "*") }
	for ; !wild(a) && !wild(b); a, b = a[1:], b[1:] {
		if len(a) == 0 || len(b) == 0 || a[0] != b[0] {
			return len(a) == 0 && len(b) == 0
		}
	}
	return true
}
