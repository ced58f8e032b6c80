package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestTwelveCLIsStartOneDaemon(t *testing.T) {
	bothUsers(t, func(_ *testing.T, w *world) {
		var clis []*process
		for i := range 12 {
			clis = append(clis, w.start(nil, boxed(fmt.Sprint("echo ", i))...))
		}
		for i, cli := range clis {
			cli.wait().exits(0).prints(fmt.Sprintln(i))
		}
		w.sh(`grep -c '"message":"ready"' ` + w.home + "/daemon.log").prints("1\n")
	})
}

func TestTheDaemonIsPrivate(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "CALLERS_SECRET=x")
	// The pipe on descriptor 7 must not stay open in the daemon, or this would never return.
	w.sh("{ bailey ps 7>&1 >/dev/null; } | cat")
	w.sh("stat -c %a " + w.home + " " + w.home + "/bailey.sock").prints("700\n600\n")
	proc := fmt.Sprint("/proc/", w.daemonPID())
	w.sh("cat " + proc + "/environ").omits("CALLERS_SECRET")
	tcp := w.sh("cat " + proc + "/net/tcp*").stdout
	fds, _ := filepath.Glob(proc + "/fd/*")
	for _, fd := range fds {
		target, _ := os.Readlink(fd)
		if inode, ok := strings.CutPrefix(strings.TrimSuffix(target, "]"), "socket:["); ok && strings.Contains(tcp, " "+inode+" ") {
			t.Errorf("the daemon has a TCP socket, %s", target)
		}
	}
}

func TestAHomeWithALongPathWorks(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.env = append(w.env, "BAILEY_HOME="+w.dir+"/"+strings.Repeat("long, odd: name ", 10))
	w.box("echo ran").exits(0).prints("ran\n")
}

func TestTheDaemonLeavesWhenIdleOrTold(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "BAILEY_IDLE=1s")
	w.bailey("down").exits(0).says("no daemon")
	id := w.detach("sleep 3; echo finished")
	pid := w.daemonPID()
	eventually(t, "the daemon has left", func() bool { return !alive(pid) })
	w.bailey("wait", id, asJSON).exits(0).says("finished").ended("GoalMet", 0)

	id = w.detach("cat f; echo saved > f; echo ready $BAILEY_ATTEMPT; sleep 600", "--max-reprovisions", "0")
	w.logged(id, "ready 1")
	w.bailey("down", "--keep-runs").exits(0)
	w.logged(id, "saved\nready 2")
	pid = w.daemonPID()
	w.bailey("down").exits(0).says("stopped run " + id)
	eventually(t, "the daemon has left", func() bool { return !alive(pid) })
	w.bailey("wait", id, asJSON).ended("Stopped", 0)

	// With no daemon there may still be runs that would go on.
	id = w.detach("sleep 600")
	w.killDaemon()
	w.bailey("down").exits(0).says("stopped run " + id)
	w.bailey("down").exits(0).says("no daemon")
}

func TestADaemonThatCannotStartSaysWhy(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "BAILEY_MAX_BOXES=many")
	w.box("true", asJSON).exits(2).says("BAILEY_MAX_BOXES").fails(invalid, "bad_setting")
	w.env, w.bin = nil, w.dir
	w.sh("cp " + binDir + "/bailey ..")
	w.box("true", asJSON).exits(8).fails(refused, "guest_missing")
}

func TestAnIdleDaemonOfAnotherVersionIsReplaced(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	// Another version is the same binary with its version string respelled.
	version := strings.Fields(w.bailey("--version").stdout)[2]
	binary, err := os.ReadFile(binDir + "/bailey")
	must(t, err)
	if len(version) < 7 {
		t.Skip("this build has no version of its own")
	}
	other := strings.Repeat("z", len(version))
	w.write("../other/bailey", strings.ReplaceAll(string(binary), version, other))
	w.sh("chmod +x ../other/bailey; cp " + binDir + "/bailey-guest ../other")

	id := w.detach("sleep 600")
	old := w.daemonPID()
	w.bin = w.dir + "/other"
	w.bailey("doctor").exits(0).says("daemon      " + version)
	w.bailey("stop", id).exits(0)
	eventually(t, "the daemon is replaced", func() bool {
		return strings.Contains(w.bailey("doctor", asJSON).exits(0).stdout, `"daemon_version":"`+other)
	})
	eventually(t, "the old one has left", func() bool { return !alive(old) })
	w.bailey("wait", id, asJSON).ended("Stopped", 0)
}

