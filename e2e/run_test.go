package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestTheMainJob(t *testing.T) {
	needProgram(t, "make")
	bothUsers(t, func(t *testing.T, w *world) {
		w.write("Makefile", "test:\n\t@echo tested in $$PWD | tee report.txt\n")
		w.box("make test", "--workspace", ".").exits(0).prints("tested in /workspace\n").
			says("on namespace: fs=read-write net=none exec=sandboxed timeout=1h", "GoalMet", "1 file changed", "audit verified")
		w.sh("test ! -e report.txt")
		w.bailey("diff", "last").exits(0).says("+++ b/report.txt", "+tested in /workspace")
		w.bailey("apply", "last").exits(0).says("added", "report.txt")
		if got := w.read("report.txt"); got != "tested in /workspace\n" {
			t.Fatalf("applied %q", got)
		}
		w.box("make test", "--workspace", ".").exits(0).says("no files changed")
	})
}

func TestTheEnvelope(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	r := w.box(`head -c 70000 /dev/zero | tr '\0' a; printf z; echo oops >&2; exit 3`, asJSON, "--result-file", "r.json", "--audit-out", "a.log").exits(3)
	run := r.ended("Failed", 0)
	if *run.ExitCode != 3 || run.Rung != "namespace" || !run.SecurityBoundary || run.Stderr != "oops\n" ||
		run.Stdout != strings.Repeat("a", 64<<10-1)+"z" || w.read("r.json") != r.stdout || r.stderr != "" {
		t.Fatalf("got %s", r)
	}
	data := parse[envelope[map[string]json.RawMessage]](t, r.stdout).Data
	for _, field := range []string{"commands_used", "api_calls_used", "money_spent_cents"} {
		if string(data[field]) != "0" {
			t.Errorf("%s is %q", field, data[field])
		}
	}
	if lines := len(entries(t, w.read("a.log"))); lines != run.AuditEntries+1 {
		t.Errorf("%d lines for %d entries and a seal", lines, run.AuditEntries)
	}
	// The status alone cannot tell this from a budget that ran out; the file can.
	w.box("exit 124", "--result-file", "r.json").exits(124).prints("")
	if got := parse[envelope[runData]](t, w.read("r.json")).Data.Outcome; got != "Failed" {
		t.Errorf("the outcome is %s", got)
	}
	w.box("true", "--no-such-flag", "--result-file", "r.json").exits(2)
	w.sh("cat r.json").fails(invalid, "bad_usage")
}

func TestAProgramDestroysItsBoxAndResumes(t *testing.T) {
	bothUsers(t, func(t *testing.T, w *world) {
		const script = `if [ $BAILEY_ATTEMPT = 1 ]; then
			echo work > kept; echo state > ~/kept; echo x > /tmp/lost; bailey-guest checkpoint
			echo late > lost; echo first; bailey-guest dispose; echo survived
		fi
		echo $BAILEY_ATTEMPT $(cat kept ~/kept) $(ls . /tmp | grep -c lost) $(wc -c)`
		run := w.exec(strings.NewReader("input"), "bailey", boxed(script, asJSON)...).exits(0).ended("GoalMet", 1)
		if run.Stdout != "first\n2 work state 0 0\n" {
			t.Fatalf("printed %q", run.Stdout)
		}
		w.box("bailey-guest dispose", asJSON, "--max-reprovisions", "2").exits(125).ended("MaxReprovisionsExceeded", 2)
	})
}

func TestCheckpointsAreTakenOnATimer(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	id := w.detach("echo draft > file; sleep 600", "--checkpoint-every", "1s")
	eventually(t, "the file is in a checkpoint", func() bool { return strings.Contains(w.bailey("diff", id).stdout, "+draft") })
	w.bailey("apply", id, ".", asJSON).exits(8).fails(refused, "run_open")
}

