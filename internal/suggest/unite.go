package suggest

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/route"
)

func conflict(format string, args ...any) error {
	return problem.Refused(ReasonConflict, "no one manifest covers these runs: "+format, args...).Fix("suggest a manifest for each kind of run by itself")
}

// unite is the union of each group's least manifest.
func unite(groups []*group, headroom uint64, review *notes) (m manifest.Manifest, err error) {
	for i, g := range groups {
		least, err := g.least(headroom, review)
		if err == nil && i > 0 {
			least, err = union(m, least)
		}
		if err != nil {
			return m, err
		}
		m = least
	}
	if len(groups) == 1 {
		return m, nil
	}
	err = cmp.Or(m.Validate(), m.CheckRunnable())
	for _, g := range groups {
		err = cmp.Or(err, g.coveredBy(m))
	}
	if err != nil {
		return m, conflict("%v", err)
	}
	return m, nil
}

// union allows what either does, under all that binds either.
func union(a, b manifest.Manifest) (manifest.Manifest, error) {
	m := a
	m.Grant, m.Budget, m.AllowNoBoundary = a.Grant.Join(b.Grant), larger(a.Budget, b.Budget), a.AllowNoBoundary || b.AllowNoBoundary
	if m.Floor = max(a.Floor, b.Floor); a.Rung != b.Rung {
		m.Rung, m.Floor = "", max(m.Floor, a.Rung.Floor(), b.Rung.Floor())
	}
	m.Resources = manifest.Resources{
		Memory: looser(a.Resources.Memory, b.Resources.Memory), CPUs: looser(a.Resources.CPUs, b.Resources.CPUs),
		Pids: looser(a.Resources.Pids, b.Resources.Pids), Disk: looser(a.Resources.Disk, b.Resources.Disk),
	}
	m.Recovery.MaxReprovisions = new(max(*a.Recovery.MaxReprovisions, *b.Recovery.MaxReprovisions))
	m.Egress, m.Metered, m.Hosts = appendNew(a.Egress, b.Egress...), appendNew(a.Metered, b.Metered...), appendNew(a.Hosts, b.Hosts...)
	m.Secrets, m.Commands = appendNew(a.Secrets, b.Secrets...), appendNew(a.Commands, b.Commands...)
	m.Mounts, m.Signers = appendNew(a.Mounts, b.Mounts...), appendNew(a.Signers, b.Signers...)
	m.HTTP = appendUnlike(a.HTTP, slices.Concat(b.HTTP, leftOpen(a, b.HTTP), leftOpen(b, a.HTTP)))
	m.ExpectedDenials = appendUnlike(a.ExpectedDenials, b.ExpectedDenials)
	// Two prices for the same calls make the result invalid.
	m.Prices, m.Actuation = appendUnlike(a.Prices, b.Prices), cmp.Or(a.Actuation, b.Actuation)
	var labelsAgree, toolsAgree bool
	m.Labels, labelsAgree = both(a.Labels, b.Labels)
	m.Tools, toolsAgree = both(a.Tools, b.Tools)
	switch {
	case a.Image.Unpinned() != b.Image.Unpinned():
		return m, conflict("one has the image %.200q and another %.200q", a.Image, b.Image)
	case !labelsAgree || !toolsAgree:
		return m, conflict("a label or a tool has one name and two meanings")
	case b.Actuation != nil && !reflect.DeepEqual(m.Actuation, b.Actuation):
		return m, conflict("their actuation differs")
	}
	return m, nil
}

// looser takes zero for no limit.
func looser[T ~uint32 | ~uint64](a, b T) T {
	if a == 0 || b == 0 {
		return 0
	}
	return max(a, b)
}

// leftOpen allows all requests where m has no rule, since another's first rule there would shut the rest out.
func leftOpen(m manifest.Manifest, others route.Rules) (open route.Rules) {
	reach := m.EgressPolicy()
	for _, rule := range others {
		shared := parts(reach.Entries, rule.Host)
		if reach.Public && reach.Covers(rule.Host) {
			shared = []egress.Entry{rule.Host}
		}
		for _, host := range shared {
			if !m.HTTP.Restricts(host) {
				open = append(open, on(host, route.Rule{}))
			}
		}
	}
	return open
}

func appendUnlike[S ~[]T, T any](list, items S) S {
	for _, item := range items {
		if !slices.ContainsFunc(list, func(other T) bool { return reflect.DeepEqual(item, other) }) {
			list = append(slices.Clip(list), item)
		}
	}
	return list
}

// both is the union of two maps, and whether they agree where they meet.
func both[M ~map[K]V, K comparable, V any](a, b M) (all M, agree bool) {
	if len(a) == 0 {
		return b, true
	}
	all = maps.Clone(a)
	for key, value := range b {
		if own, found := a[key]; found && !reflect.DeepEqual(own, value) {
			return nil, false
		}
		all[key] = value
	}
	return all, true
}

func sharedGoal(runs []*Run, review *notes) manifest.Goal {
	goal := runs[0].state.Manifest().Goal
	if slices.ContainsFunc(runs, func(r *Run) bool { return !reflect.DeepEqual(r.state.Manifest().Goal, goal) }) {
		review.add("goal", "left out, since the runs had different ones")
		return manifest.Goal{}
	}
	return goal
}

// sharedImage pins the image that all the runs had.
func sharedImage(runs []*Run, dropped, review *notes) manifest.Image {
	image := runs[0].state.Request.Image()
	if slices.ContainsFunc(runs, func(r *Run) bool { return r.state.Request.Image() != image }) {
		review.add("image", "not pinned, since the runs had different versions of it")
		return image.Unpinned()
	}
	for _, r := range runs {
		if r.state.Manifest().Image == image {
			continue
		}
		dropped.add("image", "every version of %s but the one that ran", image.Unpinned())
		if len(r.spawned) > 0 {
			review.add("image", "it is now pinned, so a child's manifest must leave it out")
		}
	}
	return image
}