// Everything dies at once, with no chance to tidy up, as when the machine restarts.
func TestRunsInFlightSurviveARestart(t *testing.T) {
	bothUsers(t, func(t *testing.T, w *world) {
		w.env = append(w.env, "BAILEY_MAX_BOXES=2")
		name := marker()
		script := "cat f; echo saved > f; bailey-guest checkpoint; echo ready; [ $BAILEY_ATTEMPT = 2 ] || sleep " + name
		resumed, spent, queued := w.detach(script), w.detach(script, "--max-reprovisions", "0"), w.detach("true")
		w.logged(resumed, "ready")
		w.logged(spent, "ready")
		w.killDaemon()
		eventually(t, "the boxes have died with the daemon", func() bool { return processesWith(name) == nil })
		w.bailey("wait", resumed, asJSON).exits(0).says(`ready\nsaved\nready`).ended("GoalMet", 1)
		w.bailey("wait", spent, asJSON).exits(125).says("restarted").ended("MaxReprovisionsExceeded", 0)
		w.bailey("wait", queued, asJSON).exits(0).ended("GoalMet", 0)

		attached := w.start(nil, boxed(script)...)
		attached.printed("ready\n")
		must(t, syscall.Kill(w.daemonPID(), syscall.SIGKILL))
		attached.wait().exits(0).prints("ready\nsaved\nready\n").says("rebuilding")
	})
}

// footprint is what a daemon holds on the host.
type footprint struct{ mounts, cgroups, loops, files, descriptors, children int }

func (w *world) footprint() (f footprint) {
	count := func(script string) int { return strings.Count(w.exec(nil, "sh", "-c", script).stdout, "\n") }
	pid := w.daemonPID()
	return footprint{
		mounts:      count(fmt.Sprintf("cat /proc/self/mountinfo /proc/%d/mountinfo | grep -F %s", pid, w.dir)),
		cgroups:     count("find /sys/fs/cgroup -type d -path '*bailey*'"),
		loops:       count("grep -hF " + w.dir + " /sys/block/loop*/loop/backing_file"),
		files:       count("find " + w.home + "/hosts"),
		descriptors: count(fmt.Sprintf("ls -l /proc/%d/fd | grep -vF /store/", pid)),
		children:    count(fmt.Sprintf("grep -ls '^PPid:.%d$' /proc/[0-9]*/status", pid)),
	}
}

// Not parallel, because it counts the host's cgroups.
func TestNothingIsLeftBehind(t *testing.T) {
	for _, uid := range map[string]int{"as the caller": os.Geteuid(), "rootless": ordinary()} {
		// The spares must expire too, and leave nothing either.
		w := worldOf(t, uid, "BAILEY_POOL_IDLE=1s")
		w.write("file", "x")
		w.box("true").exits(0)
		w.bailey("down").exits(0)
		w.bailey("ps").exits(0)
		var baseline footprint
		eventually(t, "the idle daemon is steady", func() bool {
			before := baseline
			baseline = w.footprint()
			return baseline == before
		})
		name := marker()
		for i := range 200 {
			switch i % 10 {
			case 0:
				w.bailey("run", "--", "no-such-program").exits(127)
			case 1:
				w.box("true", "--mount-ro", "/no/such/path").exits(8)
			case 2:
				w.box("mkdir -p a/b; chmod 0 a/b a; sleep 600 &", "--workspace", ".", "--disk", "16M").exits(0)
			case 3:
				w.box("bailey-guest dispose", "--max-reprovisions", "0").exits(125)
			default:
				w.box("cat file", "--workspace", ".").exits(0)
			}
			if i == 100 {
				id := w.detach("echo ready; [ $BAILEY_ATTEMPT = 2 ] || sleep "+name, "--disk", "16M")
				w.logged(id, "ready")
				w.killDaemon()
				w.bailey("wait", id).exits(0)
			}
		}
		var now footprint
		defer func() { t.Logf("uid %d: from %+v to %+v", uid, baseline, now) }()
		eventually(t, "the host is back at its baseline", func() bool {
			now = w.footprint()
			now.descriptors = max(now.descriptors, baseline.descriptors)
			return now == baseline && processesWith(name) == nil
		})
		w.bailey("down").exits(0)
	}
}

func TestInstalledAndUnpackedBinariesWork(t *testing.T) {
	needProgram(t, "make")
	stage, err := os.MkdirTemp("", "bailey-e2e-install")
	must(t, err)
	defer os.RemoveAll(stage)
	script := `chmod 755 "$0" && make -C .. install dist PREFIX="$0" DISTDIR="$0" && cd "$0" && mkdir unpacked && tar -xzf bailey-*.tar.gz --strip-components=1 -C unpacked`
	if out, err := exec.Command("sh", "-c", script, stage).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	for _, dir := range []string{"bin", "unpacked"} {
		for _, uid := range []int{os.Geteuid(), ordinary()} {
			w := worldOf(t, uid)
			w.bin = filepath.Join(stage, dir)
			w.box("bailey-guest checkpoint && echo ran").exits(0).prints("ran\n")
			w.bailey("down").exits(0)
			w.bin = binDir
		}
	}
}

func TestTheGoExampleRuns(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	if out, err := exec.Command("go", "build", "-C", "..", "-o", w.dir+"/hello", "./examples/hello").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	w.exec(nil, w.dir+"/hello").exits(0).says("GoalMet on namespace, audit verified: true", "+my goal: say hello")
}