func TestTheGoal(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "CALLERS_SECRET=x")
	w.write("m.yaml", "goal: {description: 'tidy $up', done_signal: ALL DONE}\ngrant: {filesystem: read-write, exec: sandboxed}\n")
	w.box(`echo "$BAILEY_GOAL/$CALLERS_SECRET/$K ALL DONE"`, "--manifest", "m.yaml", "--env", "K=a,b").exits(0).
		prints("tidy $up//a,b ALL DONE\n").says("GoalMet")
	if run := w.box("echo ALL DONE >&2", "--manifest", "m.yaml", asJSON).exits(0).ended("Failed", 0); run.Problem.Reason != "no_done_signal" {
		t.Fatalf("got %+v", run)
	}
}

func TestTheGrantReachesTheBox(t *testing.T) {
	bothUsers(t, func(_ *testing.T, w *world) {
		w.write("file", "text\n")
		w.write("../private", "secret\n")
		w.box("cat file && ! touch new", "--workspace", ".", "--fs", "read-only").exits(0).prints("text\n").says("no files changed")
		w.box("! ls /workspace/file && touch /tmp/x ~/x", "--fs", "none").exits(0)
		w.box("! touch /new && ! cat " + w.dir + "/private").exits(0)
		w.box("touch /new", "--fs", "full").exits(0)
		w.box("echo builtin; /bin/echo spawned", "--exec", "none").prints("builtin\n")
		w.box("id -u", "--exec", "full", "--floor", "namespace").exits(0).prints("0\n")
		w.box("tail -n +3 /proc/net/dev | cut -d: -f1 | grep -c -v -w -e lo -e '.*0'").prints("0\n")
		// The user's whole home directory may be mounted; Bailey's keys and socket in it may not.
		w.box(fmt.Sprintf("cat %s/private && ! touch %[1]s/new && ! test -e %s/keys && ! test -e %[2]s/bailey.sock", w.dir, w.home), "--mount-ro", w.dir).
			exits(0).prints("secret\n")
	})
}

func TestLimits(t *testing.T) {
	bothUsers(t, func(t *testing.T, w *world) {
		w.box("head -c 4M /dev/zero > f", "--disk", "32M").exits(0).says("disk=32M")
		run := w.box("while head -c 1M /dev/urandom >> f; do :; done; exit 1", "--disk", "32M", asJSON).ended("Failed", 0)
		if run.Problem.Reason != "disk_limit" {
			t.Errorf("got %+v", run.Problem)
		}
		const hog = "x=$(head -c 200M /dev/zero | tr '\\0' a)"
		if w.bailey("resolve", "--memory", "64M").state.ExitCode() != 0 {
			w.box(hog, "--memory", "64M", asJSON).exits(8).fails(refused, "limit_not_enforced")
			return
		}
		w.box("true", "--memory", "64M", "--cpus", "0.5").exits(0).says("memory=64M cpus=0.5")
		if run := w.box(hog, "--memory", "64M", asJSON).exits(137).ended("Failed", 0); run.Problem.Reason != "memory_limit" {
			t.Errorf("got %+v", run.Problem)
		}
	})
}

func TestSimulatedSaysSo(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("m.json", `{"grant": {"filesystem": "ReadWrite", "exec": "Sandboxed"}, "isolation_floor": "MicroVm"}`)
	r := w.box("echo x > f", "--manifest", "m.json", "--simulated", "--workspace", ".", asJSON).exits(0).says("NOT A SANDBOX", "not enforced")
	if run := r.ended("GoalMet", 0); run.Rung != "process" || run.SecurityBoundary {
		t.Fatalf("got %s", r)
	}
	w.sh("test ! -e f")
	w.bailey("diff", "last").says("+x")
	w.box("sleep 600", "--simulated", "--timeout", "1s").exits(124)
	w.box("true", "--simulated", "--memory", "1G", asJSON).exits(8).fails(refused, "limit_not_enforced")
}

