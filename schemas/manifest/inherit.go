package manifest

import "cmp"

const (
	defaultWallClockSecs       = 3600
	defaultCheckpointEverySecs = 300
	defaultReprovisions        = 3
)

// Inherit fills in what child omitted, from ceiling and from the defaults. In
// the result the floor and every field of Budget and Recovery are set.
//
// It changes nothing that child stated, so only Narrow says whether the result
// is within ceiling. It copies no image, mount, egress entry, secret, command,
// mapping, tool, signer, rung or permission: those must be asked for. It does copy
// ceiling's labels and metered hosts, its prices for models that child does not price, and its rules
// for hosts that child can reach and states none for.
func Inherit(child, ceiling Manifest) Manifest {
	b, limit := child.Budget, ceiling.Budget
	child.Budget = Budget{
		WallClockSecs: fill(b.WallClockSecs, limit.WallClockSecs, defaultWallClockSecs),
		MaxCommands:   fill(b.MaxCommands, limit.MaxCommands, Unlimited),
		MaxMoneyCents: fill(b.MaxMoneyCents, limit.MaxMoneyCents, Unlimited),
		MaxAPICalls:   fill(b.MaxAPICalls, limit.MaxAPICalls, Unlimited),
	}
	child.Resources = Resources{
		Memory: cmp.Or(child.Resources.Memory, ceiling.Resources.Memory),
		CPUs:   cmp.Or(child.Resources.CPUs, ceiling.Resources.CPUs),
		Pids:   cmp.Or(child.Resources.Pids, ceiling.Resources.Pids),
		Disk:   cmp.Or(child.Resources.Disk, ceiling.Resources.Disk),
	}
	child.Recovery = Recovery{
		CheckpointEverySecs: fill(child.Recovery.CheckpointEverySecs, nil, defaultCheckpointEverySecs),
		MaxReprovisions:     fill(child.Recovery.MaxReprovisions, ceiling.Recovery.MaxReprovisions, defaultReprovisions),
	}
	child.Floor = cmp.Or(child.Floor, max(impliedFloor(child.Grant), ceiling.Floor))
	child.Labels = child.Labels.Over(ceiling.Labels)
	child.Edge = inheritEdge(child, ceiling)
	return child
}

// fill is the stated value, or else the smaller of the ceiling and the default.
// The pointer is fresh, so that a write through it changes no other manifest.
func fill(stated, ceiling *uint64, standard uint64) *uint64 {
	return new(valueOr(stated, min(valueOr(ceiling, Unlimited), standard)))
}

func valueOr[T any](stated *T, otherwise T) T {
	if stated == nil {
		return otherwise
	}
	return *stated
}
