package firecracker

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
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
		"kvm":         {func(t *testing.T, h host) { must(t, os.Remove(h.path("kvm"))) }, box.ReasonKVMUnusable, "needs KVM"},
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

// program writes the least of an ELF file that has a loader, unless that is "", and some text.
func program(t *testing.T, loader, text string) string {
	header := elf.Header64{Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Version: 1, Phoff: 64, Phentsize: 56, Phnum: 1}
	segment := elf.Prog64{Type: uint32(elf.PT_INTERP), Off: 64 + 56, Filesz: uint64(len(loader) + 1)}
	if loader == "" {
		segment.Type = uint32(elf.PT_LOAD)
	}
	var file bytes.Buffer
	must(t, errors.Join(binary.Write(&file, binary.LittleEndian, header), binary.Write(&file, binary.LittleEndian, segment)))
	path := filepath.Join(t.TempDir(), "program")
	must(t, os.WriteFile(path, append(file.Bytes(), loader+"\x00"+text...), 0o600))
	return path
}

func TestOnlyAPlainMuslBuildIsTrusted(t *testing.T) {
	const musl = "No error information\x00"
	for _, c := range []struct {
		loader, text string
		want         bool
	}{
		{"", musl, true},
		{"/lib/ld-musl-x86_64.so.1", "", true},
		{"/lib64/ld-linux-x86-64.so.2", musl, false},
		{"", musl + "GLIBC_TUNABLES", false},
		{"", "", false},
	} {
		if got := linksMusl(program(t, c.loader, c.text)); got != c.want {
			t.Errorf("loader %q, text %q: got %v", c.loader, c.text, got)
		}
	}
}