func TestRunsAreListedFollowedAndStopped(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "BAILEY_MAX_BOXES=1")
	first := w.detach("echo one; sleep 600")
	second, third := w.detach("echo two; exit 4"), w.detach("echo three")
	if w.show(first[:6]).Phase != "running" || w.show(second).Phase != "queued" || w.show("last").RunID != third {
		t.Fatalf("got %s", w.bailey("ps"))
	}
	following := w.start(nil, "logs", "-f", first)
	following.printed("one")
	w.bailey("stop", third).exits(0).says("Stopped")
	w.bailey("stop", first).exits(0).says("Stopped (exit 143)")
	following.wait().exits(0).prints("one\n")
	w.bailey("wait", second).exits(4).prints("")
	w.bailey("logs", third).exits(0).prints("")
	w.bailey("stop", second).exits(0).says("Failed")
	w.bailey("ps").exits(0).says(first, second, third, "'echo two; exit 4'")
	w.bailey("show", "nothing", asJSON).exits(3).fails("NOT_FOUND", "run_not_found")
	w.bailey("__complete", "show", "").exits(0).says("last", third)
	w.bailey("completion", "bash").exits(0).says("__start_bailey")
}

func TestARunContinuesAnother(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("count", "x\n")
	w.box(`echo $K >> count; echo h >> ~/h; [ $(wc -l < ~/h) = 2 ] || sleep 600`, "--workspace", ".", "--timeout", "2s", "--env", "K=y").exits(124).says("--from")
	w.bailey("apply", "last").exits(0)
	w.bailey("run", "--from", "last", "--timeout", "10m").exits(0).says("timeout=10m", "1 file changed")
	w.bailey("apply", "last").exits(0)
	if got := w.read("count"); got != "x\ny\ny\n" {
		t.Fatalf("got %q", got)
	}
}

func TestAMissingProgramGetsTheFlagsThatBringItIn(t *testing.T) {
	bothUsers(t, func(t *testing.T, w *world) {
		w.write("../.nvm/versions/node/v20/bin/node", "#!/bin/sh\necho node ran\n")
		w.write("../.nvm/versions/node/v20/lib/agent.js", "#!/usr/bin/env node\n")
		w.sh("cd ../.nvm/versions/node/v20; chmod +x bin/node lib/agent.js; ln -s ../lib/agent.js bin/agent")
		w.env = append(w.env, "PATH="+w.dir+"/.nvm/versions/node/v20/bin:"+w.bin+":/usr/bin:/bin")
		for _, command := range []string{"agent", "sh -c agent"} {
			r := w.bailey(append([]string{"run", "--"}, strings.Fields(command)...)...).exits(127)
			_, flags, found := strings.Cut(r.stderr, "; add ")
			if flags, _, _ = strings.Cut(flags, "\n"); !found {
				t.Fatalf("no hint from %s", r)
			}
			w.sh("bailey run " + flags + " -- " + command).prints("node ran\n")
		}
		w.bailey("run", "--", "no-such-program").exits(127).omits("--mount-ro /")
	})
}

func TestTextFromABoxStaysText(t *testing.T) {
	t.Parallel()
	needProgram(t, "script")
	w := newWorld(t)
	w.box("printf '\\033]0;title\\007\\033[31mred\\n' | tee \"$(printf 'a\\033[2Jb')\" # \x1b[2J").exits(0)
	for _, command := range []string{"ps", "show last", "diff last", "diff --name-status last", "logs last", "apply last .", "audit export last"} {
		w.sh("script -qec 'bailey "+command+"' /dev/null").omits("\x1b]", "\x1b[2J", "\a")
	}
	w.sh("script -qec 'bailey logs last' /dev/null").says("\x1b[31mred")
	w.bailey("logs", "last").says("\x1b]0;title\a")
}

func TestTheREADMEsCommandRuns(t *testing.T) {
	t.Parallel()
	needProgram(t, "make")
	readme, err := os.ReadFile("../README.md")
	must(t, err)
	w := newWorld(t)
	must(t, os.CopyFS(w.work+"/examples", os.DirFS("../examples")))
	w.sh(regexp.MustCompile(`(?m)^\$ (bailey run .*)`).FindStringSubmatch(string(readme))[1]).prints("2 passed\n").says("1 file changed")
}
