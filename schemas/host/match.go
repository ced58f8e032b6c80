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
	FloorNotOffered   problem.Reason = "floor_not_offered"
	RungNotOffered    problem.Reason = "rung_not_offered"
	NetworkNotOffered problem.Reason = "network_not_offered"
	LimitNotEnforced  problem.Reason = "limit_not_enforced"
	LargerThanTheHost problem.Reason = "larger_than_host"
	LabelsNotOffered  problem.Reason = "labels_not_offered"
	// NotProbed is no refusal: the run waits.
	NotProbed          problem.Reason = "not_probed"
	defaultPids                       = 4096
	defaultMemoryShare                = 0.75
)

// Match returns the cheapest rung of the offer that gives m all that it
// declares. If there is none, the problem names the gap and the fix. Its reason
// is NotProbed if the answer waits on the rungs that Unprobed lists.
func (o Offer) Match(m manifest.Manifest) (RungOffer, *problem.Problem) {
	if !o.Labels.Has(m.Labels) {
		return RungOffer{}, problem.Refused(LabelsNotOffered, "the run needs the labels %s, and this host has %s", m.Labels, cmp.Or(o.Labels.String(), "none")).
			Fix("change labels (--label), or have the operator give a host those with BAILEY_LABELS; a tenant's ceiling may add its own")
	}
	if why := m.CheckRung(); why != nil {
		return RungOffer{}, why
	}
	var absent []RungOffer
	var unfit *problem.Problem
	for _, rung := range o.candidates(m) {
		// These hold for every rung, so they are not worth a probe.
		missing := cmp.Or(o.networkGap(m, rung), o.sizeGap(m.Resources))
		switch {
		case missing != nil:
			return RungOffer{}, missing
		case rung.Unprobed:
			return rung, problem.Refused(NotProbed, "the %s rung is being tried for the first time", rung.Rung).Fix("run `bailey doctor`")
		case rung.Gap != nil:
			absent = append(absent, rung)
		case limitGap(m.Resources, rung) == nil:
			return rung, nil
		default:
			unfit = cmp.Or(unfit, limitGap(m.Resources, rung))
		}
	}
	return RungOffer{}, cmp.Or(unfit, o.ladderGap(m, absent))
}

// Unprobed lists the rungs that must be probed next to answer Match: the
// cheapest that might do, and its peers, so that their time-outs run together.
func (o Offer) Unprobed(m manifest.Manifest) (names []manifest.Rung) {
	first, gap := o.Match(m)
	for _, rung := range o.candidates(m) {
		if gap != nil && gap.Reason == NotProbed && rung.Unprobed && rung.Rung.Floor() == first.Rung.Floor() {
			names = append(names, rung.Rung)
		}
	}
	return names
}

// candidates are the rungs that m would accept, cheapest first.
func (o Offer) candidates(m manifest.Manifest) []RungOffer {
	floor, usesHost := m.EffectiveFloor(), usesHost(m)
	var found []RungOffer
	for _, name := range manifest.Rungs() {
		wanted := name == m.Rung || m.Rung == "" && name.Floor() >= floor && (name.Floor() < manifest.FloorMicroVM || !usesHost)
		if at := slices.IndexFunc(o.Rungs, func(r RungOffer) bool { return r.Rung == name }); wanted && at >= 0 {
			found = append(found, o.Rungs[at])
		}
	}
	return found
}

// ladderGap says what is needed, what the host has, and why it has none of the rungs that would do.
func (o Offer) ladderGap(m manifest.Manifest, absent []RungOffer) *problem.Problem {
	reason, needed := FloorNotOffered, "isolation floor "+m.EffectiveFloor().String()
	fixes := []string{"use a host that offers it, or lower isolation_floor (--floor) if weaker isolation is acceptable"}
	switch {
	case m.Rung != "":
		reason, needed = RungNotOffered, "the "+string(m.Rung)+" rung"
		fixes = []string{"name a rung that `bailey doctor` shows as offered, or name none"}
	case m.EffectiveFloor() == manifest.FloorNamespace && len(absent) > 0:
		reason, fixes = absent[0].Gap.Reason, nil
	case m.Grant.Exec == grant.ExecFull:
		fixes[0] += "; exec Full has the floor MicroVm unless you declare another"
	}
	message := "the run needs " + needed + ", and this host has " + o.describe()
	for i, rung := range absent {
		message += "; " + string(rung.Rung) + " is not offered: " + rung.Gap.Message
		fixes = slices.Insert(fixes, i, "for "+string(rung.Rung)+": "+rung.Gap.Hint)
	}
	return problem.Refused(reason, "%s", message).Fix("%s", strings.Join(fixes, "\n"))
}

func (o Offer) describe() string {
	var offered []string
	for _, rung := range o.Rungs {
		if rung.Gap == nil && !rung.Unprobed && rung.Rung.SecurityBoundary() {
			offered = append(offered, string(rung.Rung)+" (floor "+rung.Rung.Floor().String()+")")
		}
	}
	if offered == nil {
		return "no rung that is a security boundary"
	}
	return "only " + strings.Join(offered, ", ")
}

func (o Offer) networkGap(m manifest.Manifest, rung RungOffer) *problem.Problem {
	if !wayOut(m) || o.Network || rung.Rung == manifest.RungProcess {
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
	limits.Resources.CPUs, limits.Resources.Disk = cmp.Or(asked.CPUs, rung.Defaults.CPUs), cmp.Or(asked.Disk, rung.Defaults.Disk)
	if asked.Memory == 0 && rung.Limits.Memory.Method != "" {
		const gib, mib = 1 << 30, 1 << 20
		share := manifest.Bytes(float64(o.Capacity.Memory) * defaultMemoryShare)
		limits.Resources.Memory = share / mib * mib
		if share > 4*gib {
			limits.Resources.Memory = share / gib * gib
		}
		limits.Resources.Memory = min(limits.Resources.Memory, cmp.Or(rung.Defaults.Memory, share))
		limits.Resources.Memory = cmp.Or(o.BoxMemory, limits.Resources.Memory)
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
