package manifest_test

import (
	"reflect"
	"slices"
	"testing"

	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// conferNothing are the only fields that Narrow may ignore.
var conferNothing = []string{
	"Goal.Description", "Goal.DoneSignal", "Recovery.CheckpointEverySecs",
	"Edge.Metered", "Edge.ExpectedDenials.Host", "Edge.ExpectedDenials.Methods", "Edge.ExpectedDenials.Path",
}

// tight states every bound, low enough that each can be raised.
const tight = `
grant: {network: Allowlist}
budget: {wall_clock_secs: 1, max_commands: 1, max_money_cents: 1, max_api_calls: 1}
isolation_floor: Gvisor
image: a
labels: {pool: a}
resources: {memory: 1G, cpus: 1, pids: 10, disk: 1G}
recovery: {checkpoint_every_secs: 1, max_reprovisions: 1}
` + actuation

const tightEdge = `
egress: [b.test, c.test]
hosts: ["b.test:10.0.0.1"]
http: ["GET b.test/a=1 irreversible-bounded"]
expected_denials: [d.test]
prices:
  - {model: m, input: 1, output: 1, cache_read: 1, cache_write: 1, cache_write_1h: 1, web_search: 1, context_tokens: 9, max_output_tokens: 9}
`

// tightTool has what its caller has not: another image, and no boundary.
const tightTool = `
tools:
  t: {capsule: c, archive: a, image: b, rung: sel4, grant: {network: Allowlist}, budget: {max_api_calls: 1}}
`

func tool(change func(*manifest.Tool)) func(*manifest.Manifest) {
	return func(m *manifest.Manifest) {
		changed := m.Tools["t"]
		change(&changed)
		m.Tools["t"] = changed
	}
}

const actuation = `
actuation:
  arm: {workspace_m: [{min: 0, max: 1}, {min: 0, max: 1}, {min: 0, max: 1}], max_velocity_mps: 1, max_force_n: 1}
  gripper: {max_grip_force_n: 1}
`

// widenings each change one field of tight, and nothing else.
var widenings = map[string]func(*manifest.Manifest){
	"Goal.Description":                func(m *manifest.Manifest) { m.Goal.Description = "x" },
	"Goal.DoneSignal":                 func(m *manifest.Manifest) { m.Goal.DoneSignal = new("") },
	"Grant.Filesystem":                func(m *manifest.Manifest) { m.Grant.Filesystem++ },
	"Grant.Network":                   func(m *manifest.Manifest) { m.Grant.Network++ },
	"Grant.Exec":                      func(m *manifest.Manifest) { m.Grant.Exec++ },
	"Budget.WallClockSecs":            func(m *manifest.Manifest) { *m.Budget.WallClockSecs++ },
	"Budget.MaxCommands":              func(m *manifest.Manifest) { *m.Budget.MaxCommands++ },
	"Budget.MaxMoneyCents":            func(m *manifest.Manifest) { *m.Budget.MaxMoneyCents++ },
	"Budget.MaxAPICalls":              func(m *manifest.Manifest) { *m.Budget.MaxAPICalls++ },
	"Floor":                           func(m *manifest.Manifest) { m.Floor-- },
	"Rung":                            func(m *manifest.Manifest) { m.Rung = manifest.RungProcess },
	"Resources.Memory":                func(m *manifest.Manifest) { m.Resources.Memory++ },
	"Resources.CPUs":                  func(m *manifest.Manifest) { m.Resources.CPUs++ },
	"Resources.Pids":                  func(m *manifest.Manifest) { m.Resources.Pids++ },
	"Resources.Disk":                  func(m *manifest.Manifest) { m.Resources.Disk++ },
	"Recovery.CheckpointEverySecs":    func(m *manifest.Manifest) { *m.Recovery.CheckpointEverySecs++ },
	"Recovery.MaxReprovisions":        func(m *manifest.Manifest) { *m.Recovery.MaxReprovisions++ },
	"Egress":                          func(m *manifest.Manifest) { m.Egress = []egress.Entry{egress.MustParse("a.test")} },
	"Image":                           func(m *manifest.Manifest) { m.Image = "b" },
	"Mounts":                          func(m *manifest.Manifest) { m.Mounts = []manifest.Mount{"/a"} },
	"AllowNoBoundary":                 func(m *manifest.Manifest) { m.AllowNoBoundary = true },
	"Actuation.Skills":                func(m *manifest.Manifest) { m.Actuation.Skills = []manifest.Skill{"grasp"} },
	"Actuation.Arm.WorkspaceM.Min":    func(m *manifest.Manifest) { m.Actuation.Arm.WorkspaceM[1].Min-- },
	"Actuation.Arm.WorkspaceM.Max":    func(m *manifest.Manifest) { m.Actuation.Arm.WorkspaceM[2].Max++ },
	"Actuation.Arm.MaxVelocityMPS":    func(m *manifest.Manifest) { m.Actuation.Arm.MaxVelocityMPS++ },
	"Actuation.Arm.MaxForceN":         func(m *manifest.Manifest) { m.Actuation.Arm.MaxForceN++ },
	"Actuation.Gripper.MaxGripForceN": func(m *manifest.Manifest) { m.Actuation.Gripper.MaxGripForceN++ },

	"Edge.Hosts.Name":              func(m *manifest.Manifest) { m.Hosts[0].Name = "c.test" },
	"Edge.Hosts.Addr":              func(m *manifest.Manifest) { m.Hosts[0].Addr = m.Hosts[0].Addr.Next() },
	"Edge.Secrets":                 func(m *manifest.Manifest) { m.Secrets = []manifest.SecretName{"KEY"} },
	"Edge.Commands":                func(m *manifest.Manifest) { m.Commands = []manifest.CommandName{"send"} },
	"Edge.HTTP.Scope.Host":         func(m *manifest.Manifest) { m.HTTP[0].Host = egress.MustParse("c.test") },
	"Edge.HTTP.Scope.Methods":      func(m *manifest.Manifest) { m.HTTP[0].Methods = nil },
	"Edge.HTTP.Scope.Path":         func(m *manifest.Manifest) { m.HTTP[0].Path = "/a/**" },
	"Edge.HTTP.Class":              func(m *manifest.Manifest) { m.HTTP[0].Class-- },
	"Edge.HTTP.Price":              func(m *manifest.Manifest) { *m.HTTP[0].Price-- },
	"Edge.Metered":                 func(m *manifest.Manifest) { m.Metered = m.Egress },
	"Edge.Prices.Model":            func(m *manifest.Manifest) { m.Prices[0].Model = "n" },
	"Edge.Prices.Tier":             func(m *manifest.Manifest) { m.Prices[0].Tier = "flex" },
	"Edge.Prices.AboveTokens":      func(m *manifest.Manifest) { m.Prices[0].AboveTokens++ },
	"Edge.Prices.Input":            func(m *manifest.Manifest) { m.Prices[0].Input-- },
	"Edge.Prices.Output":           func(m *manifest.Manifest) { m.Prices[0].Output-- },
	"Edge.Prices.ContextTokens":    func(m *manifest.Manifest) { m.Prices[0].ContextTokens-- },
	"Edge.Prices.MaxOutputTokens":  func(m *manifest.Manifest) { m.Prices[0].MaxOutputTokens-- },
	"Edge.Prices.CacheRead":        func(m *manifest.Manifest) { *m.Prices[0].CacheRead-- },
	"Edge.Prices.CacheWrite":       func(m *manifest.Manifest) { *m.Prices[0].CacheWrite-- },
	"Edge.Prices.CacheWrite1h":     func(m *manifest.Manifest) { *m.Prices[0].CacheWrite1h-- },
	"Edge.Prices.WebSearch":        func(m *manifest.Manifest) { *m.Prices[0].WebSearch-- },
	"Edge.ExpectedDenials.Host":    func(m *manifest.Manifest) { m.ExpectedDenials[0].Host = m.Egress[0] },
	"Edge.ExpectedDenials.Methods": func(m *manifest.Manifest) { m.ExpectedDenials[0].Methods = m.HTTP[0].Methods },
	"Edge.ExpectedDenials.Path":    func(m *manifest.Manifest) { m.ExpectedDenials[0].Path = "/a" },

	"Labels":                     func(m *manifest.Manifest) { m.Labels["pool"] = "b" },
	"Signers":                    func(m *manifest.Manifest) { m.Signers = []manifest.Signer{signerA} },
	"Tools.Description":          tool(func(t *manifest.Tool) { t.Description = "x" }),
	"Tools.Capsule":              tool(func(t *manifest.Tool) { t.Capsule = "x" }),
	"Tools.Archive":              tool(func(t *manifest.Tool) { t.Archive = "x" }),
	"Tools.Image":                tool(func(t *manifest.Tool) { t.Image = "c" }),
	"Tools.Command":              tool(func(t *manifest.Tool) { t.Command = []string{"x"} }),
	"Tools.Grant.Filesystem":     tool(func(t *manifest.Tool) { t.Grant.Filesystem++ }),
	"Tools.Grant.Network":        tool(func(t *manifest.Tool) { t.Grant.Network++ }),
	"Tools.Grant.Exec":           tool(func(t *manifest.Tool) { t.Grant.Exec++ }),
	"Tools.Egress":               tool(func(t *manifest.Tool) { t.Egress = []egress.Entry{egress.MustParse("a.test")} }),
	"Tools.Floor":                tool(func(t *manifest.Tool) { t.Floor = manifest.FloorNamespace }),
	"Tools.Rung":                 tool(func(t *manifest.Tool) { t.Rung = manifest.RungProcess }),
	"Tools.Budget.WallClockSecs": tool(func(t *manifest.Tool) { t.Budget.WallClockSecs = new(uint64(2)) }),
	"Tools.Budget.MaxCommands":   tool(func(t *manifest.Tool) { t.Budget.MaxCommands = new(uint64(2)) }),
	"Tools.Budget.MaxMoneyCents": tool(func(t *manifest.Tool) { t.Budget.MaxMoneyCents = new(uint64(2)) }),
	"Tools.Budget.MaxAPICalls":   tool(func(t *manifest.Tool) { t.Budget.MaxAPICalls = new(uint64(2)) }),
	"Tools.Resources.Memory":     tool(func(t *manifest.Tool) { t.Resources.Memory = 2 << 30 }),
	"Tools.Resources.CPUs":       tool(func(t *manifest.Tool) { t.Resources.CPUs = 2000 }),
	"Tools.Resources.Pids":       tool(func(t *manifest.Tool) { t.Resources.Pids = 11 }),
	"Tools.Resources.Disk":       tool(func(t *manifest.Tool) { t.Resources.Disk = 2 << 30 }),
}

// leaves lists the paths of the exported fields that have none below them.
func leaves(typ reflect.Type, prefix string) []string {
	for slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map}, typ.Kind()) {
		typ = typ.Elem()
	}
	var paths []string
	if typ.Kind() == reflect.Struct {
		for f := range typ.Fields() {
			if f.IsExported() {
				paths = append(paths, leaves(f.Type, prefix+"."+f.Name)...)
			}
		}
	}
	if len(paths) == 0 {
		return []string{prefix[1:]}
	}
	return paths
}

func TestNarrowAndIDAccountForEveryField(t *testing.T) {
	for _, name := range leaves(reflect.TypeFor[manifest.Manifest](), "") {
		widen, known := widenings[name]
		if !known {
			t.Errorf("%s is new: handle it in Narrow, ID, Parse and the schema, then add it to widenings", name)
			continue
		}
		parent, child := parse(t, tight+tightEdge+tightTool), parse(t, tight+tightEdge+tightTool)
		widen(&child)
		if child.ID() == parent.ID() {
			t.Errorf("ID ignores %s", name)
		}
		err := manifest.Narrow(parent, child)
		if free := slices.Contains(conferNothing, name); free && err != nil || !free && !problem.Is(err, manifest.ReasonWidens) {
			t.Errorf("with %s changed, Narrow says: %v", name, err)
		}
	}
}
