package capsule

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/bailey-runtime/bailey/internal/capsule/capsuletest"
	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/internal/tree/treetest"
	contract "github.com/bailey-runtime/bailey/schemas/capsule"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

type members = []capsuletest.Member

var file, other, archive = capsuletest.File, capsuletest.Other, capsuletest.Archive

func link(name, target string) capsuletest.Member { return other(tar.TypeSymlink, name, target) }

const consumer = `
grant: {filesystem: ReadWrite, network: Allowlist, exec: Sandboxed}
isolation_floor: Gvisor
budget: {wall_clock_secs: 60}
egress: [api.acme-pdf.com, "*.finance.internal"]
hosts: ["api.acme-pdf.com:192.0.2.1", "x.finance.internal:192.0.2.2"]
secrets: [TOKEN]
http: [{host: api.acme-pdf.com, methods: [GET]}, {host: x.finance.internal, methods: [GET]}]
tools:
  pure: {command: [cat]}
  writer: {command: [cat], grant: {filesystem: ReadWrite, network: None, exec: None}}`

const (
	readOnly = "grant: {filesystem: ReadOnly, network: None, exec: None}"
	online   = "grant: {filesystem: ReadOnly, network: Allowlist, exec: None}\negress: "
)

func giver(t *testing.T) manifest.Manifest {
	return manifest.Inherit(capsuletest.Manifest(t, consumer), manifest.Unrestricted())
}

func TestConfineKeepsOnlyWhatFits(t *testing.T) {
	for needs, want := range map[string]string{
		online + "[api.acme-pdf.com]": "fs=read-only net=allowlist exec=none [api.acme-pdf.com] [api.acme-pdf.com:192.0.2.1] [TOKEN] 1 [pure] Gvisor 1m0s",
		readOnly:                      "fs=read-only net=none exec=none [] [] [] 0 [pure] Gvisor 1m0s",
		"grant: {filesystem: ReadWrite, network: None, exec: None}": "fs=read-write net=none exec=none [] [] [] 0 [pure writer] Gvisor 1m0s",
	} {
		given := giver(t)
		m, err := Confine(capsuletest.Sign(t, treetest.New(), nil, needs), given)
		got := strings.TrimSpace(fmt.Sprintln(m.Grant, m.Egress, m.Hosts, m.Secrets, len(m.HTTP), m.ToolNames(), m.Floor, m.Budget.WallClock()))
		if err != nil || got != want || given.ID() != giver(t).ID() {
			t.Errorf("%s:\n got %s, %v\nwant %s, and the giver unchanged", needs, got, err, want)
		}
	}
}

func TestACapsuleThatNeedsMoreIsRefused(t *testing.T) {
	for needs, field := range map[string]string{
		"grant: {filesystem: Full, network: None, exec: None}": "grant.filesystem",
		"grant: {filesystem: None, network: Full, exec: None}": "grant.network",
		"grant: {filesystem: None, network: None, exec: Full}": "grant.exec",
		online + "[api.acme-pdf.com, other.example]":           "other.example",
		online + "['api.acme-pdf.com:22']":                     ":22",
		online + "[finance.internal]":                          "egress",
	} {
		if _, err := Confine(capsuletest.Sign(t, treetest.New(), nil, needs), giver(t)); !problem.Is(err, manifest.ReasonWidens) || !strings.Contains(err.Error(), field) {
			t.Errorf("%s: got %v, want %s named", needs, err, field)
		}
	}
}

