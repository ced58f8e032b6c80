package manifest

import (
	"maps"
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/egress"
)

// ID names a valid manifest by its content. A manifest that lex-os can load has
// the id that lex-os gives it.
//
// lex-os's fields are always hashed: an omitted budget field or floor as null,
// an omitted goal as "". Bailey's own are hashed only when stated, so a new
// field changes no existing id. Inherit states more, and so changes the id.
func (m Manifest) ID() digest.Digest {
	return digest.Of([]byte("lex.os.manifest.v1"), []byte(m.hashed()))
}

func (m Manifest) hashed() canonical {
	all := members{
		"goal":        canonicalText(m.Goal.Description),
		"done_signal": orNull(m.Goal.DoneSignal, canonicalText[string]),
		"grant": members{
			"filesystem": canonicalCount(m.Grant.Filesystem),
			"network":    canonicalCount(m.Grant.Network),
			"exec":       canonicalCount(m.Grant.Exec),
		}.object(),
		"budget": members{
			"wall_clock_secs": orNull(m.Budget.WallClockSecs, canonicalCount[uint64]),
			"max_commands":    orNull(m.Budget.MaxCommands, canonicalCount[uint64]),
			"max_money_cents": orNull(m.Budget.MaxMoneyCents, canonicalCount[uint64]),
			"max_api_calls":   orNull(m.Budget.MaxAPICalls, canonicalCount[uint64]),
		}.object(),
		"isolation_floor": canonicalNull,
		"egress":          hashedEgress(m.Egress),
		"actuation":       orNull(m.Actuation, Actuation.hashed),
	}
	if m.Floor != 0 {
		all["isolation_floor"] = canonicalText(strings.ToLower(m.Floor.String()))
	}
	maps.Copy(all, m.hashedExtras())
	return all.object()
}

func (m Manifest) hashedExtras() members {
	resources := members{}
	resources.addIf(m.Resources.Memory != 0, "memory", canonicalCount(m.Resources.Memory))
	resources.addIf(m.Resources.CPUs != 0, "millicpus", canonicalCount(m.Resources.CPUs))
	resources.addIf(m.Resources.Pids != 0, "pids", canonicalCount(m.Resources.Pids))
	resources.addIf(m.Resources.Disk != 0, "disk", canonicalCount(m.Resources.Disk))

	recovery, every, most := members{}, m.Recovery.CheckpointEverySecs, m.Recovery.MaxReprovisions
	recovery.addIf(every != nil, "checkpoint_every_secs", orNull(every, canonicalCount[uint64]))
	recovery.addIf(most != nil, "max_reprovisions", orNull(most, canonicalCount[uint64]))

	extras := m.Edge.hashed()
	extras.addIf(m.Rung != "", "rung", canonicalText(m.Rung))
	extras.addIf(len(resources) > 0, "resources", resources.object())
	extras.addIf(len(recovery) > 0, "recovery", recovery.object())
	extras.addIf(len(m.Labels) > 0, "labels", m.Labels.hashed())
	extras.addIf(m.Image != "", "image", canonicalText(m.Image))
	extras.addIf(len(m.Mounts) > 0, "mounts", canonicalList(slices.Sorted(slices.Values(m.Mounts)), canonicalText[Mount]))
	extras.addIf(m.AllowNoBoundary, "allow_no_boundary", "true")
	extras.addIf(len(m.Tools) > 0, "tools", hashedTools(m.Tools))
	extras.addIf(len(m.Signers) > 0, "signers", canonicalSet(m.Signers, canonicalText))
	return extras
}

func hashedEgress(entries []egress.Entry) canonical {
	texts := make([]string, len(entries))
	for i, entry := range entries {
		texts[i] = entry.String()
	}
	slices.Sort(texts)
	return canonicalList(texts, canonicalText[string])
}

func (a Actuation) hashed() canonical {
	return members{
		"skills": canonicalList(a.Skills, canonicalText[Skill]),
		"arm": members{
			"workspace_m": canonicalList(a.Arm.WorkspaceM[:], func(r Range) canonical {
				return members{"min": canonicalFloat(r.Min), "max": canonicalFloat(r.Max)}.object()
			}),
			"max_velocity_mps": canonicalFloat(a.Arm.MaxVelocityMPS),
			"max_force_n":      canonicalFloat(a.Arm.MaxForceN),
		}.object(),
		"gripper": members{"max_grip_force_n": canonicalFloat(a.Gripper.MaxGripForceN)}.object(),
	}.object()
}
