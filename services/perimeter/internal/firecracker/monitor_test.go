package firecracker

import (
	"encoding/hex"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

func TestSurveyNamesWhatIsMissing(t *testing.T) {
	for name, c := range map[string]struct {
		spoil  func(*testing.T, host)
		reason problem.Reason
		says   string
	}{
		"firecracker": {func(t *testing.T, h host) { must(t, os.Remove(h.path("firecracker"))) }, box.ReasonToolMissing, "`firecracker` is not on PATH"},
		"jailer":      {func(t *testing.T, h host) { must(t, os.Remove(h.path("jailer"))) }, box.ReasonToolMissing, "`jailer` is not on PATH"},
		"versions":    {func(t *testing.T, h host) { h.script(t, "jailer", "echo Jailer v1.2.3") }, box.ReasonToolMissing, "jailer is 1.2.3"},
		"namesake":    {func(t *testing.T, h host) { h.script(t, "jailer", "echo Subsetter 16") }, box.ReasonToolMissing, "does not call itself Jailer"},
		"broken":      {func(t *testing.T, h host) { h.script(t, "jailer", "echo no libc >&2; exit 1") }, box.ReasonToolMissing, "no libc"},
		"wrapper":     {func(t *testing.T, h host) { h.script(t, "firecracker", "echo Firecracker v"+doubleVersion) }, box.ReasonToolMissing, "not an ELF"},
		"kvm":         {func(t *testing.T, h host) { must(t, os.Remove(h.path("kvm"))) }, box.ReasonKVMUnusable, "has no KVM"},
		"root": {func(t *testing.T, _ host) {
			must(t, syscall.Seteuid(65534))
			t.Cleanup(func() { must(t, syscall.Seteuid(0)) })
		}, box.ReasonNeedsRoot, "jailer"},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHost(t, works)
			m := &monitor{kvm: h.path("kvm")}
			must(t, os.WriteFile(m.kvm, nil, 0o600))
			if fingerprint, gap := m.Survey(); gap != nil || !strings.Contains(fingerprint, doubleVersion) {
				t.Fatalf("with nothing missing: %q, %v", fingerprint, gap)
			}
			c.spoil(t, h)
			if _, gap := m.Survey(); gap == nil || gap.Reason != c.reason || !strings.Contains(gap.Message, c.says) || gap.Hint == "" {
				t.Errorf("got %+v, want %s that says %q", gap, c.reason, c.says)
			}
		})
	}
}

func TestBootRefusesAJailerOfAnotherVersion(t *testing.T) {
	h := newHost(t, works)
	h.script(t, "jailer", "echo Jailer v1.2.3")
	if _, err := h.boot(t.Context(), nil); !problem.Is(err, box.ReasonToolMissing) {
		t.Errorf("got %v", err)
	}
	h.checkNothingLeft(t)
}

func TestDescribeWarnsOfAnEmptyFilter(t *testing.T) {
	newHost(t, works)
	detail, warnings := New().Describe(t.Context())
	if !strings.Contains(detail, doubleVersion) || len(warnings) != 1 || warnings[0].Reason != ReasonNoSeccomp {
		t.Errorf("got %q, %v", detail, warnings)
	}
}

func TestOnlyAFilterThatTrapsIsReal(t *testing.T) {
	const (
		opening = "2000000004000000 150000043e0000c0 2000000000000000 3500000100000040 15000001ffffffff "
		allow   = "060000000000ff7f "
		trap    = "0600000000000300 "
		kill    = "0600000000000000 "
		text    = "766d6d2f72756e2f "
	)
	for name, c := range map[string]struct {
		program string
		want    bool
	}{
		"real":                 {"7f" + opening + "1500000100000000" + allow + trap + kill + text, true},
		"real after an empty":  {opening + allow + kill + text + "00" + opening + trap, true},
		"empty":                {"7f" + opening + allow + kill + text, false},
		"trap outside filters": {trap + opening + allow + kill + text + trap, false},
		"cut short":            {"20000000040000001500", false},
		"no filter":            {text, false},
	} {
		program, err := hex.DecodeString(strings.ReplaceAll(c.program, " ", ""))
		must(t, err)
		if got := hasRealFilter(program); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