func TestTheGatesComeInOrder(t *testing.T) {
	store, given := treetest.New(), giver(t)
	greedy := capsuletest.Sign(t, store, archive(t, file("../x", "")), "grant: {filesystem: Full, network: None, exec: None}")
	c := greedy
	c.Contract, c.Archive.Size = strings.Replace(c.Contract, "1.0.0", "1.0.1", 1), MaxArchiveSize+1
	given.Signers = []manifest.Signer{manifest.EverySigner}
	for _, step := range []struct {
		reason problem.Reason
		mend   func()
	}{
		{contract.ReasonBadSignature, func() { c.Contract = greedy.Contract }},
		{ReasonUntrusted, func() { given = giver(t) }},
		{ReasonTooLarge, func() { c.Archive = event.Content{} }},
		{ReasonSwapped, func() { c = greedy }},
		{manifest.ReasonWidens, func() { c = capsuletest.Sign(t, store, archive(t, file("../x", "")), readOnly) }},
		{ReasonEscapes, func() {}},
	} {
		if _, _, err := Install(t.Context(), store, store, c, given); !problem.Is(err, step.reason) {
			t.Fatalf("got %v, want %s", err, step.reason)
		}
		step.mend()
	}
}

func TestUnpackRefuses(t *testing.T) {
	sized := func(size int64) capsuletest.Member {
		m := file("big", "")
		m.Size = size
		return m
	}
	copies, many := members{file("a", strings.Repeat("0", 1<<20))}, members{}
	for i := range MaxExpandedSize >> 20 {
		copies = append(copies, other(tar.TypeLink, fmt.Sprint(i), "a"))
	}
	for i := range MaxEntries/MaxDepth + 1 {
		many = append(many, file(fmt.Sprint(i, strings.Repeat("/d", MaxDepth-1)), ""))
	}
	sound := archive(t, file("a", "text"))
	flipped := bytes.Clone(sound)
	flipped[len(flipped)-6]++
	for reason, cases := range map[problem.Reason]map[string][]byte{
		ReasonEscapes: {
			"up":                 archive(t, file("../a", "")),
			"down and up":        archive(t, file("d/../../a", "")),
			"absolute":           archive(t, file("/a", "")),
			"an absolute link":   archive(t, link("l", "/etc")),
			"a link up":          archive(t, link("d/l", "../..")),
			"up after a link":    archive(t, link("d/top", ".."), link("l", "d/top/..")),
			"through a link":     archive(t, link("l", "."), file("l/a", "")),
			"a hard link out":    archive(t, other(tar.TypeLink, "h", "../a")),
			"a hard link's link": archive(t, link("d/l", ".."), other(tar.TypeLink, "h", "d/l")),
		},
		ReasonTooLarge: {
			"one file":    archive(t, sized(MaxExpandedSize+1)),
			"hard links":  archive(t, copies...),
			"entries":     archive(t, many...),
			"depth":       archive(t, file(strings.Repeat("d/", MaxDepth)+"a", "")),
			"a long name": archive(t, file(strings.Repeat("n", 256), "")),
		},
		ReasonBadArchive: {
			"a device":           archive(t, other(tar.TypeChar, "null", "")),
			"a FIFO":             archive(t, other(tar.TypeFifo, "pipe", "")),
			"twice":              archive(t, file("a", "1"), file("./a", "2")),
			"a link over a dir":  archive(t, file("d/a", ""), link("d", ".")),
			"a dir over a file":  archive(t, file("d", ""), file("d/a", "")),
			"the top as a file":  archive(t, file(".", "")),
			"a link to nothing":  archive(t, link("l", "")),
			"a file cut short":   archive(t, sized(10)),
			"a stream cut short": sound[:len(sound)-4],
			"a wrong checksum":   flipped,
			"no files":           archive(t),
			"no tar":             []byte("PK\x03\x04"),
		},
	} {
		for name, data := range cases {
			if _, err := unpack(t.Context(), bytes.NewReader(data), discard{}); !problem.Is(err, reason) || problem.From(err).Hint == "" {
				t.Errorf("%s: got %v, want %s", name, err, reason)
			}
		}
	}
	endless := io.MultiReader(bytes.NewReader(make([]byte, 1024)), unfilled{})
	if _, err := unpack(t.Context(), endless, discard{}); !problem.Is(err, ReasonTooLarge) {
		t.Errorf("a stream with no end: got %v", err)
	}
	outage := errors.New("the bus is away")
	if _, err := unpack(t.Context(), io.MultiReader(bytes.NewReader(sound[:30]), iotest.ErrReader(outage)), discard{}); !errors.Is(err, outage) {
		t.Errorf("the store's failure is blamed on the archive: %v", err)
	}
}

