package workspace_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/internal/testneed"
	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/internal/tree/treetest"
	"github.com/bailey-runtime/bailey/internal/workspace"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

type files = treetest.Files

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantReason(t testing.TB, err error, reason problem.Reason) {
	t.Helper()
	if !problem.Is(err, reason) || problem.From(err).Hint == "" {
		t.Fatalf("got %v, want a problem with the reason %s and a hint", err, reason)
	}
}

func wantPaths(t testing.TB, notes []workspace.Note, want ...string) {
	t.Helper()
	var got []string
	for _, note := range notes {
		got = append(got, note.Path)
	}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Errorf("got %q, want the paths %q", notes, want)
	}
}

// sh runs a script in dir, away from the settings of whoever runs the tests.
func sh(t testing.TB, dir, script string) string {
	t.Helper()
	if strings.Contains(script, "git ") {
		testneed.Program(t, "git")
	}
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", "umask 022\n"+script)
	cmd.Dir = dir
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1", "GIT_CEILING_DIRECTORIES=" + filepath.Dir(dir),
		"GIT_AUTHOR_NAME=A", "GIT_AUTHOR_EMAIL=a@example.test", "GIT_COMMITTER_NAME=A", "GIT_COMMITTER_EMAIL=a@example.test",
		"GIT_CONFIG_COUNT=2", "GIT_CONFIG_KEY_0=core.fsync", "GIT_CONFIG_VALUE_0=none", "GIT_CONFIG_KEY_1=maintenance.auto", "GIT_CONFIG_VALUE_1=false",
	}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

// run is a user's directory, and the box that it was copied into.
type run struct {
	testing.TB
	store     *treetest.Store
	user, box string
	bases     []digest.Digest
}

func start(t testing.TB, dir string) *run {
	t.Helper()
	r := &run{TB: t, store: treetest.New(), user: dir, box: t.TempDir()}
	report, err := workspace.Upload(t.Context(), dir, r.store, workspace.UploadOptions{})
	check(t, err)
	check(t, tree.Restore(t.Context(), r.store, report.ID, r.box, tree.RestoreOptions{}))
	r.bases = []digest.Digest{report.ID}
	return r
}

func (r *run) result() digest.Digest {
	r.Helper()
	summary, err := tree.Scan(r.Context(), r.box, r.store, tree.ScanOptions{Unlock: true})
	check(r, err)
	return summary.ID
}

// resume starts a continued run from a checkpoint, in a fresh box.
func (r *run) resume() {
	id := r.result()
	r.bases, r.box = append(r.bases, id), r.TempDir()
	check(r, tree.Restore(r.Context(), r.store, id, r.box, tree.RestoreOptions{}))
}

func (r *run) options() workspace.ApplyOptions {
	return workspace.ApplyOptions{Bases: r.bases, Result: r.result(), Dir: r.user}
}

// fingerprint changes with any content, mode or time in the user's directory.
func (r *run) fingerprint() digest.Digest {
	summary, err := tree.Scan(r.Context(), r.user, treetest.New(), tree.ScanOptions{})
	check(r, err)
	return summary.ID
}

// apply also holds every apply to this: a dry run foretells it and changes
// nothing, and a second apply does nothing.
func (r *run) apply() workspace.ApplyReport {
	r.Helper()
	opts, before := r.options(), r.fingerprint()
	dry := opts
	dry.DryRun = true
	foretold, err := workspace.Apply(r.Context(), r.store, dry)
	check(r, err)
	if r.fingerprint() != before {
		r.Fatal("a dry run changed the directory")
	}
	report, err := workspace.Apply(r.Context(), r.store, opts)
	check(r, err)
	if !slices.Equal(report.Files, foretold.Files) || !slices.Equal(report.Refs, foretold.Refs) {
		r.Errorf("the dry run said %+v, the apply %+v", foretold, report)
	}
	applied := r.fingerprint()
	again, err := workspace.Apply(r.Context(), r.store, opts)
	if err != nil || len(again.Files)+len(again.Refs) > 0 || r.fingerprint() != applied {
		r.Errorf("a second apply did something: %+v, %v", again, err)
	}
	return report
}

func (r *run) wantConflict(paths ...string) {
	r.Helper()
	before := r.fingerprint()
	report, err := workspace.Apply(r.Context(), r.store, r.options())
	wantReason(r, err, workspace.ReasonConflict)
	wantPaths(r, report.Conflicts, paths...)
	if p := problem.From(err); p.Code != problem.PreconditionFailed || !strings.Contains(p.Message, paths[0]) {
		r.Errorf("got %+v", p)
	}
	if r.fingerprint() != before {
		r.Error("a refused apply changed the directory")
	}
}
