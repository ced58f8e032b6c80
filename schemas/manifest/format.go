package manifest

import (
	"strings"

	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

const startFromSample = "start from the output of `bailey manifest sample`"

// decode reads a document, and points at the field of any fault that check then finds.
func decode(root node, read reader, check func() *fault) error {
	document := value{node: root, places: map[field]position{"": root.at}}
	// The version is read first: a later format's fields are no typos.
	for _, p := range root.pairs {
		if !isComment(p.key.text) && fold(p.key.text) == "version" && p.value.kind != kindNull {
			if err := readVersion(document.child(p.value, "version")); err != nil {
				return err
			}
		}
	}
	if err := read(document); err != nil {
		return err
	}
	if f := check(); f != nil {
		return nearest(document.places, f.field).mark(f.problem)
	}
	return nil
}

// nearest is the place of f or, if that was omitted, of what should hold it.
func nearest(places map[field]position, f field) position {
	for {
		if at, known := places[f]; known {
			return at
		}
		f = f[:max(0, strings.LastIndexByte(string(f), '.'))]
	}
}

func readVersion(v value) error {
	var version uint64
	switch err := count(&version)(v); {
	case err != nil:
		return err
	case version == 0:
		return v.fail("write 1, or leave it out", "is 0, but formats count from 1")
	case version > Version:
		return v.at.mark(problem.Invalid(ReasonTooNew, "the manifest has format version %d, and this Bailey reads up to %d", version, Version).
			Fix("upgrade Bailey"))
	}
	return nil
}

func readManifest(m *Manifest) reader {
	return object(fields{
		"version":         readVersion,
		"goal":            readGoal(&m.Goal),
		"grant":           readGrant(&m.Grant),
		"budget":          readBudget(&m.Budget),
		"isolation_floor": parsed(&m.Floor, ParseFloor),
		"rung":            parsed(&m.Rung, ParseRung),
		"resources":       readResources(&m.Resources),
		"labels":          readLabels(&m.Labels),
		"recovery": object(fields{
			"checkpoint_every_secs": optional(&m.Recovery.CheckpointEverySecs, count),
			"max_reprovisions":      optional(&m.Recovery.MaxReprovisions, count),
		}),
		"egress":            list(&m.Egress, readEntry),
		"image":             text(&m.Image),
		"mounts":            list(&m.Mounts, text[Mount]),
		"allow_no_boundary": parsed(&m.AllowNoBoundary, parseBool),
		"tools":             readTools(&m.Tools),
		"signers":           list(&m.Signers, readSigner),
		"actuation":         optional(&m.Actuation, readActuation),
	}.with(edgeFields(&m.Edge)), "grant")
}

func readGrant(g *grant.Grant) reader {
	return object(fields{
		"filesystem": parsed(&g.Filesystem, grant.ParseFilesystem),
		"network":    parsed(&g.Network, grant.ParseNetwork),
		"exec":       parsed(&g.Exec, grant.ParseExec),
	})
}

func readBudget(b *Budget) reader {
	return object(fields{
		"wall_clock_secs": optional(&b.WallClockSecs, count),
		"max_commands":    optional(&b.MaxCommands, count),
		"max_money_cents": optional(&b.MaxMoneyCents, count),
		"max_api_calls":   optional(&b.MaxAPICalls, count),
	})
}

func readResources(r *Resources) reader {
	return object(fields{
		"memory": parsed(&r.Memory, ParseBytes),
		"cpus":   parsed(&r.CPUs, ParseCPUs),
		"pids":   parsed(&r.Pids, ParsePids),
		"disk":   parsed(&r.Disk, ParseBytes),
	})
}

// readGoal takes plain text as short for a description.
func readGoal(g *Goal) reader {
	return func(v value) error {
		if v.kind == kindText {
			return text(&g.Description)(v.child(v.node, v.field.dot("description")))
		}
		return object(fields{
			"description": text(&g.Description),
			"done_signal": optional(&g.DoneSignal, text[string]),
		})(v)
	}
}

func readActuation(a *Actuation) reader {
	return object(fields{
		"skills": list(&a.Skills, text[Skill]),
		"arm": object(fields{
			"workspace_m":      readAxes(&a.Arm.WorkspaceM),
			"max_velocity_mps": parsed(&a.Arm.MaxVelocityMPS, parseFloat),
			"max_force_n":      parsed(&a.Arm.MaxForceN, parseFloat),
		}, "workspace_m", "max_velocity_mps", "max_force_n"),
		"gripper": object(fields{
			"max_grip_force_n": parsed(&a.Gripper.MaxGripForceN, parseFloat),
		}, "max_grip_force_n"),
	}, "arm", "gripper")
}

func readAxes(out *[3]Range) reader {
	return func(v value) error {
		var axes []Range
		err := list(&axes, func(r *Range) reader {
			return object(fields{"min": parsed(&r.Min, parseFloat), "max": parsed(&r.Max, parseFloat)}, "min", "max")
		})(v)
		if err != nil {
			return err
		}
		if len(axes) != len(out) {
			return v.fail("give one range for each of x, y and z", "has %d ranges, not 3", len(axes))
		}
		*out = [3]Range(axes)
		return nil
	}
}
