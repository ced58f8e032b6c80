package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func diskUse(t testing.TB, dir string) (bytes int64) {
	t.Helper()
	must(t, filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		// Files come and go while a daemon runs.
		if err == nil {
			if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
				bytes += info.Size()
			}
		}
		return nil
	}))
	return bytes
}

func TestAGitRepositoryGoesInAndComesOutWhole(t *testing.T) {
	needProgram(t, "git")
	bothUsers(t, func(_ *testing.T, w *world) {
		w.sh(`echo secret > ../outside; git init -q -b main; mkdir dir empty; echo a > dir/file; printf '#!/bin/sh\n' > tool; chmod +x tool
			ln -s dir/file to-file; ln -s dir to-dir; ln -s nowhere dangling; ln -s "$HOME/outside" outside
			echo odd > "$(printf 'new\nline \377 -rf')"; git add -A; git commit -qm first`)
		const intact = `test -z "$(git status --porcelain)"; test -d empty -a -x tool -a -L to-file -a -L to-dir -a -L dangling -a -L outside`
		w.box(`set -e; `+intact+`; if cat outside; then exit 1; fi
			if [ $BAILEY_ATTEMPT = 1 ]; then bailey-guest checkpoint; bailey-guest dispose; fi
			echo b >> dir/file; ln -s /etc/passwd new-link; git add -A; git commit -qm 'by the agent'
			echo 'touch ~/hooked' > .git/hooks/post-checkout; chmod +x .git/hooks/post-checkout; git config core.pager evil`, "--workspace", ".").
			exits(0).says("1 rebuild", "2 files changed").omits("secret")
		w.bailey("diff", "last").exits(0).says("+b", "new file mode 120000").omits(".git/", "secret")
		w.bailey("apply", "last").exits(0).says("skipped", ".git/config")
		w.sh(intact + `; test ! -e .git/hooks/post-checkout; git fsck; test -z "$(git config core.pager)"; git log --format=%s; cat ../outside`).
			prints("by the agent\nfirst\nsecret\n")
	})
}

func TestApplyKeepsTheUsersEditsOrChangesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.sh("echo 1 > both; echo 1 > agents; echo 1 > users; mkdir dir ../elsewhere")
	w.box("echo agent | tee both agents dir/new", "--workspace", ".").exits(0)
	w.sh("echo user | tee both users")
	w.bailey("apply", "last").exits(8).says("conflict: both")
	w.sh("echo 1 > both; rmdir dir; ln -s ../elsewhere dir")
	w.bailey("apply", "last", asJSON).exits(8).fails(refused, "conflict")
	w.sh("cat agents; ls ../elsewhere; rm dir").prints("1\n")
	w.bailey("apply", "last", "--dry-run").exits(0).says("would apply 3 files")
	w.sh("bailey apply last >&2; cat both agents users dir/new").prints("agent\nagent\nuser\nagent\n")
	w.bailey("apply", "last").exits(0).says("nothing to apply")
}

func TestWhatStaysOutOfAWorkspace(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.sh("mkdir build; touch build/x code; echo TOKEN=1 > .env; echo /build > .baileyignore")
	w.box("ls -A", "--workspace", ".").exits(0).prints(".baileyignore\ncode\n").says("credentials: .env", "--include")
	w.box("cat .env", "--workspace", ".", "--include", ".env").exits(0).prints("TOKEN=1\n").omits("credentials")
	w.box("ls .local/state; ls work/code", "--workspace", w.dir).exits(0).prints("work/code\n")
}

