package checker

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/internal/ceiling"
	"github.com/bailey-runtime/bailey/internal/runtest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/manifest"
)

func TestDecide(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"team.yaml":   "grant: {filesystem: ReadWrite, network: None, exec: Sandboxed}\nbudget: {wall_clock_secs: 60}\n",
		"broken.json": "{",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for name, c := range map[string]struct {
		tenant  event.Tenant
		edit    func(*fold.Run)
		refusal string
	}{
		"within the ceiling":        {"team", func(*fold.Run) {}, ""},
		"a wider grant":             {"team", func(r *fold.Run) { r.Request.Manifest.Grant.Filesystem = grant.FilesystemFull }, "filesystem"},
		"a longer clock":            {"team", func(r *fold.Run) { r.Request.Manifest.Budget.WallClockSecs = new(uint64(61)) }, "wall_clock_secs"},
		"a mount on a shared bus":   {"local", func(r *fold.Run) { r.Request.Manifest.Mounts = []manifest.Mount{"/srv"} }, "mounts"},
		"simulated on a shared bus": {"local", func(r *fold.Run) { r.Request.Manifest.Rung = manifest.RungProcess }, "process"},
		"an unknown tenant":         {"nobody", func(*fold.Run) {}, "no ceiling"},
		"a broken ceiling":          {"broken", func(*fold.Run) {}, "cannot be read"},
		"no command":                {"team", func(r *fold.Run) { r.Request.Program.Argv = nil }, "no command"},
		"malformed":                 {"team", func(r *fold.Run) { r.Malformed = runtest.Why }, "because"},
	} {
		run := runtest.At(t, "r", manifest.Default(), fold.Requested)
		run.Key.Tenant = c.tenant
		c.edit(&run)
		run = runtest.Then(t, run, (&checker{ceilings: ceiling.InDir(dir, ceiling.Shared())}).decide(t.Context(), &run, nil))
		switch {
		case c.refusal == "" && (run.Phase != fold.Admitted || *run.Manifest().Budget.WallClockSecs != 60):
			t.Errorf("%s: got %v, %+v", name, run.Refusal, run.Manifest())
		case c.refusal != "" && (run.Refusal == nil || !strings.Contains(run.Refusal.Message, c.refusal) || run.Refusal.Hint == ""):
			t.Errorf("%s: got %+v, want %q and a fix", name, run.Refusal, c.refusal)
		}
	}
}
