package gvisor

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bailey-runtime/bailey/internal/proctree"
	"github.com/bailey-runtime/bailey/internal/testneed"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/namespace"
)

var spec = box.Spec{Grant: grant.Grant{Filesystem: grant.FilesystemReadWrite, Exec: grant.ExecSandboxed}, Argv: []string{"true"}}

// build returns a new directory that holds a program.
func build(t *testing.T, args ...string) string {
	t.Helper()
	dir := t.TempDir()
	cmd := exec.Command("go", append([]string{"build", "-buildvcs=false", "-o", dir}, args...)...)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return dir
}

// newConfig requires a host on which the walls around runsc can be built.
func newConfig(t *testing.T) box.Config {
	t.Helper()
	guest := build(t, "github.com/bailey-runtime/bailey/cmd/bailey-guest") + "/bailey-guest"
	config := box.Config{Dir: filepath.Join(t.TempDir(), "boxes"), Guest: guest}
	if gap := namespace.New(config).Probe(t.Context()).Gap; gap != nil {
		testneed.Missing(t, gap.Message)
	}
	return config
}

// refuses requires that Probe and Start both fail for the reason, and leave nothing.
func refuses(t *testing.T, config box.Config, reason problem.Reason, named string) {
	t.Helper()
	r := New(config)
	offer := r.Probe(t.Context())
	_, err := r.Start(t.Context(), spec, box.Ports{})
	if offer.Rung != manifest.RungGvisor || offer.Gap == nil || err == nil {
		t.Fatalf("offered %+v, and started with %v", offer, err)
	}
	for _, p := range []*problem.Problem{offer.Gap, problem.From(err)} {
		if p.Reason != reason || !strings.Contains(p.Message, named) || strings.ContainsAny(p.Message, "\n\x1b") || p.Hint == "" {
			t.Errorf("got %s %q, want %s naming %q, with a fix", p.Reason, p.Message, reason, named)
		}
	}
	if left, _ := os.ReadDir(config.Dir); len(left) > 0 || proctree.Alive(os.Getpid()) {
		t.Errorf("a process is left, or the files %v", left)
	}
}

func TestARunscThatFailsAtStart(t *testing.T) {
	config := newConfig(t)
	for _, c := range []struct {
		fault    string
		patience time.Duration
		reason   problem.Reason
		named    string
	}{
		{"crash", 0, box.ReasonBootFailed, "not supported"},
		{"hang", time.Second, box.ReasonBootTimeout, "within 1s"},
		{"garbage", 0, box.ReasonProtocol, "the box was ended"},
	} {
		t.Run(c.fault, func(t *testing.T) {
			t.Setenv("PATH", build(t, "-ldflags=-X main.fault="+c.fault, "./testdata/runsc"))
			config.BootTimeout = c.patience
			refuses(t, config, c.reason, c.named)
		})
	}
}

func TestARunscThatIsMissingOrAScript(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	config := box.Config{Dir: t.TempDir()}
	refuses(t, config, box.ReasonToolMissing, "not on PATH")
	if err := os.WriteFile(dir+"/runsc", []byte("#!/bin/sh\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	refuses(t, config, box.ReasonToolMissing, "statically linked")
	if _, gap := New(config).(box.Costly).Survey(); gap == nil || !problem.Is(New(config).Check(spec), box.ReasonToolMissing) {
		t.Error("Survey or Check finds nothing missing")
	}
}

func TestTheOfferNamesRunscAndTheSurveyFollowsIt(t *testing.T) {
	testneed.Program(t, "runsc")
	r := New(newConfig(t)).(box.Costly)
	survey := func() string {
		text, gap := r.Survey()
		if gap != nil {
			t.Fatal(gap)
		}
		return text
	}
	before := survey()
	if offer := r.Probe(t.Context()); offer.Gap != nil || !strings.HasPrefix(offer.Detail, "runsc version ") {
		t.Errorf("offered %+v", offer)
	}
	if after := survey(); after != before {
		t.Errorf("the survey went from %q to %q", before, after)
	}
	t.Setenv("PATH", build(t, "./testdata/runsc"))
	if survey() == before {
		t.Error("another runsc gives the same survey")
	}
}
