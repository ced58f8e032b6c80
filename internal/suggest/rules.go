package suggest

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/route"
)

// How many segments of a path a rule spells out, from all of them down to none, and then not even its method.
const (
	wholePath  = route.MaxPatternSize
	deepestCut = 6
	givenRules = -1
)

// ruleSet is the rules for one inspected host. Each lies inside one that was given, and has its class and price.
type ruleSet struct {
	*site
	// given are the rules that named the host, and allowing those under which a request could pass.
	given, allowing route.Rules
	capped          bool

	depth int
	rules route.Rules
	// repeated are given rules that had to stay whole.
	repeated route.Rules
}

func on(host egress.Entry, rule route.Rule) route.Rule {
	rule.Host = host
	return rule
}

func refuses(rule route.Rule) bool { return rule.Class >= route.IrreversibleConsequential }

func newRuleSet(s *site, given manifest.Manifest) *ruleSet {
	set := &ruleSet{site: s, depth: wholePath}
	_, set.capped = given.Budget.Money()
	for _, rule := range given.HTTP {
		if rule.Host.Matches(s.to) {
			set.given = append(set.given, on(s.entry, rule))
		}
	}
	if set.allowing = kept(set.given, func(rule route.Rule) bool { return !refuses(rule) }); set.given == nil {
		set.allowing = route.Rules{on(s.entry, route.Rule{})}
	}
	set.write()
	return set
}

func (set *ruleSet) canCoarsen() bool { return set.depth > givenRules && len(set.rules) > 1 }

func (set *ruleSet) coarsen() {
	set.depth = min(set.depth-1, deepestCut)
	set.write()
}

func (set *ruleSet) write() {
	// A rule that refuses allows nothing, so it stays, for whoever widens the others later.
	guards := kept(set.given, refuses)
	set.repeated = nil
	if set.depth == givenRules {
		set.rules = slices.Concat(set.allowing, guards)
		return
	}
	single := set.oneForEachMethod()
	set.rules = slices.Concat(joinMethods(single), guards)
	if len(set.rules) > manifest.MaxRules {
		return // It will be coarsened.
	}
	// Rules are compared one with one, so joined methods may fit none that was given.
	if !set.settle() {
		set.rules, set.repeated = slices.Concat(single, guards), nil
		set.settle()
	}
}

func (set *ruleSet) oneForEachMethod() route.Rules {
	byScope := map[string]route.Rule{}
	for q := range set.requests {
		for _, outer := range set.allowing {
			if !q.mayMatch(outer.Scope) {
				continue
			}
			scope := q.within(outer.Scope, set.depth)
			rule := byScope[scope.String()]
			rule.Scope, rule.Class = scope, max(rule.Class, outer.Class)
			if outer.Price != nil && (rule.Price == nil || *outer.Price > *rule.Price) {
				rule.Price = outer.Price
			}
			byScope[scope.String()] = rule
		}
	}
	return slices.SortedFunc(maps.Values(byScope), func(a, b route.Rule) int {
		return cmp.Or(cmp.Compare(a.Path, b.Path), slices.Compare(a.Methods, b.Methods))
	})
}

// joinMethods takes rules in the order of their paths.
func joinMethods(single route.Rules) (joined route.Rules) {
	for _, rule := range single {
		if len(joined) > 0 {
			last := &joined[len(joined)-1]
			a, b := *last, rule
			a.Methods, b.Methods = nil, nil
			if a.String() == b.String() && len(last.Methods) > 0 && len(last.Methods)+len(rule.Methods) <= route.MaxMethods {
				last.Methods = appendNew(last.Methods, rule.Methods...)
				continue
			}
		}
		joined = append(joined, rule)
	}
	return joined
}

// settle answers each given rule whose class or price could bind a request that these allow.
func (set *ruleSet) settle() bool {
	reach := egress.Policy{Entries: []egress.Entry{set.entry}}
	for len(set.rules) <= manifest.MaxRules {
		excess := set.rules.Exceeds(set.given, reach, set.capped)
		if excess == nil {
			return true
		}
		switch outer := excess.Outer; {
		case excess.Kind == route.LowerClass && !refuses(outer):
			for i, rule := range set.rules {
				if sameRule(rule, excess.Inner) {
					set.rules[i].Class = outer.Class
				}
			}
		case excess.Kind == route.LowerPrice && !hasRule(set.rules, outer):
			set.rules, set.repeated = append(set.rules, outer), append(set.repeated, outer)
		default:
			return false
		}
	}
	return false
}

func sameRule(a, b route.Rule) bool { return a.String() == b.String() }

func hasRule(rules route.Rules, rule route.Rule) bool {
	return slices.ContainsFunc(rules, func(other route.Rule) bool { return sameRule(other, rule) })
}

// flag names each rule that allows more than was seen, since a box can shape its requests to get one.
func (set *ruleSet) flag(review *notes) {
	if set.depth < wholePath {
		review.add("http", "the rules for %s are wider than its requests, which were too many to list. A box can do that on purpose", set.entry)
		return
	}
	for _, rule := range set.rules {
		switch {
		case hasRule(set.repeated, rule):
			review.add("http", "%s is kept: its price could bind another spelling of a request that was made", rule)
		case !refuses(rule) && (len(rule.Methods) == 0 || strings.Contains(rule.Path.String(), "*")):
			review.add("http", "%s is wider than its requests, which no rule can spell. A box can do that on purpose", rule)
		}
	}
}
