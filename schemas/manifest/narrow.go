package manifest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Narrow returns nil if child has no authority that parent lacks. Otherwise it
// returns a *problem.Problem: with ReasonWidens and the first field that asks
// for more, or with ReasonInvalid if either manifest is not valid.
//
// A budget, resource or recovery field or an image that parent omits is unbounded; an
// omitted list, permission or actuation allows nothing. What child omits is
// judged as Inherit fills it, so in a chain each parent must be the result of
// Inherit: only then does it carry the bounds of those above it.
//
// Mounts are compared as text. Whoever mounts one must check where its links lead.
func Narrow(parent, child Manifest) error {
	if f := parent.fault(); f != nil {
		return problem.From(fmt.Errorf("in the parent, %w", f.problem))
	}
	if err := child.Validate(); err != nil {
		return err
	}
	return firstExcess(parent, Inherit(child, parent),
		narrowGrant, narrowEgress, narrowBudget, narrowEdge, narrowLadder, narrowResources, narrowImage, narrowMounts, narrowRecovery, narrowActuation,
		narrowLabels, narrowTools)
}

// firstExcess takes a child that Inherit has filled.
func firstExcess(parent, child Manifest, checks ...func(parent, child Manifest) error) error {
	for _, check := range checks {
		if err := check(parent, child); err != nil {
			return err
		}
	}
	return nil
}

func widens(f field, asked, allowed string) *problem.Problem {
	return problem.Refused(ReasonWidens, "%s asks for %s, but the parent allows %s", f, asked, allowed)
}

func atMost[T cmp.Ordered](f field, child, parent T) error {
	if child <= parent {
		return nil
	}
	return widens(f, fmt.Sprint(child), fmt.Sprintf("at most %v", parent)).
		Fix("lower %s to %v, or have it raised in the parent", f, parent)
}

// unlisted describes an item that nothing in the parent's list covers.
func unlisted[T any](f field, item T, allowed []T) error {
	const shown = 5
	var names []string
	for _, name := range allowed[:min(len(allowed), shown)] {
		names = append(names, fmt.Sprintf("%.200q", fmt.Sprint(name)))
	}
	list := "none"
	if len(allowed) > 0 {
		list = "only " + strings.Join(names, ", ")
	}
	if len(allowed) > shown {
		list += fmt.Sprintf(" and %d more", len(allowed)-shown)
	}
	return widens(f, fmt.Sprintf("%.200q", fmt.Sprint(item)), list).
		Fix("remove it from %s, or have it added to the parent's", f)
}

func narrowGrant(parent, child Manifest) error {
	return cmp.Or(
		atMost("grant.filesystem", child.Grant.Filesystem, parent.Grant.Filesystem),
		atMost("grant.network", child.Grant.Network, parent.Grant.Network),
		atMost("grant.exec", child.Grant.Exec, parent.Grant.Exec),
	)
}

func narrowEgress(parent, child Manifest) error {
	policy := parent.EgressPolicy()
	for _, entry := range child.Egress {
		switch {
		case policy.Covers(entry):
		case policy.Public:
			return widens("egress", fmt.Sprintf("%q", entry), "only public addresses and those that it lists").
				Fix("remove it from egress, or have it added to the parent's")
		default:
			return unlisted("egress", entry, parent.Egress)
		}
	}
	return nil
}

func narrowBudget(parent, child Manifest) error {
	c, p := child.Budget, parent.Budget
	return cmp.Or(
		atMost("budget.wall_clock_secs", *c.WallClockSecs, valueOr(p.WallClockSecs, Unlimited)),
		atMost("budget.max_commands", *c.MaxCommands, valueOr(p.MaxCommands, Unlimited)),
		atMost("budget.max_money_cents", *c.MaxMoneyCents, valueOr(p.MaxMoneyCents, Unlimited)),
		atMost("budget.max_api_calls", *c.MaxAPICalls, valueOr(p.MaxAPICalls, Unlimited)),
	)
}

func narrowLadder(parent, child Manifest) error {
	// A parent that declares no floor has not agreed to root in a box weaker
	// than exec Full implies. The floor binds a child that waives it too, since
	// that child's own children need not.
	floor := cmp.Or(parent.Floor, impliedFloor(child.Grant))
	if child.Floor < floor {
		return widens("isolation_floor", child.Floor.String(), "nothing below "+floor.String()).
			Fix("raise isolation_floor to %s, or leave it out", floor)
	}
	if child.Rung.SecurityBoundary() && child.Rung.Floor() < floor {
		return widens("rung", string(child.Rung), "nothing below "+floor.String()).
			Fix("name a rung that meets %s, or leave it out", floor)
	}
	const allowed = "only rungs that are a security boundary"
	switch {
	case parent.AllowNoBoundary || parent.waivesFloor():
		return nil
	case child.waivesFloor():
		return widens("rung", string(child.Rung), allowed).
			Fix("leave the rung out, or have allow_no_boundary set in the parent")
	case child.AllowNoBoundary:
		return widens("allow_no_boundary", "true", allowed).
			Fix("remove allow_no_boundary, or have it set in the parent")
	}
	return nil
}

func narrowResources(parent, child Manifest) error {
	c, p := child.Resources, parent.Resources
	return cmp.Or(
		atMost("resources.memory", c.Memory, cmp.Or(p.Memory, MaxBytes)),
		atMost("resources.cpus", c.CPUs, cmp.Or(p.CPUs, MaxCPUs)),
		atMost("resources.pids", c.Pids, cmp.Or(p.Pids, MaxPids)),
		atMost("resources.disk", c.Disk, cmp.Or(p.Disk, MaxBytes)),
	)
}

func narrowMounts(parent, child Manifest) error {
	for _, mount := range child.Mounts {
		if !slices.ContainsFunc(parent.Mounts, mount.Within) {
			return unlisted("mounts", mount, parent.Mounts)
		}
	}
	return nil
}

// Within reports whether m is outer or lies below it, going by their text.
func (m Mount) Within(outer Mount) bool {
	return m == outer || outer == "/" || outer != "" && strings.HasPrefix(string(m), string(outer)+"/")
}

// narrowRecovery leaves the checkpoint interval free: it confers nothing, as a
// program may ask for a checkpoint at any time.
func narrowRecovery(parent, child Manifest) error {
	return atMost("recovery.max_reprovisions", *child.Recovery.MaxReprovisions, valueOr(parent.Recovery.MaxReprovisions, MaxReprovisions))
}

func narrowActuation(parent, child Manifest) error {
	c, p := child.Actuation, parent.Actuation
	if c == nil {
		return nil
	}
	if p == nil {
		return widens("actuation", "actuators", "none").Fix("remove actuation, or have it added to the parent")
	}
	for _, skill := range c.Skills {
		if !slices.Contains(p.Skills, skill) && !slices.Contains(p.Skills, EverySkill) {
			return unlisted("actuation.skills", skill, p.Skills)
		}
	}
	for i, outer := range p.Arm.WorkspaceM {
		if inner := c.Arm.WorkspaceM[i]; inner.Min < outer.Min || inner.Max > outer.Max {
			f := field("actuation.arm.workspace_m").index(i)
			return widens(f, fmt.Sprintf("%v to %v", inner.Min, inner.Max), fmt.Sprintf("only %v to %v", outer.Min, outer.Max)).
				Fix("keep %s inside the parent's range", f)
		}
	}
	for i, bound := range c.maxima() {
		if err := atMost(bound.field, bound.value, p.maxima()[i].value); err != nil {
			return err
		}
	}
	return nil
}
