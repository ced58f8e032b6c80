package manifest_test

import (
	"flag"
	"maps"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/money"
	"github.com/bailey-runtime/bailey/schemas/route"
)

// TestMain fixes the properties' seed. -rapid.seed and -rapid.checks override it.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "250", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func parse(t testing.TB, text string) manifest.Manifest {
	t.Helper()
	m, err := manifest.Parse([]byte(text))
	if err != nil {
		t.Fatalf("%.200s: %v", text, err)
	}
	return m
}

func pick[T any](t *rapid.T, values ...T) T { return rapid.SampledFrom(values).Draw(t, "pick") }

func some[T any](t *rapid.T, values ...T) []T {
	return append([]T(nil), rapid.SliceOfN(rapid.SampledFrom(values), 0, 3).Draw(t, "some")...)
}

func counter(t *rapid.T, values ...uint64) *uint64 { return pick(t, nil, new(pick(t, values...))) }

func drawText(t *rapid.T) string {
	return strings.ReplaceAll(rapid.StringN(0, 20, -1).Draw(t, "text"), "\x00", "") + pick(t, "", "<\u2028\\/\"😀\x7f\ufffd")
}

// redraws each give one part of a manifest a new value. The values are few, so
// that two manifests are often related.
var redraws = []func(*rapid.T, *manifest.Manifest){
	func(t *rapid.T, m *manifest.Manifest) {
		m.Goal = manifest.Goal{Description: drawText(t), DoneSignal: pick(t, nil, new(drawText(t)))}
	},
	func(t *rapid.T, m *manifest.Manifest) { m.Grant.Filesystem = pick[grant.Filesystem](t, 0, 1, 2, 3) },
	func(t *rapid.T, m *manifest.Manifest) { m.Grant.Network = pick[grant.Network](t, 2, 3, 0, 1) },
	func(t *rapid.T, m *manifest.Manifest) { m.Grant.Exec = pick[grant.Exec](t, 0, 1, 3) },
	func(t *rapid.T, m *manifest.Manifest) { m.Budget.WallClockSecs = counter(t, amounts...) },
	func(t *rapid.T, m *manifest.Manifest) { m.Budget.MaxCommands = counter(t, amounts...) },
	func(t *rapid.T, m *manifest.Manifest) { m.Budget.MaxMoneyCents = counter(t, amounts...) },
	func(t *rapid.T, m *manifest.Manifest) { m.Budget.MaxAPICalls = counter(t, amounts...) },
	func(t *rapid.T, m *manifest.Manifest) { m.Floor = pick[manifest.Floor](t, 0, 1, 2, 3) },
	func(t *rapid.T, m *manifest.Manifest) { m.Rung = pick(t, "", pick(t, manifest.Rungs()...)) },
	func(t *rapid.T, m *manifest.Manifest) { m.AllowNoBoundary = pick(t, false, true) },
	func(t *rapid.T, m *manifest.Manifest) { m.Resources.Memory = pick(t, sizes...) },
	func(t *rapid.T, m *manifest.Manifest) { m.Resources.Disk = pick(t, sizes...) },
	func(t *rapid.T, m *manifest.Manifest) { m.Resources.CPUs = pick(t, 0, 10, 1001, manifest.MaxCPUs) },
	func(t *rapid.T, m *manifest.Manifest) { m.Resources.Pids = pick[uint32](t, 0, 8, manifest.MaxPids) },
	func(t *rapid.T, m *manifest.Manifest) { m.Recovery.CheckpointEverySecs = counter(t, amounts...) },
	func(t *rapid.T, m *manifest.Manifest) { m.Recovery.MaxReprovisions = counter(t, 0, 2, 100) },
	func(t *rapid.T, m *manifest.Manifest) { m.Image = pick(t, "*", pick(t, images...), pick(t, images...)) },
	func(t *rapid.T, m *manifest.Manifest) {
		m.Mounts = some[manifest.Mount](t, "/a", "/a/b", "/ab", "/c", "/")
	},
	func(t *rapid.T, m *manifest.Manifest) {
		m.Egress = nil
		for _, host := range some(t, hosts...) {
			m.Egress = append(m.Egress, egress.MustParse(host+pick(t, "", ":443", ":80", ":22", ":*")))
		}
	},
	func(t *rapid.T, m *manifest.Manifest) {
		a := &manifest.Actuation{Skills: some[manifest.Skill](t, "grasp", "move", "*")}
		for i := range a.Arm.WorkspaceM {
			a.Arm.WorkspaceM[i] = manifest.Range{Min: pick(t, -1, -1e9), Max: pick(t, 1e-7, 1e9)}
		}
		a.Arm.MaxVelocityMPS, a.Arm.MaxForceN, a.Gripper.MaxGripForceN = pick(t, 0, 0.1), pick(t, 0, 0.1), pick(t, 0, 1e9)
		m.Actuation = pick(t, nil, a)
	},
	func(t *rapid.T, m *manifest.Manifest) { m.Secrets = some[manifest.SecretName](t, "A", "B", "*") },
	func(t *rapid.T, m *manifest.Manifest) { m.Commands = some[manifest.CommandName](t, "a", "b", "*") },
	func(t *rapid.T, m *manifest.Manifest) {
		m.Hosts = some(t, append(mappings[:3:3], manifest.EveryMapping())...)
	},
	func(t *rapid.T, m *manifest.Manifest) { m.Metered = some(t, ruleHosts...) },
	func(t *rapid.T, m *manifest.Manifest) { m.ExpectedDenials = pick(t, nil, []route.Scope{drawScope(t)}) },
	// Rules and prices change one at a time, since few wholly new lists would narrow.
	func(t *rapid.T, m *manifest.Manifest) { m.HTTP = withRule(t, withRule(t, m.HTTP)) },
	func(t *rapid.T, m *manifest.Manifest) { m.HTTP = withRule(t, lessOne(t, m.HTTP)) },
	func(t *rapid.T, m *manifest.Manifest) { m.HTTP = pick(t, m.HTTP, lessOne(t, m.HTTP)) },
	func(t *rapid.T, m *manifest.Manifest) { m.Prices = withPrice(t, withPrice(t, m.Prices)) },
	func(t *rapid.T, m *manifest.Manifest) { m.Prices = withPrice(t, lessOne(t, m.Prices)) },
	func(t *rapid.T, m *manifest.Manifest) { m.Prices = pick(t, m.Prices, lessOne(t, m.Prices)) },
	func(t *rapid.T, m *manifest.Manifest) { m.Signers = some(t, signerA, signerB, "*") },
	func(t *rapid.T, m *manifest.Manifest) { m.Labels = pick(t, hostLabels...) },
	withTool, withTool,
}

