package manifest

// Actuation is lex-os's limits on a robot. Bailey drives no actuators. It
// loads, hashes and narrows these so that such manifests keep their ids.
type Actuation struct {
	// Skills are the skills that may be used. EverySkill stands for all.
	Skills  []Skill `json:"skills,omitempty"`
	Arm     Arm     `json:"arm"`
	Gripper Gripper `json:"gripper"`
}

// Skill names one thing that a robot can do.
type Skill string

// EverySkill lets a ceiling allow any skill.
const EverySkill Skill = "*"

// Arm bounds an arm's reach on three axes, its speed and its force.
type Arm struct {
	WorkspaceM     [3]Range `json:"workspace_m"`
	MaxVelocityMPS float64  `json:"max_velocity_mps"`
	MaxForceN      float64  `json:"max_force_n"`
}

// Range is an interval on one axis, in metres.
type Range struct {
	Min float64 `json:"min"`
	Max float64 `json:"max"`
}

// Gripper bounds a gripper's force.
type Gripper struct {
	MaxGripForceN float64 `json:"max_grip_force_n"`
}

// maximum is an upper bound of an actuator, with the name of its field.
type maximum struct {
	field field
	value float64
}

func (a Actuation) maxima() [3]maximum {
	return [3]maximum{
		{"actuation.arm.max_velocity_mps", a.Arm.MaxVelocityMPS},
		{"actuation.arm.max_force_n", a.Arm.MaxForceN},
		{"actuation.gripper.max_grip_force_n", a.Gripper.MaxGripForceN},
	}
}