func TestFilesAreStoredOnceAndFreedByGC(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.sh("head -c 20M /dev/urandom > big")
	const once = 20 << 20
	first := w.box("echo said; cp big twin", "--workspace", ".", asJSON).exits(0).run().RunID
	w.box("true", "--workspace", ".").exits(0)
	w.bailey("gc").exits(0).says("output of 0 runs")
	w.bailey("gc", "--older-than", "0", "--dry-run").exits(0).says("would free", "1 run")
	w.bailey("diff", first).exits(0).says("twin")
	if stored := diskUse(t, w.home+"/store"); stored < once || stored > once*3/2 {
		t.Fatalf("three copies of %d bytes take %d", once, stored)
	}
	w.sh("rm big; echo needed > small")
	open, release := w.held(boxed("echo ready; cat; [ $BAILEY_ATTEMPT = 1 ] && bailey-guest dispose; cat small", "--workspace", ".")...)
	open.printed("ready\n")
	w.bailey("gc", "--older-than", "0").exits(0)
	release()
	open.wait().exits(0).says("needed")
	eventually(t, "the space is free", func() bool { return diskUse(t, w.home+"/store") < once/2 })
	w.bailey("logs", first).exits(0).prints("").says("no longer stored")
	w.bailey("diff", first).exits(3).says("gc")
	w.bailey("audit", "verify", first).exits(0)
}

func peakMemory(t testing.TB, pid int) int64 {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	must(t, err)
	kib, err := strconv.ParseInt(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 10, 64)
	must(t, err)
	return kib << 10
}

func TestLargeFilesAreStreamed(t *testing.T) {
	const size = 1_000_000_000
	if testing.Short() {
		t.Skip("writes 6 GB")
	}
	w := newWorld(t)
	w.sh(fmt.Sprintf(": > empty; head -c 1048577 /dev/urandom > edge; head -c %d /dev/urandom > large; cksum * > ../sums", size))
	w.box("true", "--workspace", ".", "--disk", "100M", asJSON).exits(8).fails(refused, "disk_limit")
	// The shift by one byte makes every chunk new on the way out.
	run := w.box("cksum *; mkdir out; for f in empty edge large; do { printf x; cat $f; } > out/$f; rm $f; done", "--workspace", ".").
		exits(0).prints(w.read("../sums"))
	apply := w.bailey("apply", "last").exits(0)
	w.sh("for f in edge empty large; do echo $(tail -c +2 out/$f | cksum) $f; done").prints(w.read("../sums"))
	peaks := map[string]int64{"the daemon": peakMemory(t, w.daemonPID())}
	for name, r := range map[string]result{"run": run, "apply": apply} {
		peaks[name] = r.state.SysUsage().(*syscall.Rusage).Maxrss << 10
	}
	for name, peak := range peaks {
		if t.Logf("%s held %d MB", name, peak/1e6); peak > size/2 {
			t.Errorf("%s held much of the file in memory", name)
		}
	}
}

func TestWorkIsSavedFromBesideAFileThatDoesNotFit(t *testing.T) {
	bothUsers(t, func(_ *testing.T, w *world) {
		w.sh("head -c 2M /dev/urandom > data; cp data ../data")
		w.box("echo precious > work; truncate -s 100M data new", "--workspace", ".", "--disk", "16M").
			exits(125).says("2 of them: data, new", "LOST", "1 file changed")
		w.bailey("apply", "last").exits(0).says("warning")
		w.sh("cat work; cmp data ../data; test ! -e new").prints("precious\n")
	})
}

func TestOnlyWholeCheckpointsAreUsed(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	const script = `fill() { for i in $(seq 100); do { echo $1; head -c $2 /dev/urandom; } > f$i; done; cksum f* > sums; }
		cksum f* 2>/dev/null | cmp -s - sums && echo attempt $BAILEY_ATTEMPT has $(head -qn 1 f* | uniq -c)
		case $BAILEY_ATTEMPT in
		1) fill one 100; bailey-guest checkpoint; fill unsaved 100; echo acknowledged; sleep 600;;
		2) fill two 3M; bailey-guest checkpoint; sleep 600;;
		esac`
	id := w.detach(script)
	w.logged(id, "acknowledged")
	w.killDaemon()
	w.logged(id, "attempt 2 has 100 one")
	eventually(t, "the second checkpoint is partly written", func() bool { return diskUse(t, w.home+"/store") > 8<<20 })
	w.killDaemon()
	run := w.bailey("wait", id, asJSON).exits(0).ended("GoalMet", 2)
	// Should the kill have come late, the second checkpoint is on the record, and must be whole instead.
	want := "attempt 3 has 100 " + map[int]string{1: "one", 2: "two"}[strings.Count(w.bailey("audit", "export", id).stdout, `"trigger":"program"`)]
	if !strings.Contains(run.Stdout, want+"\n") {
		t.Fatalf("want %q in %q", want, run.Stdout)
	}
}