// withTool starts from m's own limits, since few wholly new tools would fit.
func withTool(t *rapid.T, m *manifest.Manifest) {
	tool := manifest.Tool{Command: []string{pick(t, programs...)}, Image: pick(t, images...), Rung: pick(t, "", pick(t, manifest.Rungs()...))}
	if pick(t, false, true) {
		tool.Grant, tool.Egress, tool.Budget, tool.Resources = m.Grant, m.Egress, m.Budget, m.Resources
	}
	pick(t,
		func() {},
		func() { tool.Capsule, tool.Archive, tool.Description = "c.json", "c.tgz", drawText(t) },
		func() { tool.Floor = pick[manifest.Floor](t, 1, 2, 3) },
		func() { tool.Grant.Filesystem = pick[grant.Filesystem](t, 1, 2, 3) },
		func() { tool.Budget.MaxAPICalls = counter(t, amounts...) },
		func() { tool.Resources.Memory = pick(t, sizes...) },
	)()
	tools := map[manifest.ToolName]manifest.Tool{}
	maps.Copy(tools, m.Tools)
	tools[pick[manifest.ToolName](t, "a", "b")] = tool
	m.Tools = pick(t, tools, tools, nil)
}

func lessOne[S ~[]T, T any](t *rapid.T, list S) S {
	if len(list) <= 1 {
		return nil
	}
	i := rapid.IntRange(0, len(list)-1).Draw(t, "dropped")
	return slices.Delete(slices.Clone(list), i, i+1)
}

