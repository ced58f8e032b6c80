package manifest_test

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

func TestNarrow(t *testing.T) {
	const none, list, full, root = "grant: {}\n", "grant: {network: Allowlist}\n", "grant: {network: Full}\n", "grant: {exec: Full}\n"
	for _, c := range []struct{ parent, child, want string }{
		{none, "grant: {filesystem: ReadOnly}", "grant.filesystem asks for ReadOnly, but the parent allows at most None"},
		{none + "budget: {max_commands: 5}", none, ""},
		{none, none + "budget: {wall_clock_secs: 99999}", ""},
		{none + "budget: {max_commands: 0}", none + "budget: {max_commands: 1}", "budget.max_commands asks for 1, but the parent allows at most 0"},
		{none + "resources: {memory: 1G}", none + "resources: {memory: 1.5G}", "resources.memory asks for 1536M, but the parent allows at most 1G"},
		{none + "resources: {memory: 1G}", none, ""},
		{none + "recovery: {max_reprovisions: 0}", none, ""},
		{list + "egress: ['h:443']", list + "egress: ['h:22']", `egress asks for "h:22", but the parent allows only "h:443"`},
		{list, list + "egress: [h]", `egress asks for "h", but the parent allows none`},
		{full, list + "egress: ['h:22', 8.8.8.8]", ""},
		{full, full + "egress: [10.0.0.1]", `egress asks for "10.0.0.1", but the parent allows only public addresses and those that it lists`},
		{full + "egress: [10.0.0.0/8]", list + "egress: [10.0.0.1]", ""},
		{none + "mounts: [/a]", none + "mounts: [/a, /a/b]", ""},
		{none + "mounts: [/a]", none + "mounts: [/ab]", `mounts asks for "/ab", but the parent allows only "/a"`},
		{none + "isolation_floor: MicroVm", none, ""},
		{none + "isolation_floor: Gvisor", none + "rung: namespace", "rung asks for namespace, but the parent allows nothing below Gvisor"},
		{root, root + "isolation_floor: Namespace", "isolation_floor asks for Namespace, but the parent allows nothing below MicroVm"},
		{root, none + "isolation_floor: Namespace", ""},
		{none, none + "rung: process", "rung asks for process, but the parent allows only rungs that are a security boundary"},
		{none + "isolation_floor: MicroVm\nallow_no_boundary: true", none + "rung: process", ""},
		{none + "rung: qemu-emulated", none + "rung: process\nallow_no_boundary: true", ""},
		{none, none + actuation, "actuation asks for actuators, but the parent allows none"},
	} {
		err := manifest.Narrow(parse(t, c.parent), parse(t, c.child))
		if err == nil && c.want == "" {
			continue
		}
		if !problem.Is(err, manifest.ReasonWidens) || err.Error() != c.want ||
			problem.From(err).Code != problem.PreconditionFailed || problem.From(err).Hint == "" {
			t.Errorf("%q under %q:\ngot  %#v\nwant %s", c.child, c.parent, err, c.want)
		}
	}
}

func TestManifestsBuiltInCodeAreChecked(t *testing.T) {
	for want, m := range map[string]manifest.Manifest{
		"grant holds":        {Grant: grant.Grant{Exec: 2}},
		"not valid UTF-8":    {Goal: manifest.Goal{Description: "\xff"}},
		"bytes as JSON":      {Goal: manifest.Goal{Description: strings.Repeat("<", manifest.MaxDescriptionSize)}},
		"no floor":           {Floor: 4},
		"no rung":            {Rung: "Namespace"},
		"egress[0] is empty": {Grant: grant.Grant{Network: grant.NetworkFull}, Egress: []egress.Entry{{}}},
		"not a clean path":   {Mounts: []manifest.Mount{"/a/../etc"}},
		"resources.memory":   {Resources: manifest.Resources{Memory: math.MaxUint64}},
		"max_force_n is NaN": {Actuation: &manifest.Actuation{Arm: manifest.Arm{MaxForceN: math.NaN()}}},
		"runs from 1 to 0":   {Actuation: &manifest.Actuation{Arm: manifest.Arm{WorkspaceM: [3]manifest.Range{{Min: 1}}}}},
	} {
		for _, err := range []error{m.Validate(), manifest.Narrow(manifest.Unrestricted(), m), manifest.Narrow(m, manifest.Manifest{})} {
			if !problem.Is(err, manifest.ReasonInvalid) || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
	}
}

func TestInherit(t *testing.T) {
	const unlimited = "18446744073709551615"
	for _, c := range []struct{ child, ceiling, want string }{
		{"{grant: {exec: Full}}", "{grant: {}, budget: {wall_clock_secs: 9999}, recovery: {max_reprovisions: 50}, mounts: [/a]}",
			`{grant: {exec: Full}, isolation_floor: MicroVm, recovery: {checkpoint_every_secs: 300, max_reprovisions: 3},
			  budget: {wall_clock_secs: 3600, max_commands: ` + unlimited + `, max_money_cents: ` + unlimited + `, max_api_calls: ` + unlimited + `}}`},
		{"{grant: {}, budget: {max_commands: 0}, resources: {cpus: 0.5}, recovery: {checkpoint_every_secs: 0}}", tight,
			`{grant: {}, isolation_floor: Gvisor, recovery: {checkpoint_every_secs: 0, max_reprovisions: 1},
			  budget: {wall_clock_secs: 1, max_commands: 0, max_money_cents: 1, max_api_calls: 1},
			  resources: {memory: 1G, cpus: 0.5, pids: 10, disk: 1G}, labels: {pool: a}}`},
	} {
		if got := manifest.Inherit(parse(t, c.child), parse(t, c.ceiling)); got.ID() != parse(t, c.want).ID() {
			t.Errorf("%s became %+v", c.child, got)
		}
	}
}

func TestDurationsSaturate(t *testing.T) {
	const century = 100 * 365 * 24 * time.Hour
	for secs, want := range map[uint64]time.Duration{0: 0, 90: 90 * time.Second, 1 << 34: century, manifest.Unlimited: century} {
		wall := manifest.Budget{WallClockSecs: &secs}.WallClock()
		every := manifest.Recovery{CheckpointEverySecs: &secs}.CheckpointEvery()
		if wall != want || every != want {
			t.Errorf("%d s gave %v and %v, want %v", secs, wall, every, want)
		}
	}
}
