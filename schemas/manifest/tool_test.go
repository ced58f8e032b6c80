package manifest_test

import (
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

func admitted(t *testing.T, text string) manifest.Manifest {
	t.Helper()
	return manifest.Inherit(parse(t, text), manifest.Unrestricted())
}

func checkRefusal(t *testing.T, err error, reason problem.Reason, want string) {
	t.Helper()
	if !problem.Is(err, reason) || !strings.Contains(err.Error(), want) || problem.From(err).Hint == "" {
		t.Errorf("got %#v, want %s with %q", err, reason, want)
	}
}

func TestBadToolsAreNamed(t *testing.T) {
	const caller = "grant: {network: Allowlist}\negress: [a.test]\nrung: gvisor\nbudget: {max_api_calls: 5}\nresources: {pids: 9}\ntools:\n"
	for reason, cases := range map[problem.Reason]map[string]string{
		manifest.ReasonInvalid: {
			" t: {}":                "line 7, column 2: tools.t.command is missing",
			" t:":                   "tools.t must be a set of fields",
			" t: {command: cat}":    "tools.t.command must be a list",
			" t: {command: ['']}":   "tools.t.command starts with an empty word",
			" t: {archive: a}":      "tools.t.archive has no capsule",
			" t: {secrets: [A]}":    `unknown field "secrets" in tools.t`,
			" $(x): {}\n 'a b': {}": `"a b" is not a tool's name`,
			" t: {}\n t: {}":        "duplicate field tools.t, first given at line 7",
			" a-b: {command: [a]}\n A_b: {command: [a]}":                        "tools.a-b and tools.A_b would both have their handle in BAILEY_TOOL_A_B",
			" t: {command: [a], egress: [a.test]}":                              "tools.t.egress lists destinations, but network None",
			" t: {command: [a], egress: [a.test], grant: {network: Allowlist}}": "tools.t.budget.max_api_calls is 0 or omitted",
		},
		manifest.ReasonWidens: {
			" t: {command: [a], grant: {exec: Sandboxed}}":                                                  "line 7, column 2: tools.t.grant.exec asks for Sandboxed, but its caller allows at most None",
			" t: {command: [a], budget: {max_api_calls: 6}}":                                                "tools.t.budget.max_api_calls asks for 6",
			" t: {command: [a], budget: {wall_clock_secs: 3601}}":                                           "tools.t.budget.wall_clock_secs asks for 3601",
			" t: {command: [a], resources: {pids: 10}}":                                                     "tools.t.resources.pids asks for 10",
			" t: {command: [a], isolation_floor: Namespace}":                                                "tools.t.isolation_floor asks for Namespace, but its caller allows nothing below Gvisor",
			" t: {command: [a], rung: namespace}":                                                           "tools.t.rung asks for namespace",
			" t: {command: [a], egress: [b.test], grant: {network: Allowlist}, budget: {max_api_calls: 1}}": `tools.t.egress asks for "b.test"`,
		},
	} {
		for tools, want := range cases {
			_, err := manifest.Parse([]byte(caller + tools))
			checkRefusal(t, err, reason, want)
		}
	}
}

func TestACeilingHoldsATool(t *testing.T) {
	const tool = "tools: {t: {command: [a], image: b, rung: process, budget: {max_commands: 5}}}\n"
	m := parse(t, "grant: {}\nimage: a\n"+tool)
	for ceiling, want := range map[string]string{
		"image: a\n" + tool:                                  "",
		"image: '*'\nallow_no_boundary: true":                "",
		"image: a\nallow_no_boundary: true":                  "tools.t.image asks for b, but the parent allows only a",
		"image: '*'":                                         "tools.t.rung asks for process",
		"allow_no_boundary: true\nbudget: {max_commands: 4}": "tools.t.budget.max_commands asks for 5",
	} {
		if err := manifest.Narrow(parse(t, "grant: {}\n"+ceiling), m); err != nil || want != "" {
			checkRefusal(t, err, manifest.ReasonWidens, want)
		}
	}
	checkRefusal(t, parse(t, "grant: {}\nsigners: ['*']").CheckRunnable(), manifest.ReasonInvalid, "signers")
}

const wellOff = `
grant: {filesystem: ReadWrite, network: Allowlist, exec: Sandboxed}
egress: [a.test, b.test]
hosts: ["a.test:10.0.0.1", "b.test:10.0.0.2"]
http: [GET a.test/x, GET b.test/y]
metered: [a.test]
prices: [{model: m, input: 2, output: 2}]
expected_denials: [c.test]
secrets: [KEY]
commands: [send]
mounts: [/data]
rung: qemu-emulated
budget: {wall_clock_secs: 60, max_api_calls: 9}
recovery: {checkpoint_every_secs: 30}
signers: [aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa]
tools:
  fetch: {command: [get], grant: {network: Allowlist}, egress: [a.test], budget: {max_api_calls: 2}}
  walled: {capsule: c, archive: a, image: b, isolation_floor: Gvisor}
`

// fromWellOff is what its tools and children get if they ask for a.test and two calls.
const fromWellOff = `
grant: {network: Allowlist}
egress: [a.test]
hosts: ["a.test:10.0.0.1"]
http: [GET a.test/x]
metered: [a.test]
prices: [{model: m, input: 2, output: 2}]
rung: qemu-emulated
isolation_floor: Namespace
budget: {wall_clock_secs: 60, max_api_calls: 2, max_commands: 0, max_money_cents: 0}
signers: [aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa]
`

func TestForTool(t *testing.T) {
	m := admitted(t, wellOff)
	if got, err := m.ForTool("fetch"); err != nil || got.ID() != parse(t, fromWellOff+"recovery: {checkpoint_every_secs: 0, max_reprovisions: 0}").ID() {
		t.Errorf("got %+v, %v", got, err)
	}
	if got, err := m.ForTool("walled"); err != nil || got.Rung != "" || got.Floor != manifest.FloorGvisor || got.Image != "b" || got.Hosts != nil {
		t.Errorf("got %+v, %v", got, err)
	}
	_, err := m.ForTool("other")
	checkRefusal(t, err, manifest.ReasonNoSuchTool, `"other"`)
}

func TestDelegateFillsAChild(t *testing.T) {
	got, err := manifest.Delegate(admitted(t, wellOff), parse(t, "{grant: {network: Allowlist}, egress: [a.test], budget: {max_api_calls: 2}}"), "walled")
	want := parse(t, fromWellOff+`
recovery: {checkpoint_every_secs: 30, max_reprovisions: 3}
expected_denials: [c.test]
tools: {walled: {capsule: c, archive: a, image: b, isolation_floor: Gvisor}}`)
	if err != nil || got.ID() != want.ID() {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestDelegateLeavesABoxNoWayOut(t *testing.T) {
	const none, net = "grant: {}\n", "grant: {network: Allowlist}\negress: [a.test]\n"
	for _, c := range []struct {
		parent, proposed, want string
		tools                  []manifest.ToolName
	}{
		{parent: wellOff, proposed: "grant: {exec: Full}", want: "grant.exec"},
		{parent: wellOff, proposed: none + "budget: {wall_clock_secs: 61}", want: "budget.wall_clock_secs"},
		{parent: wellOff, proposed: none + "image: /", want: `image asks for "/"`},
		{parent: none + "image: a", proposed: none + "image: " + string(manifest.Image("a").Pinned(manifest.Default().ID())), want: "image asks"},
		{parent: wellOff, proposed: none + "mounts: [/data/link]", want: "mounts asks"},
		{parent: wellOff, proposed: none + "rung: process", want: "rung asks for process"},
		{parent: wellOff, proposed: none + "allow_no_boundary: true", want: "allow_no_boundary asks"},
		{parent: none + "rung: gvisor", proposed: none + "isolation_floor: Namespace", want: "isolation_floor asks"},
		{parent: wellOff, proposed: net + "hosts: ['a.test:127.0.0.1']", want: "hosts asks"},
		{parent: wellOff, proposed: net + "http: [POST a.test/x]", want: "http asks"},
		{parent: wellOff, proposed: net + "http: [GET a.test/x=0]", want: "http asks"},
		{parent: wellOff, proposed: none + "prices: [{model: m, input: 0, output: 0}]", want: "prices asks"},
		{parent: wellOff, proposed: none + "expected_denials: [d.test]", want: "expected_denials asks"},
		{parent: wellOff, proposed: none + "recovery: {checkpoint_every_secs: 29}", want: "recovery.checkpoint_every_secs asks"},
		{parent: wellOff, proposed: none + "signers: [" + string(signerB) + "]", want: "signers asks"},
		{parent: wellOff, proposed: none + "tools: {walled: {command: [sh]}}", want: "tools.walled asks", tools: []manifest.ToolName{"walled"}},
		{parent: wellOff, proposed: none + "tools: {walled: {capsule: c, archive: a, image: b, isolation_floor: Gvisor}}", want: "tools.walled asks"},
		{parent: wellOff, proposed: net, want: "tools.fetch.budget.max_api_calls asks", tools: []manifest.ToolName{"fetch"}},
	} {
		_, err := manifest.Delegate(admitted(t, c.parent), parse(t, c.proposed), c.tools...)
		checkRefusal(t, err, manifest.ReasonWidens, c.want)
	}
	_, err := manifest.Delegate(admitted(t, wellOff), manifest.Manifest{}, "other")
	checkRefusal(t, err, manifest.ReasonNoSuchTool, `"other"`)
}
