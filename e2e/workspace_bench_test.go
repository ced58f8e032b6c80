package e2e

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"syscall"
	"testing"
)

// benchFiles is the number of files in the large workspace.
func benchFiles(b *testing.B) int {
	files, err := strconv.Atoi(cmp.Or(os.Getenv("BAILEY_BENCH_FILES"), "50000"))
	must(b, err)
	return files
}

// fillWorkspace writes distinct files of 10 kB on average, 50 to a directory. Half of each does not compress.
func fillWorkspace(b *testing.B, dir string, files int) {
	noise, sizes := rand.NewChaCha8([32]byte{}), rand.New(rand.NewPCG(1, 2))
	for i := range files {
		parent := fmt.Sprintf("%s/d%d/e%d", dir, i/1000, i/50%20)
		must(b, os.MkdirAll(parent, 0o755))
		data := make([]byte, 500+sizes.IntN(9001))
		_, _ = noise.Read(data)
		for size, line := 2*len(data), 0; len(data) < size; line++ {
			data = fmt.Appendf(data, "\tif err := step%d(ctx, %q); err != nil {\n\t\treturn err\n\t}\n", line, hex.EncodeToString(data[line:line+2]))
		}
		must(b, os.WriteFile(fmt.Sprintf("%s/f%d.go", parent, i), data, 0o644))
	}
}

// settled runs a command on a disk that owes nothing to the one before.
func (s samples) settled(name string, run func() result) {
	syscall.Sync()
	s.time(name, run)
}

// awaitNoBox waits for the files of the last box to be removed, which happens after its command has returned.
func (w *world) awaitNoBox() {
	eventually(w.t, "the box's files are gone", func() bool {
		return w.sh("sleep 0.1; find "+w.home+" -path '*/workspace/d*' -print -quit 2>&1 || true").stdout == ""
	})
}

// BenchmarkWorkspaceStart times whole runs: the upload, the restore, the program and the last checkpoint.
func BenchmarkWorkspaceStart(b *testing.B) {
	const cp, first, next = "cp -a", "a large workspace, first run", "a large workspace, next run"
	w, took := newWorld(b), samples{}
	fillWorkspace(b, w.work, benchFiles(b))
	run := func() result { return w.bailey("run", "--workspace", ".", "--", "true") }
	for b.Loop() {
		for round := range 3 {
			// Nothing is removed between rounds: for a while after that, ext4 is slow to find a free inode.
			fresh := newWorld(b)
			fresh.work = w.work
			took.settled(cp, func() result { return w.exec(nil, "cp", "-a", ".", fmt.Sprint("../copy", round)) })
			w.env = []string{"BAILEY_HOME=" + fresh.home, "BAILEY_CACHE=" + fresh.dir + "/cache"}
			took.settled(first, run)
			fresh.awaitNoBox()
			took.settled(next, run)
			fresh.awaitNoBox()
			fresh.bailey("down").exits(0)
		}
	}
	took.report(b, "ms", figure{What: cp}, figure{What: first, Against: cp, AtMost: 3}, figure{What: next, Against: cp, AtMost: 1.5})
}

func BenchmarkWorkspaceCheckpoint(b *testing.B) {
	needProgram(b, "git")
	const git, checkpoint, edit = "git status", "a checkpoint after one edit", "echo more >> d0/e0/f0.go"
	w, took := newWorld(b), samples{}
	fillWorkspace(b, w.work, benchFiles(b))
	// The repository is outside, so that both look at the same files.
	w.env = []string{"GIT_DIR=" + w.dir + "/git", "GIT_WORK_TREE=" + w.work}
	w.sh("git init -q; git -c core.compression=0 -c core.bigFileThreshold=1 add .; git -c gc.auto=0 commit -qm all; git status")
	run := w.openBox("--workspace", ".")
	for b.Loop() {
		for range 15 {
			w.sh(edit)
			took.settled(git, func() result { return w.exec(nil, "git", "status").says("f0.go") })
			w.enter(run, edit).exits(0)
			took.settled(checkpoint, func() result { return w.bailey("exec", run, "--", "bailey-guest", "checkpoint") })
		}
	}
	took.report(b, "ms", figure{What: git}, figure{What: checkpoint, Against: git, AtMost: 3})
}

// BenchmarkWorkspaceScale compares first runs on a workspace and on a tenth of it.
func BenchmarkWorkspaceScale(b *testing.B) {
	const few, many, command, daemon = "a tenth of the files", "ten times the files", ", the command's peak", ", the daemon's peak"
	dirs, took, held := map[string]string{few: b.TempDir(), many: b.TempDir()}, samples{}, samples{}
	fillWorkspace(b, dirs[few], benchFiles(b)/10)
	fillWorkspace(b, dirs[many], benchFiles(b))
	for b.Loop() {
		for range 3 {
			for _, name := range []string{few, many} {
				w := newWorld(b)
				w.bailey("run", "--", "true").exits(0)
				took.settled(name, func() result {
					r := w.bailey("run", "--workspace", dirs[name], "--", "true")
					held[name+command] = append(held[name+command], float64(r.state.SysUsage().(*syscall.Rusage).Maxrss)/1024)
					return r
				})
				held[name+daemon] = append(held[name+daemon], float64(peakMemory(b, w.daemonPID()))/(1<<20))
				w.awaitNoBox()
				w.bailey("down").exits(0)
			}
		}
	}
	took.report(b, "ms", figure{What: few}, figure{What: many, Against: few, AtMost: 12})
	held.report(b, "MiB", figure{What: few + command}, figure{What: many + command, Against: few + command, AtMost: 2},
		figure{What: few + daemon}, figure{What: many + daemon, Against: few + daemon, AtMost: 2})
}
