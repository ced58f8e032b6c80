package manifest

import (
	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/grant"
)

// Default is the manifest of a run that gave none.
func Default() Manifest {
	return Manifest{Grant: grant.Grant{Filesystem: grant.FilesystemReadWrite, Exec: grant.ExecSandboxed}}
}

// Sample is a manifest to start from. It states no resources, since a host
// that cannot enforce a stated limit refuses the run.
func Sample() Manifest {
	m := Default()
	m.Goal.Description = "Make the tests in the workspace pass"
	m.Floor = FloorNamespace
	m.Budget = Budget{
		WallClockSecs: new(uint64(1800)),
		MaxCommands:   new(uint64(1000)),
		MaxMoneyCents: new(uint64(0)),
		MaxAPICalls:   new(uint64(0)),
	}
	m.Recovery = Recovery{
		CheckpointEverySecs: new(uint64(defaultCheckpointEverySecs)),
		MaxReprovisions:     new(uint64(defaultReprovisions)),
	}
	return m
}

// Unrestricted is the ceiling that every valid manifest narrows.
func Unrestricted() Manifest {
	axis := Range{Min: -MaxActuation, Max: MaxActuation}
	return Manifest{
		Grant:           grant.Grant{Filesystem: grant.FilesystemFull, Network: grant.NetworkFull, Exec: grant.ExecFull},
		Floor:           FloorNamespace,
		Egress:          []egress.Entry{egress.MustParse("0.0.0.0/0:*"), egress.MustParse("[::/0]:*")},
		Edge:            Edge{Hosts: []HostMapping{EveryMapping()}, Secrets: []SecretName{EverySecret}, Commands: []CommandName{EveryCommand}},
		Mounts:          []Mount{"/"},
		AllowNoBoundary: true,
		Signers:         []Signer{EverySigner},
		Actuation: &Actuation{
			Skills:  []Skill{EverySkill},
			Arm:     Arm{WorkspaceM: [3]Range{axis, axis, axis}, MaxVelocityMPS: MaxActuation, MaxForceN: MaxActuation},
			Gripper: Gripper{MaxGripForceN: MaxActuation},
		},
	}
}
