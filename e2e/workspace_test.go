package e2e

import (
	"path/filepath"
	"testing"
)

// stealthyEdits ends with "3" in each file, and keeps their sizes and mtimes.
const stealthyEdits = `
import mmap, os, subprocess
def mapped(name):
    with open(name, "r+b") as f:
        return mmap.mmap(f.fileno(), 0)
def forge(text):
    was = os.stat("forged")
    with open("forged", "r+") as f:
        f.write(text)
    os.utime("forged", ns=(was.st_atime_ns, was.st_mtime_ns))
held = mapped("held")
held[:1] = b"2"
forge("2")
for _ in range(2):
    subprocess.run(["bailey-guest", "checkpoint"], check=True)
held[:1] = b"3"
forge("3")
late = mapped("late")
late[:1] = bytes([late[0] + 2])
`

func TestACheckpointMissesNoStealthyEdit(t *testing.T) {
	needProgram(t, "python3")
	needProgram(t, "runsc")
	bothUsers(t, func(_ *testing.T, w *world) {
		for _, flag := range []string{"--rung=namespace", "--disk=64M", "--rung=gvisor"} {
			w.sh("for f in held forged late still; do printf 1 > $f; done")
			w.bailey("run", flag, "--workspace", ".", "--", "python3", "-Sc", stealthyEdits).exits(0).says("3 files changed")
			w.bailey("apply", "last").exits(0)
			w.sh("cat held forged late still").prints("3331")
		}
	})
}

func TestAnUploadSendsAgainWhatTheServerLost(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("file", "kept")
	w.box("true").exits(0)
	blocks, err := filepath.Glob(w.home + "/*/jetstream/*/streams/OBJ_*/msgs")
	if must(t, err); len(blocks) != 1 || diskUse(t, blocks[0]) != 0 {
		t.Errorf("a run with no files wrote to the store in %q", blocks)
	}
	w.box("cat file", "--workspace", ".").prints("kept")
	w.sh("cp -a ../.cache/bailey/uploads ../notes")
	w.bailey("gc", "--older-than", "0s").exits(0)
	w.bailey("cp", "last:file", "-").says("no longer stored")
	w.sh("rmdir ../.cache/bailey/uploads; mv ../notes ../.cache/bailey/uploads")
	w.box("cat file", "--workspace", ".").prints("kept")
}
