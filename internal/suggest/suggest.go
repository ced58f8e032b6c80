// Package suggest works out the least manifest that covers what runs did. It
// does no I/O, and trusts its caller to feed it verified chains only.
//
// Authority is dropped only where the record shows that it was unused. All else
// is kept, and said to be. A box chooses its own traffic, so it can keep
// authority that it was given; it can never gain any.
package suggest

import (
	"fmt"
	"slices"

	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// The limits on one suggestion.
const (
	MaxRuns = 100
	// DefaultHeadroom and MaxHeadroom are in percent.
	DefaultHeadroom = 50
	MaxHeadroom     = 10_000
)

// The reasons for which there is no suggestion.
const (
	ReasonNothingRan problem.Reason = "nothing_ran"
	ReasonConflict   problem.Reason = "manifests_conflict"
)

// Suggestion is a manifest, and what a person should know before using it.
type Suggestion struct {
	Manifest manifest.Manifest `json:"-"`
	// Runs are those that it covers.
	Runs []event.RunID `json:"runs"`
	// Dropped is the authority that the runs had and the manifest lacks.
	Dropped []Note `json:"dropped"`
	// Review is what was kept without proof of use, and what could surprise.
	Review []Note `json:"review"`
	// Denied was refused. None of it is a reason for anything in the manifest.
	Denied []Denial `json:"denied"`
	// DeniedOmitted counts the denials beyond those.
	DeniedOmitted uint64 `json:"denied_omitted,omitzero"`
}

// Note is one remark about a field of the manifest. Its text may hold a box's.
type Note struct {
	Field string `json:"field"`
	Text  string `json:"text"`
}

type notes []Note

func (n *notes) add(field, format string, args ...any) {
	*n = appendNew(*n, Note{field, fmt.Sprintf(format, args...)})
}

func appendNew[S ~[]T, T comparable](list S, items ...T) S {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(slices.Clip(list), item)
		}
	}
	return list
}

// kept is nil if it is empty, and never shares items's array.
func kept[S ~[]T, T any](items S, keep func(T) bool) (left S) {
	for _, item := range items {
		if keep(item) {
			left = append(left, item)
		}
	}
	return left
}

// CheckInput refuses a number of runs or a headroom that is out of bounds.
func CheckInput(runs int, headroom uint64) error {
	if runs == 0 || runs > MaxRuns {
		return problem.Invalid("bad_usage", "a suggestion is made from 1 to %d runs, not %d", MaxRuns, runs).Fix("name a few runs that between them do all that the job does")
	}
	if headroom > MaxHeadroom {
		return problem.Invalid("bad_usage", "the headroom is %d%%, and the limit is %d%%", headroom, MaxHeadroom).Fix("lower it")
	}
	return nil
}

// Least takes runs that have ended. Budgets get headroom percent more than was used.
//
// If the runs had one manifest, the result narrows it. Otherwise it is the union
// of each manifest's result, and Review says so if no one run had all of that.
func Least(runs []*Run, headroom uint64) (Suggestion, error) {
	if err := CheckInput(len(runs), headroom); err != nil {
		return Suggestion{}, err
	}
	var review, dropped notes
	groups := grouped(runs, &review)
	if len(groups) == 0 {
		return Suggestion{}, problem.Refused(ReasonNothingRan, "run %s never started its program, so it shows nothing of what that needs", runs[0].state.Key.Run).
			Fix("`bailey show %s` says why; name a run that did its work", runs[0].state.Key.Run)
	}
	m, err := unite(groups, headroom, &review)
	if err != nil {
		return Suggestion{}, err
	}
	s := Suggestion{Denied: []Denial{}}
	var ran []*Run
	for _, g := range groups {
		dropped.differences(g.given, m)
		ran = append(ran, g.runs...)
	}
	for _, r := range ran {
		s.Runs = append(s.Runs, r.state.Key.Run)
	}
	m.Goal = sharedGoal(ran, &review)
	m.Image = sharedImage(ran, &dropped, &review)
	if err := m.Validate(); err != nil {
		return Suggestion{}, conflict("together they need more than a manifest holds: %v", err)
	}
	if err := withinOne(ran, m); err != nil {
		review.add("manifest", "no one run was given all of this together, so look for a key or a file that can now reach another run's host (%v)", err)
	}
	var denied denials
	for _, r := range runs {
		denied.merge(r.denied)
	}
	s.Manifest, s.Dropped, s.Review = withoutUnlimited(m), append([]Note{}, dropped...), append([]Note{}, review...)
	s.Denied, s.DeniedOmitted = append(s.Denied, denied.listed...), denied.omitted
	return s, nil
}

// group is runs whose manifests differ in no more than their goals and the size of their budgets.
type group struct {
	// given has the largest of those budgets.
	given manifest.Manifest
	runs  []*Run
}

func grouped(runs []*Run, review *notes) (groups []*group) {
	type likeness struct {
		rest   digest.Digest
		capped bool
	}
	index := map[likeness]*group{}
	for _, r := range runs {
		id, end := r.state.Key.Run, r.state.End
		if !r.ran() {
			review.add("runs", "%s never started its program, and is left out", id)
			continue
		}
		if !r.finished() {
			review.add("runs", "%s ended as %s, so it may have stopped short of what it needs; its budgets are not lowered", id, end.Outcome)
		}
		if r.unread > 0 {
			review.add("runs", "%s ended without recording %d of its children's chains, so their denials are not listed", id, r.unread)
		}
		given := r.state.Manifest()
		given.Goal = manifest.Goal{}
		rest := given
		rest.Budget = manifest.Budget{}
		_, capped := given.Budget.Money()
		key := likeness{rest.ID(), capped}
		if index[key] == nil {
			index[key] = &group{given: given}
			groups = append(groups, index[key])
		}
		g := index[key]
		g.given.Budget, g.runs = larger(g.given.Budget, given.Budget), append(g.runs, r)
	}
	return groups
}

// withinOne returns nil if some run was given all that m has.
func withinOne(runs []*Run, m manifest.Manifest) (err error) {
	for _, r := range runs {
		if err = manifest.Narrow(r.state.Manifest(), m); err == nil {
			break
		}
	}
	return err
}
