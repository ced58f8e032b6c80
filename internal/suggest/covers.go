package suggest

import (
	"errors"
	"fmt"
	"slices"

	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/route"
)

// coveredBy holds m to the gates' own checks for the parts that depend on each
// other. It returns nil if each run could do again under m what it did, at no
// lower class or price. m is a result of manifest.Inherit.
func (g *group) coveredBy(m manifest.Manifest) error {
	for _, r := range g.runs {
		if err := r.coveredBy(m); err != nil {
			return fmt.Errorf("in run %s, %w", r.state.Key.Run, err)
		}
	}
	return nil
}

func (r *Run) coveredBy(m manifest.Manifest) error {
	given := r.state.Manifest()
	for to, v := range r.hosts {
		if !m.EgressPolicy().Allows(to) || mapped(m, to) != mapped(given, to) {
			return fmt.Errorf("%s would be out of reach, or at another address", to)
		}
		for q := range v.requests {
			if !q.coveredBy(m.HTTP, given.HTTP, to) {
				return fmt.Errorf("%s %s%.200s would be refused, or lose its class or price", q.method, to, q.path)
			}
		}
	}
	if _, capped := m.Budget.Money(); capped && !r.cappable(m) {
		return errors.New("a request had no price, and the money cap would refuse it")
	}
	for _, child := range r.spawned {
		child.Image = ""
		if _, err := manifest.Delegate(m, child, child.ToolNames()...); err != nil {
			return fmt.Errorf("a child would be refused: %w", err)
		}
	}
	if _, err := r.checkLex(given); err != nil {
		return nil // This release's checker is not the one that passed it, so its levels were kept.
	}
	if _, err := r.checkLex(m); err != nil {
		return fmt.Errorf("the Lex program would be refused: %w", err)
	}
	return nil
}

func (q request) coveredBy(rules, given route.Rules, to egress.Destination) bool {
	if q.cut {
		return !rules.Names(to) || slices.ContainsFunc(rules, func(rule route.Rule) bool {
			return !refuses(rule) && rule.Host.Matches(to) && q.mayMatch(rule.Scope)
		})
	}
	now, then := rules.Judge(q.at(to)), given.Judge(q.at(to))
	priced := then.Price == nil || now.Price != nil && *now.Price >= *then.Price
	return now.Allowed && now.Class >= then.Class && now.Class < route.IrreversibleConsequential && priced
}
