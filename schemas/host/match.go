package host

import (
	"cmp"
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Reasons for which a host cannot run a manifest.
const (
	FloorNotOffered    problem.Reason = "floor_not_offered"
	RungNotOffered     problem.Reason = "rung_not_offered"
	NetworkNotOffered  problem.Reason = "network_not_offered"
	LimitNotEnforced   problem.Reason = "limit_not_enforced"
	LargerThanTheHost  problem.Reason = "larger_than_host"
	defaultPids                       = 4096
	defaultMemoryShare                = 0.75
)

// Match returns the cheapest rung of the offer that gives m all that it
// declares. If there is none, the problem names the gap and the fix.
func (o Offer) Match(m manifest.Manifest) (RungOffer, *problem.Problem) {
	var gap *problem.Problem
	for _, rung := range o.candidates(m) {
		missing := cmp.Or(rung.Gap, o.networkGap(m, rung), limitGap(m.Resources, rung), o.sizeGap(m.Resources))
		if missing == nil {
			return rung, nil
		}
		gap = cmp.Or(gap, missing)
	}
	return RungOffer{}, cmp.Or(gap, o.ladderGap(m))
}

// candidates are the probed rungs that m would accept, cheapest first.
func (o Offer) candidates(m manifest.Manifest) []RungOffer {
	var found []RungOffer
	for _, name := range manifest.Rungs() {
		wanted := name == m.Rung || m.Rung == "" && name.Floor() >= m.EffectiveFloor()
		at := slices.IndexFunc(o.Rungs, func(r RungOffer) bool { return r.Rung == name })
		if !wanted || at < 0 {
			continue
		}
		rung := o.Rungs[at]
		if rung.Gap != nil {
			rung.Gap = problem.Refused(rung.Gap.Reason, "the %s rung is not offered: %s", name, rung.Gap.Message).
				Fix("%s", rung.Gap.Hint)
		}
		found = append(found, rung)
	}
	return found
}

func (o Offer) ladderGap(m manifest.Manifest) *problem.Problem {
	if m.Rung != "" {
		return problem.Refused(RungNotOffered, "the run needs the %s rung, and this host has %s", m.Rung, o.describe()).
			Fix("name a rung that `bailey doctor` shows as offered, or name none")
	}
	hint := "use a host that offers it, or lower isolation_floor (--floor) if weaker isolation is acceptable"
	if m.Grant.Exec == grant.ExecFull {
		hint += "; exec Full has the floor MicroVm unless you declare another"
	}
	return problem.Refused(FloorNotOffered, "the run needs isolation floor %s, and this host has %s", m.EffectiveFloor(), o.describe()).
		Fix("%s", hint)
}

func (o Offer) describe() string {
	var offered []string
	for _, rung := range o.Rungs {
		if rung.Gap == nil && rung.Rung.SecurityBoundary() {
			offered = append(offered, string(rung.Rung)+" (floor "+rung.Rung.Floor().String()+")")
		}
	}
	if offered == nil {
		return "no rung that is a security boundary"
	}
	return "only " + strings.Join(offered, ", ")
}

func (o Offer) networkGap(m manifest.Manifest, rung RungOffer) *problem.Problem {
	wayOut := m.Grant.Network == grant.NetworkFull || len(m.Egress) > 0
	if !wayOut || o.Network || rung.Rung == manifest.RungProcess {
		return nil
	}
	return problem.Refused(NetworkNotOffered, "the run needs network %s, and this host gives a box no way out", m.Grant.Network).
		Fix("set grant.network to None or Loopback and remove the egress list; bring dependencies in with the workspace or --mount-ro")
}

func limitGap(asked manifest.Resources, rung RungOffer) *problem.Problem {
	for _, limit := range []struct {
		name  string
		asked bool
		by    Enforcement
	}{
		{"memory", asked.Memory != 0, rung.Limits.Memory},
		{"cpus", asked.CPUs != 0, rung.Limits.CPUs},
		{"pids", asked.Pids != 0, rung.Limits.Pids},
		{"disk", asked.Disk != 0, rung.Limits.Disk},
	} {
		if !limit.asked || limit.by.Method != "" {
			continue
		}
		why := cmp.Or(limit.by.Gap, &problem.Problem{Message: "it has no such limit", Hint: "leave the limit out"})
		return problem.Refused(LimitNotEnforced, "the run asks for a %s limit, which the %s rung cannot enforce on this host: %s",
			limit.name, rung.Rung, why.Message).Fix("%s", why.Hint)
	}
	return nil
}

func (o Offer) sizeGap(asked manifest.Resources) *problem.Problem {
	switch {
	case asked.Memory > o.Capacity.Memory:
		return problem.Refused(LargerThanTheHost, "the run asks for %s of memory, and this host has %s", asked.Memory, o.Capacity.Memory).
			Fix("lower resources.memory (--memory)")
	case asked.CPUs > o.Capacity.CPUs:
		return problem.Refused(LargerThanTheHost, "the run asks for %s CPUs, and this host has %s", asked.CPUs, o.Capacity.CPUs).
			Fix("lower resources.cpus (--cpus)")
	}
	return nil
}

// Limits is what a box on this rung is held to: all that was asked for, and,
// where nothing was and the rung can, enough to keep a runaway program from
// taking the host down.
func (o Offer) Limits(rung RungOffer, asked manifest.Resources) Limits {
	limits := Limits{Resources: asked}
	if asked.Memory == 0 && rung.Limits.Memory.Method != "" {
		const gib, mib = 1 << 30, 1 << 20
		share := manifest.Bytes(float64(o.Capacity.Memory) * defaultMemoryShare)
		limits.Resources.Memory = share / mib * mib
		if share > 4*gib {
			limits.Resources.Memory = share / gib * gib
		}
	}
	if asked.Pids == 0 && rung.Limits.Pids.Method != "" {
		limits.Resources.Pids = defaultPids
	}
	by := func(limited bool, e Enforcement) Enforcement {
		if !limited {
			return Enforcement{}
		}
		return e
	}
	limits.By = Enforcements{
		Memory: by(limits.Resources.Memory != 0, rung.Limits.Memory),
		CPUs:   by(limits.Resources.CPUs != 0, rung.Limits.CPUs),
		Pids:   by(limits.Resources.Pids != 0, rung.Limits.Pids),
		Disk:   by(limits.Resources.Disk != 0, rung.Limits.Disk),
	}
	return limits
}

// Load is what a host's boxes have claimed. Only stated resources count.
type Load Capacity

// With is the load after one more box.
func (l Load) With(r manifest.Resources) Load {
	return Load{Boxes: l.Boxes + 1, Memory: l.Memory + r.Memory, CPUs: l.CPUs + r.CPUs}
}

// Holds reports whether the load is within c.
func (c Capacity) Holds(l Load) bool {
	return l.Boxes <= c.Boxes && l.Memory <= c.Memory && l.CPUs <= c.CPUs
}
