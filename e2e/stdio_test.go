package e2e

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestOutputIsExactLiveAndFromLogs(t *testing.T) {
	bothUsers(t, func(t *testing.T, w *world) {
		// An odd length, so that characters fall across every chunk edge.
		var unit []byte
		for b := range 256 {
			unit = append(unit, byte(b))
		}
		unit = append(unit, "é€𝄞"...)
		data := string(bytes.Repeat(unit, 20_000_000/len(unit)+1))
		w.write("data", data)
		live := w.box("cat data; head -c 999 data >&2", "--workspace", ".").exits(0)
		logs := w.bailey("logs", "last").exits(0)
		if live.stdout != data || logs.stdout != data || logs.stderr != data[:999] {
			t.Fatalf("of %d bytes, %d came live and %d from logs, or they differ", len(data), len(live.stdout), len(logs.stdout))
		}
		w.bailey("audit", "export", "last").says(fmt.Sprintf(`"stdout":{"bytes":%d,"sha256":"%x"}`, len(data), sha256.Sum256([]byte(data))))
	})
}

func sequence(n int) string {
	var lines strings.Builder
	for i := range n {
		fmt.Fprintln(&lines, i+1)
	}
	return lines.String()
}

func TestABackgroundChildDoesNotHoldTheRunOpen(t *testing.T) {
	bothUsers(t, func(_ *testing.T, w *world) {
		w.box("sleep 600 & seq 200000; exit 3").exits(3).prints(sequence(200000))
	})
}

func TestStdinAndAClosedStdout(t *testing.T) {
	bothUsers(t, func(_ *testing.T, w *world) {
		idle, _ := w.held("run", "--", "true")
		idle.wait().exits(0)
		w.exec(io.LimitReader(rand.NewChaCha8([32]byte{}), 10_000_000), "bailey", "run", "--", "wc", "-c").exits(0).prints("10000000\n")
		w.sh("yes | bailey run -- head -n 1").prints("y\n")
		w.sh("{ bailey run -- yes || echo status $? >&2; } | head -n 1").prints("y\n").says("status 141", "Stopped")
	})
}

func TestEndlessInputWaitsForTheProgram(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.sh("cat /dev/zero | bailey run --timeout 3s -- sleep 600 || test $? = 124")
	if stored := diskUse(t, w.home+"/store"); stored > 32<<20 {
		t.Fatalf("the bus holds %d bytes", stored)
	}
}

func TestASlowReaderMissesNothingAndAnAbsentOneIsTold(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "BAILEY_KEEP_OUTPUT=1M")
	want := sequence(4_000_000)
	reader, writer, err := os.Pipe()
	must(t, err)
	defer reader.Close()
	cmd := w.command("bailey", boxed("seq 4000000")...)
	cmd.Stdout = writer
	slow := w.spawn(cmd)
	writer.Close()
	slow.printed("on namespace")
	// Another run prints as much, from start to end, while the first one's reader is stalled.
	unwatched := w.detach("seq 4000000")
	eventually(t, "the unwatched run has ended", func() bool { return w.show(unwatched).AuditVerified })
	if !strings.Contains(w.bailey("ps").stdout, "running") {
		t.Fatal("the box was not slowed by its reader")
	}
	if got, err := io.ReadAll(reader); err != nil || string(got) != want {
		t.Fatalf("read %d of %d bytes: %v", len(got), len(want), err)
	}
	slow.wait().exits(0).omits("no longer stored")
	if kept := w.bailey("logs", unwatched).exits(0).says("of stdout are no longer stored").stdout; !strings.HasSuffix(want, kept) || len(kept) < 1<<19 || len(kept) > 2<<20 {
		t.Fatalf("%d bytes were kept", len(kept))
	}
}

func TestOrphansAreReaped(t *testing.T) {
	bothUsers(t, func(_ *testing.T, w *world) {
		w.box(`for i in $(seq 1000); do (true &) || exit 1; done
			while grep -qs '^State:.Z' /proc/[0-9]*/status; do :; done; /bin/echo forked; exit 5`, "--pids", "128", "--timeout", "100s").
			exits(5).prints("forked\n").says("pids=128")
	})
}

func TestTheClockStopsAProgramThatIgnoresIt(t *testing.T) {
	bothUsers(t, func(t *testing.T, w *world) {
		name := marker()
		r := w.box(`echo early | tee kept; setsid sh -c 'trap "" TERM; while :; do echo `+name+` >> log; sleep 0.05; done' & trap "" TERM; wait`, "--timeout", "2s", asJSON)
		if run := r.exits(124).ended("BudgetExhausted", 0); run.Stdout != "early\n" || processesWith(name) != nil {
			t.Fatalf("processes %v are left by %s", processesWith(name), r)
		}
		w.bailey("diff", "last").says("+early", "+"+name)
		w.box("echo ran", "--timeout", "0").exits(124).prints("")
	})
}

func TestSignals(t *testing.T) {
	bothUsers(t, func(_ *testing.T, w *world) {
		for _, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT} {
			p := w.start(nil, boxed(`trap 'echo caught; exit 7' TERM; echo ready; while :; do sleep 1; done`)...)
			p.printed("ready\n")
			p.signal(sig)
			p.wait().exits(7).prints("ready\ncaught\n").says("Stopped")
		}
		w.box("kill -TERM $$", asJSON).exits(143).ended("Failed", 0)

		dodger := w.start(nil, boxed(`trap 'bailey-guest dispose' TERM; echo ready; while :; do sleep 1; done`)...)
		dodger.printed("ready\n")
		dodger.signal(syscall.SIGTERM)
		dodger.wait().exits(125).prints("ready\n").says("Stopped")

		stubborn := w.start(nil, boxed(`trap 'echo no' TERM; echo ready; while :; do sleep 1; done`)...)
		stubborn.printed("ready\n")
		stubborn.signal(syscall.SIGINT)
		stubborn.printed("no\n")
		stubborn.signal(syscall.SIGINT)
		stubborn.wait().exits(125).says("Stopped")
	})
}

func TestARunOutlivesItsCLI(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for _, sig := range []syscall.Signal{syscall.SIGHUP, syscall.SIGKILL} {
		p, _ := w.held(boxed("echo ready; cat; echo input ended")...)
		p.printed("ready\n")
		p.signal(sig)
		p.wait()
		eventually(t, "the run has ended", func() bool { return w.show("last").AuditVerified })
		if run := w.bailey("wait", "last", asJSON).exits(0).ended("GoalMet", 0); run.Stdout != "ready\ninput ended\n" {
			t.Fatalf("printed %q", run.Stdout)
		}
	}
}
