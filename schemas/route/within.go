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

// The kinds. Unruled has no Inner, and NewPrice may have no Outer.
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
	named := rules.hosts(always)
	bounds := make([]bound, len(outer))
	for i, rule := range outer {
		if !named.CoversPart(rule.Host, reach) {
			return &Excess{Kind: Unruled, Outer: rule}
		}
		bounds[i] = bound{rule, rules.covering(rule.Scope)}
	}
	for _, rule := range rules {
		if refuses(rule) || !reach.Reaches(rule.Host) {
			continue // It lets nothing through.
		}
		under := rules.covering(rule.Scope)
		// Where another rule refuses all that this one matches, it needs no cover.
		covering := append(outer.covering(rule.Scope), slices.DeleteFunc(slices.Clone(under), func(r Rule) bool { return !refuses(r) })...)
		c := comparison{rule, under, covering.hosts(always), covering.hosts(func(r Rule) bool { return hasPrice(r) || refuses(r) }), reach}
		if fixedPrices && hasPrice(rule) && !c.priced.CoversPart(rule.Host, reach) {
			return &Excess{Kind: NewPrice, Inner: rule}
		}
		for _, b := range bounds {
			if kind, exceeds := c.against(b); exceeds {
				return &Excess{kind, rule, b.Rule}
			}
		}
	}
	return nil
}

func always(Rule) bool     { return true }
func hasPrice(r Rule) bool { return r.Price != nil }
func refuses(r Rule) bool  { return r.Class == IrreversibleConsequential }

// bound is an outer rule, and the inner rules that have all its methods and paths.
type bound struct {
	Rule
	under Rules
}

// comparison is an inner rule, and the inner rules that have all its methods and paths.
type comparison struct {
	rule  Rule
	under Rules
	// allowed and priced are the hosts on which an outer rule has those, and prices them.
	allowed, priced egress.Policy
	reach           egress.Policy
}

func (c comparison) against(b bound) (kind ExcessKind, exceeds bool) {
	shared, overlaps := c.rule.Host.Intersect(b.Host)
	// The highest class and price bind, so another rule may carry them for this one.
	carried := func(enough func(Rule) bool) bool {
		if enough(c.rule) {
			return true
		}
		hosts := slices.Concat(c.under.hosts(enough).Entries, b.under.hosts(enough).Entries)
		return egress.Policy{Entries: hosts}.CoversPart(shared, c.reach)
	}
	switch {
	case !overlaps:
	case !c.allowed.CoversPart(shared, c.reach):
		return Uncovered, true
	case b.Class == ReversibleCheap && b.cost() == 0, !c.rule.mayMeet(b.Scope), carried(refuses):
	case !carried(func(r Rule) bool { return r.Class >= b.Class }):
		return LowerClass, true
	case !carried(func(r Rule) bool { return r.cost() >= b.cost() || refuses(r) }):
		return LowerPrice, true
	case b.cost() > 0 && hasPrice(c.rule) && !c.priced.CoversPart(shared, c.reach):
		// Judge refuses what only resembles a priced rule, unless another prices it.
		return NewPrice, true
	}
	return 0, false
}

func (rules Rules) covering(inner Scope) Rules {
	return slices.DeleteFunc(slices.Clone(rules), func(r Rule) bool { return !r.covers(inner) })
}

func (r Rule) cost() money.Amount {
	if r.Price == nil {
		return 0
	}
	return *r.Price
}

func (rules Rules) hosts(wanted func(Rule) bool) (policy egress.Policy) {
	for _, rule := range rules {
		if wanted(rule) {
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
	// As in resembles, a rule for GET binds HEAD too.
	binds := func(method Method) bool { return other.takes(method) || method == "HEAD" && other.takes("GET") }
	if len(s.Methods) > 0 && !slices.ContainsFunc(s.Methods, binds) {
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
