package ceiling_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/internal/ceiling"
	"github.com/bailey-runtime/bailey/schemas/manifest"
)

func parse(t *testing.T, fields string) manifest.Manifest {
	t.Helper()
	m, err := manifest.Parse([]byte("grant: {filesystem: ReadWrite, network: Allowlist, exec: Sandboxed}\n" + strings.ReplaceAll(fields, ", ", "\n")))
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestEachPrivilegeIsDeniedUntilGrantedAndTheRefusalSaysHow(t *testing.T) {
	if _, refused := ceiling.Admit(parse(t, "image: alpine, egress: [example.com]"), ceiling.Fleet()); refused != nil {
		t.Fatal(refused)
	}
	for privilege, fields := range map[ceiling.Privilege]string{
		"host-root":       "egress: []",
		"secrets":         "image: alpine, secrets: [KEY], egress: [example.com]",
		"mount=/opt":      "image: alpine, mounts: [/opt]",
		"host-mappings":   `image: alpine, hosts: ["example.com:10.0.0.1"], egress: [example.com]`,
		"private-network": "image: alpine, egress: [10.0.0.1]",
		"commands":        "image: alpine, commands: [deploy]",
		"no-boundary":     "image: alpine, rung: qemu-emulated",
	} {
		m := parse(t, fields)
		if _, refused := ceiling.Admit(m, ceiling.Fleet()); refused == nil || !strings.HasSuffix(refused.Hint, "NAME --grant "+string(privilege)) {
			t.Errorf("without %s: %#v", privilege, refused)
		}
		raised, err := privilege.Grant(ceiling.Fleet())
		if _, refused := ceiling.Admit(m, raised); err != nil || refused != nil || !slices.Equal(ceiling.Granted(raised), []ceiling.Privilege{privilege}) {
			t.Errorf("with %s: %v, %v, and %v are granted", privilege, err, refused, ceiling.Granted(raised))
		}
		if lowered, err := privilege.Withhold(raised); err != nil || lowered.ID() != ceiling.Fleet().ID() {
			t.Errorf("withholding %s left %+v: %v", privilege, lowered, err)
		}
	}
}

func TestWithholdingNeitherWidensNorPretends(t *testing.T) {
	limit := parse(t, "image: alpine, egress: [example.com], mounts: [/opt]")
	for _, privilege := range []ceiling.Privilege{"host-root", "private-network"} {
		if after, err := privilege.Withhold(limit); err != nil || after.ID() != limit.ID() {
			t.Errorf("withholding %s gave %+v: %v", privilege, after, err)
		}
	}
	for _, privilege := range []ceiling.Privilege{"mount=/opt/keys", "mount=opt", "mounts"} {
		if _, err := privilege.Withhold(limit); err == nil {
			t.Errorf("withholding %s seemed to work", privilege)
		}
	}
}
