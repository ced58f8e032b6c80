package manifest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bailey-runtime/bailey/schemas/grant"
)

// Validate reports the first rule that m breaks, as a *problem.Problem. A valid
// manifest survives a trip through JSON, and so does what Inherit makes of it
// if Narrow accepts that. A tool that asks for more than m has ReasonWidens.
func (m Manifest) Validate() error {
	if f := m.fault(); f != nil {
		return f.problem
	}
	return nil
}

func (m Manifest) fault() *fault {
	for _, check := range []func() *fault{
		m.checkGrant, m.Goal.check, m.checkLadder, m.Resources.check, m.Recovery.check, m.Labels.check,
		m.checkEgress, m.checkEdge, m.Image.check, m.checkMounts, m.Actuation.check, m.checkSigners, m.checkTools, m.checkSize,
	} {
		if f := check(); f != nil {
			return f
		}
	}
	return nil
}

func (m Manifest) checkGrant() *fault {
	if m.Grant.Validate() != nil {
		return blame("grant", "use the levels that package grant defines", "holds a rank that is no level: %s", m.Grant)
	}
	return nil
}

func (g Goal) check() *fault {
	return cmp.Or(
		checkText("goal.description", g.Description, MaxDescriptionSize),
		checkText("goal.done_signal", valueOr(g.DoneSignal, ""), MaxDoneSignalSize),
	)
}

func checkText(f field, text string, limit int) *fault {
	switch {
	case len(text) > limit:
		return blame(f, "shorten it", "has %d bytes, and the limit is %d", len(text), limit)
	case !utf8.ValidString(text):
		return blame(f, "write it in UTF-8", "is not valid UTF-8")
	case strings.ContainsRune(text, 0):
		return blame(f, "remove it", "holds a NUL character, which no environment variable or path can carry")
	}
	return nil
}

func checkCount(f field, count, limit int) *fault {
	if count > limit {
		return blame(f, "merge or remove entries", "has %d entries, and the limit is %d", count, limit)
	}
	return nil
}

func (m Manifest) checkLadder() *fault {
	if m.Floor > FloorMicroVM {
		return blame("isolation_floor", "use one of Namespace, Gvisor, MicroVm", "is %d, which is no floor", uint8(m.Floor))
	}
	if m.Rung != "" && !slices.Contains(Rungs(), m.Rung) {
		return blame("rung", fmt.Sprintf("use one of %s", Rungs()), "is %.40q, which is no rung", m.Rung)
	}
	if floor := m.EffectiveFloor(); m.Rung.SecurityBoundary() && m.Rung.Floor() < floor {
		source := "that is declared"
		if m.Floor == 0 {
			source = "that exec Full implies"
		}
		fix := fmt.Sprintf("name a stronger rung or none, or set isolation_floor to %s", m.Rung.Floor())
		return blame("rung", fix, "%s is below the floor %s, %s", m.Rung, source, floor)
	}
	return nil
}

func (r Resources) check() *fault {
	return cmp.Or(
		checkResource("resources.memory", r.Memory, MinMemory, MaxBytes),
		checkResource("resources.cpus", r.CPUs, MinCPUs, MaxCPUs),
		checkResource("resources.pids", r.Pids, MinPids, MaxPids),
		checkResource("resources.disk", r.Disk, MinDisk, MaxBytes),
	)
}

func checkResource[T ~uint32 | ~uint64](f field, value, least, most T) *fault {
	switch {
	case value != 0 && value < least:
		return blame(f, fmt.Sprintf("raise it to %v or more", least), "is %v, too little for a box to start", value)
	case value > most:
		return blame(f, fmt.Sprintf("lower it to %v or less", most), "is %v, above the limit", value)
	}
	return nil
}

func (r Recovery) check() *fault {
	if n := valueOr(r.MaxReprovisions, 0); n > MaxReprovisions {
		return blame("recovery.max_reprovisions", "lower it", "is %d, and the limit is %d", n, MaxReprovisions)
	}
	return nil
}

func (m Manifest) checkEgress() *fault {
	const f field = "egress"
	if len(m.Egress) > 0 && m.Grant.Network < grant.NetworkAllowlist {
		return blame(f, "set grant.network to Allowlist, or remove the list",
			"lists destinations, but network %s has no way out", m.Grant.Network)
	}
	return checkEach(f, m.Egress, MaxEgressEntries, checkEntry)
}

func (m Manifest) checkMounts() *fault {
	const f field = "mounts"
	for i, mount := range m.Mounts {
		if broken := mount.check(f.index(i)); broken != nil {
			return broken
		}
	}
	return checkCount(f, len(m.Mounts), MaxMounts)
}

func (m Mount) check(f field) *fault {
	text := string(m)
	if broken := checkText(f, text, MaxMountSize); broken != nil {
		return broken
	}
	switch {
	case strings.ContainsFunc(text, unicode.IsControl):
		return blame(f, "rename it, or mount the directory above", "holds a control character: %.200q", text)
	case !path.IsAbs(text):
		return blame(f, "write the whole path from /; ~ and variables are not expanded", "is not an absolute path: %.200q", text)
	case path.Clean(text) != text:
		return blame(f, fmt.Sprintf("write it as %.200q", path.Clean(text)), "is not a clean path: %.200q", text)
	}
	return nil
}

func (a *Actuation) check() *fault {
	if a == nil {
		return nil
	}
	const skills field = "actuation.skills"
	for i, skill := range a.Skills {
		if broken := checkText(skills.index(i), string(skill), MaxSkillSize); broken != nil {
			return broken
		}
	}
	// Each test is written so that NaN fails it.
	for i, r := range a.Arm.WorkspaceM {
		if inBounds := r.Min <= r.Max && math.Max(-r.Min, r.Max) <= MaxActuation; !inBounds {
			fix := fmt.Sprintf("keep min at or below max, and both within %.0f of zero", MaxActuation)
			return blame(field("actuation.arm.workspace_m").index(i), fix, "runs from %v to %v", r.Min, r.Max)
		}
	}
	for _, bound := range a.maxima() {
		if inBounds := bound.value >= 0 && bound.value <= MaxActuation; !inBounds {
			return blame(bound.field, fmt.Sprintf("use a number from 0 to %.0f", MaxActuation), "is %v", bound.value)
		}
	}
	return checkCount(skills, len(a.Skills), MaxSkills)
}

// checkSize makes sure that a manifest still loads once it is written as JSON,
// where an escape can be six times its character. It leaves out the numbers that
// Inherit fills and keeps room for them, so that those cannot change the verdict.
func (m Manifest) checkSize() *fault {
	const limit = MaxSize - 512
	m.Budget, m.Resources, m.Recovery, m.Floor = Budget{}, Resources{}, Recovery{}, 0
	data, err := json.Marshal(m)
	if err != nil {
		return blame("", "correct that value", "cannot be written as JSON: %v", err)
	}
	if len(data) > limit {
		return blame("", "shorten the goal or the lists", "takes %d bytes as JSON, and the limit is %d", len(data), limit)
	}
	return nil
}