func drawScope(t *rapid.T) route.Scope {
	return route.Scope{
		Host: pick(t, ruleHosts...), Methods: some[route.Method](t, "GET", "POST"), Path: pick[route.Pattern](t, "", "/a", "/a/*", "/a/**", "/b"),
	}
}

func drawSum(t *rapid.T) *money.Amount { return pick(t, nil, new(pick(t, 0, 1, money.Dollar))) }

func withRule(t *rapid.T, rules route.Rules) route.Rules {
	return append(slices.Clip(rules), route.Rule{Scope: drawScope(t), Class: pick[route.Class](t, 0, 1, 2), Price: drawSum(t)})
}

func withPrice(t *rapid.T, prices []manifest.Price) []manifest.Price {
	return append(slices.Clip(prices), manifest.Price{
		Model: pick(t, "m", "n"), Tier: pick(t, "", "flex"), Input: pick(t, 1, money.MaxWritten), CacheRead: drawSum(t), ContextTokens: pick[uint64](t, 0, 9),
	})
}

var (
	ruleHosts = []egress.Entry{egress.MustParse("a.test"), egress.MustParse("*.a.test"), egress.MustParse("x.a.test:443"), egress.MustParse("10.0.0.0/8:*")}
	mappings  = []manifest.HostMapping{
		{Name: "a.test", Addr: netip.MustParseAddr("10.0.0.1")}, {Name: "a.test", Addr: netip.MustParseAddr("::1")},
		{Name: "b.test", Addr: netip.MustParseAddr("10.0.0.1")}, {Name: "c.test", Addr: netip.MustParseAddr("10.0.0.2")},
	}
)

var (
	amounts          = []uint64{0, 60, 7200, manifest.Unlimited}
	images           = []manifest.Image{"", "a:1", "oci:/a", manifest.Image("a:1").Pinned(manifest.Default().ID())}
	hostLabels       = []manifest.Labels{nil, {"a": "1"}, {"a": "2"}, {"b": "true"}, {"a": "1", "b": "true"}, {"a": "2", "b": "true"}}
	programs         = []string{"cat", "wc"}
	signerA, signerB = manifest.Signer(strings.Repeat("a", 64)), manifest.Signer(strings.Repeat("1", 64))
	sizes            = []manifest.Bytes{0, manifest.MinMemory + 1, manifest.MaxBytes}
	hosts            = []string{"a.test", "*.a.test", "X.A.test.", "*.x.a.test", "xa.test", "10.0.0.0/8", "10.0.0.1", "8.0.0.0/6", "8.8.8.8", "[::1]", "[2600::/16]"}
)

// redraw skips a change that would make m invalid.
func redraw(t *rapid.T, m manifest.Manifest, changes ...func(*rapid.T, *manifest.Manifest)) manifest.Manifest {
	for _, change := range changes {
		changed := m
		if change(t, &changed); changed.Validate() == nil {
			m = changed
		}
	}
	return m
}

func drawManifest(t *rapid.T) manifest.Manifest { return redraw(t, manifest.Manifest{}, redraws...) }

// drawChild tries many small changes to parent, and keeps those that Narrow accepts.
func drawChild(t *rapid.T, parent manifest.Manifest) manifest.Manifest {
	child := parent
	for _, change := range redraws {
		if changed := redraw(t, child, change); manifest.Narrow(parent, changed) == nil {
			child = changed
		}
	}
	return child
}