type unfilled struct{}

func (unfilled) Read(p []byte) (int, error) { return len(p), nil }

func TestPackingIsReproducibleAndUnpacksToTheSameFiles(t *testing.T) {
	files := treetest.Files{"a.txt": "one", "a/b": "two", "bin/l": "-> ../a/b", "empty/": "", "é \n": ""}
	first, second := treetest.Dir(t, files), treetest.Dir(t, files)
	treetest.Write(t, second, treetest.Files{".git/config": "x", "skipped": "x"})
	if err := errors.Join(os.Chtimes(second+"/a.txt", time.Time{}, time.Unix(5, 0)), os.Chmod(second+"/a.txt", 0o400)); err != nil {
		t.Fatal(err)
	}
	keep := func(name string, _ fs.FileInfo) (bool, error) { return name != "skipped", nil }
	one, err := Pack(t.Context(), first, keep)
	if two, _ := Pack(t.Context(), second, keep); err != nil || !bytes.Equal(one, two) {
		t.Fatalf("the archives differ: %v", err)
	}
	store, restored := treetest.New(), t.TempDir()
	// GNU tar pads what it writes to a pipe.
	id, err := unpack(t.Context(), bytes.NewReader(append(one, make([]byte, 512)...)), store)
	if err = errors.Join(err, tree.Restore(t.Context(), store, id, restored, tree.RestoreOptions{})); err != nil {
		t.Fatal(err)
	}
	treetest.Expect(t, restored, treetest.Read(t, first))
	treetest.Write(t, first, treetest.Files{"out": "-> /etc"})
	if _, err := Pack(t.Context(), first, keep); !problem.Is(err, ReasonEscapes) {
		t.Errorf("got %v", err)
	}
}

func TestProgram(t *testing.T) {
	store := treetest.New()
	files, err := unpack(t.Context(), bytes.NewReader(archive(t,
		other(tar.TypeDir, "./", ""), file("./bin/tool", "#!/bin/sh"), file("data", ""), link("run", "bin/tool"), link("loop", "loop"),
		other(tar.TypeLink, "same", "./bin/tool"), link("lib", "vendor/lib"),
		file("lex.toml", `[dependencies]`+"\n"+`dep = { path = "lib" }`), file("vendor/lib/src/m.lex", ""), file("app/near.lex", ""), file("app/unused.lex", ""),
		file("app/main.lex", "import \"./near\" as a\nimport \"dep/m\" as b"),
		file("app/up.lex", `import "../../app/near" as a`), file("app/root.lex", `import "/app/near" as a`),
	)), store)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		words, want string
	}{
		{"./bin/tool -x", "[bin/tool -x]"},
		{"run", "[run]"},
		{"same", "[same]"},
		{"app/main.lex f 1 -- w", "[app/main.lex f 1 -- w] [app/main.lex app/near.lex vendor/lib/src/m.lex]"},
		{"app/main.lex f {", "not JSON"},
		{"app/up.lex", "leads out of the capsule"},
		{"app/root.lex", "leads out of the capsule"},
		{"", `no file "src/main.lex"`},
		{"data", "not executable"},
		{"bin", "a directory"},
		{"loop", "too many links"},
	} {
		program, err := Program(t.Context(), store, files, event.CapsuleCall(strings.Fields(c.words)))
		got := fmt.Sprint(program.Command())
		if err != nil {
			got = err.Error()
		} else if program.Lex != nil {
			bundle, _ := program.Lex.Bundle()
			got += fmt.Sprint(" ", slices.Sorted(maps.Keys(bundle.Files)))
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%q: got %s, want %s", c.words, got, c.want)
		}
	}
	if program, err := Program(t.Context(), store, files, event.Capsule{InstallOnly: true}); err != nil || program.Command() != nil {
		t.Errorf("an install needs no entry point: got %v, %v", program, err)
	}
}