func TestAFullDisk(t *testing.T) {
	t.Parallel()
	needRoot(t)
	disk := t.TempDir()
	must(t, syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=200m,mode=700"))
	t.Cleanup(func() { must(t, syscall.Unmount(disk, syscall.MNT_DETACH)) })
	w := newWorld(t, "BAILEY_HOME="+disk+"/home", "BAILEY_DISK_RESERVE=64M")
	w.home = disk + "/home"
	w.box("head -c 10M /dev/urandom > f").exits(0)
	before := w.show("last").RunID
	record := w.bailey("audit", "export", before).stdout

	// Down to the reserve: the run is ended with its work saved, and no other starts.
	id := w.detach("echo work > kept; echo ready; sleep 600")
	w.logged(id, "ready")
	w.sh("head -c 140M /dev/zero > " + disk + "/filler")
	if run := w.bailey("wait", id, asJSON).exits(125).ended("Failed", 0); run.Problem.Reason != "disk_full" {
		t.Fatalf("got %+v", run.Problem)
	}
	w.bailey("diff", id).says("+work")
	w.box("echo ran", asJSON).exits(8).fails(refused, "disk_full")
	w.bailey("doctor").exits(8).says("nearly full")

	// The same when it is the box that fills the disk.
	w.sh("rm " + disk + "/filler")
	w.box("echo work > kept; head -c 140M /dev/urandom > runaway; sleep 600").exits(125).says("1 of them: runaway")
	w.bailey("diff", "last").says("+work")
	w.bailey("gc").exits(0)

	// To the last byte, under a run that is writing to the bus.
	name := marker()
	id = w.detach("bailey-guest checkpoint; while sleep 0.01; do echo " + name + "; done")
	w.logged(id, name)
	must(t, syscall.Kill(w.daemonPID(), syscall.SIGSTOP))
	w.sh("cat /dev/zero > " + disk + "/filler || true")
	must(t, syscall.Kill(w.daemonPID(), syscall.SIGCONT))
	eventually(t, "the box has stopped", func() bool { return processesWith(name) == nil })
	eventually(t, "gc has run on the full disk", func() bool { return w.bailey("gc", "--older-than", "0").state.Success() })
	w.sh("rm " + disk + "/filler")
	w.bailey("stop", id).exits(0)
	w.bailey("audit", "verify", id).exits(0)
	if w.accepted(id)["checkpoint.saved"] == 0 {
		t.Error("an acknowledged checkpoint left the record")
	}
	w.bailey("audit", "export", before).exits(0).prints(record)
	w.box("true").exits(0)
}

// The archive is a home in the first version of every stored format: keys,
// streams, blobs and a run in flight. It must open, whole, in every later release.
func TestAHomeOfVersion1Opens(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	archive, err := os.Open("testdata/home-v1.tar.gz")
	must(t, err)
	defer archive.Close()
	w.exec(archive, "sh", "-c", `mkdir -p "$0" && tar -xzo -C "$0"`, w.home).exits(0)
	runs := parse[envelope[struct{ Runs []runData }]](t, w.bailey("ps", asJSON).exits(0).stdout).Data.Runs
	if len(runs) != 2 {
		t.Fatalf("got %+v", runs)
	}
	open, ended := runs[0].RunID, runs[1].RunID
	w.bailey("logs", ended).exits(0).prints("2 passed\n")
	w.bailey("diff", ended).exits(0).says("+2 passed")
	w.bailey("audit", "verify", ended).exits(0).omits("unauthenticated")
	w.bailey("wait", open, asJSON).exits(0).says(`first\nsaved\n`).ended("GoalMet", 0)
	w.bailey("run", "--from", ended).exits(0).prints("2 passed\n")
}
