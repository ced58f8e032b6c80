package e2e

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"syscall"
	"testing"
)

// openBox starts a run with no program.
func (w *world) openBox(flags ...string) (id string) {
	w.t.Helper()
	return strings.TrimSpace(w.bailey(append([]string{"run", "--detach"}, flags...)...).exits(0).says("bailey exec", "bailey stop").stdout)
}

// inBox is the arguments that run a script in a box that is open.
func inBox(run, script string, flags ...string) []string {
	return append(append([]string{"exec", run}, flags...), "--", "sh", "-c", script)
}

func (w *world) enter(run, script string, flags ...string) result {
	w.t.Helper()
	return w.bailey(inBox(run, script, flags...)...)
}

type execData struct {
	ExitCode       *int `json:"exit_code"`
	Stdout, Stderr string
	Truncated      bool
}

func TestExecIsExact(t *testing.T) {
	bothUsers(t, func(t *testing.T, w *world) {
		run, data := w.openBox("--env", "A=box", "--env", "B=box"), make([]byte, 1_000_003)
		_, _ = rand.NewChaCha8([32]byte{}).Read(data)
		r := w.exec(bytes.NewReader(data), "bailey", inBox(run, "tee f; head -c 999 f >&2; exit 42")...).exits(42)
		if r.stdout != string(data) || r.stderr != string(data[:999]) {
			t.Fatalf("of %d bytes, %d and %d came back, or they differ", len(data), len(r.stdout), len(r.stderr))
		}
		w.bailey("audit", "tail", run, "--no-follow").says(fmt.Sprintf(`"stdout":{"bytes":%d,"sha256":"%x"}`, len(data), sha256.Sum256(data)))
		w.bailey("logs", run).exits(0).prints("")
		w.enter(run, `echo $A $B $PWD`, "--env", "B=exec", "--workdir", "/tmp").exits(0).prints("box exec /tmp\n").omits("bailey")
		w.bailey("exec", run, "--", "no-such-program").exits(127).says("no-such-program")
		w.enter(run, "true", "--workdir", "nowhere").exits(126).says("nowhere")

		want := sequence(30000)
		e := parse[envelope[execData]](t, w.enter(run, "seq 30000; echo oh >&2; exit 3", asJSON).exits(3).stdout)
		if d := e.Data; !e.OK || *d.ExitCode != 3 || d.Stdout != want[len(want)-64<<10:] || d.Stderr != "oh\n" || !d.Truncated {
			t.Fatalf("got %.300v", e)
		}
		w.enter(run, "sleep 600", "--timeout", "50ms", "--result-file", "late.json").exits(124).says("time-out")
		w.sh("cat late.json").fails("GENERAL_ERROR", "visit_timed_out")
		w.sh("{ bailey exec last -- yes || echo status $? >&2; } | head -n 1").prints("y\n").says("status 141").omits("bailey")
	})
}

func TestExecsRunAtOnceAndAreCounted(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	run := w.openBox("--max-commands", "4")
	var all []*process
	for i := range 4 {
		all = append(all, w.start(nil, inBox(run, fmt.Sprintf("touch %d; until test $(ls | wc -l) = 4; do sleep 0.02; done; echo %[1]d; exit %[1]d", i))...))
	}
	for i, p := range all {
		p.wait().exits(i).prints(fmt.Sprintln(i))
	}
	w.enter(run, "touch fifth", asJSON).exits(124).fails(refused, "budget_exhausted")
	if ended := w.bailey("wait", run, asJSON).exits(124).edge("BudgetExhausted", 0); ended.Commands != 4 || len(ended.Denied) != 1 {
		t.Fatalf("got %+v", ended)
	}
	w.enter(run, "true", asJSON).exits(8).fails(refused, "run_not_running")
	w.bailey("show", run, "--all").says("(idle)", "exit 0, ", "exit 3, ", "exec sh -c 'touch fifth'")
	w.bailey("report", run, "-o", "-").says("4 commands from outside", "exit 3")

	w.bailey("run", "--from", run).exits(2).says("no command", "--detach")
	w.enter(w.openBox("--from", run), "ls").prints("0\n1\n2\n3\n")
}

func TestAnExecsEndIsTrue(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	run, name := w.openBox(), marker()
	w.enter(run, `trap "" HUP; exec sleep `+name, "--timeout", "300ms").exits(124)
	// It may take a moment to die of its SIGKILL, but it runs no more.
	w.enter(run, "! grep -ls '^State:.S' /dev/null $(grep -ls "+name[:len(name)-1]+"["+name[len(name)-1:]+"] /proc/[0-9]*/cmdline | sed s/cmdline/status/)").exits(0)

	last := w.start(nil, inBox(run, `trap "exit 7" TERM; echo ready; sleep 600 & wait`)...)
	last.printed("ready")
	w.bailey("stop", run).exits(0)
	last.wait().exits(7)
}

func TestTheClockEndsAnExec(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	// On a slow machine the run may be over before the command starts.
	r := w.enter(w.openBox("--timeout", "2s"), `trap "" TERM; echo began; sleep 600`).says("wall clock")
	if !strings.Contains(r.stderr, "has ended") {
		r.exits(124)
	}
}

func TestAnOpenBoxsFilesAndRecord(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("old", "1\n")
	first := strings.TrimSpace(w.detach("echo 2 > old", "--workspace", "."))
	w.bailey("wait", first).exits(0)
	run := w.openBox("--from", first, "--idle")
	w.enter(run, "cat old; echo fresh > new").prints("2\n")
	w.bailey("diff", run).exits(0).says("+2", "+fresh").omits("last checkpoint")
	w.enter(run, "echo fresher > new").exits(0)
	if w.bailey("apply", run).exits(0); w.read("new") != "fresher\n" {
		t.Fatalf("applied %q", w.read("new"))
	}
	w.bailey("ps").says("(idle)")
	w.bailey("__complete", "exec", "").says(run).omits(first)
	if execs := w.bailey("audit", "tail", run, "--no-follow", "--kind", "exec").exits(0).stdout; strings.Count(execs, `"kind":"exec"`) != 2 {
		t.Fatalf("got %s", execs)
	}
	w.bailey("stop", run).exits(0).says("Stopped")
	w.bailey("manifest", "suggest", run).exits(0).says(`"max_commands": 3`, `"exec": "Sandboxed"`, `"filesystem": "ReadWrite"`)
}

func TestExecUsage(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for line, want := range map[string]string{
		"run":                              "--detach to open a box",
		"run --idle":                       "add --detach",
		"run --idle --detach -- true":      "there is a command",
		"run --tty --detach -- sh":         "--detach leaves it",
		"run --tty -- sh":                  "stdin is not one",
		"exec last -t -- sh":               "stdin is not one",
		"exec last -t --output json -- sh": "only an envelope",
		"exec last ls":                     "then --",
		"exec last --":                     "then a command",
		"exec last --timeout soon -- true": "--timeout",
	} {
		w.bailey(strings.Fields(line)...).exits(2).says(want)
	}
}

func TestAnExecHasTheProgramsWalls(t *testing.T) {
	sealed(t, func(t *testing.T, n *internet) {
		needProgram(t, "curl")
		w := newWorld(t)
		site := n.site(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "reached") }))
		w.write("given", "given\n")
		probe := `cat given; touch made 2>/dev/null || echo read-only; touch /tmp/made && echo scratch; test -e ` + w.work + ` || echo hidden
			id; grep -E '^(Cap|NoNewPrivs|Seccomp)' /proc/self/status; for ns in mnt net pid user; do readlink /proc/self/ns/$ns; done
			curl -sk https://good.example/; curl -sk https://bad.example/ || echo denied`
		run := w.detach(probe+"; echo probed; sleep 600", "--workspace", ".", "--fs", "read-only", "--allow", "good.example", mapped("good.example", site))
		w.logged(run, "probed\n")
		program := strings.TrimSuffix(w.bailey("logs", run).stdout, "probed\n")
		w.enter(run, probe).exits(0).prints(program).says("given\nread-only\nscratch\nhidden\n", "reached\ndenied\n", "bailey: denied: ", "--allow bad.example")

		shut, hostile := w.openBox("--exec", "none"), "\x1b[2J<script>"+strings.Repeat("x", 100_000)
		w.bailey("exec", shut, "--", hostile).exits(8).says("exec None")
		w.bailey("stop", shut).exits(0)
		for _, line := range []string{"show --all", "wait", "report -o -", "manifest suggest"} {
			w.bailey(append(strings.Fields(line), shut)...).says(`\x1b[2J`).omits("\x1b", strings.Repeat("x", 400))
		}
	})
}

func TestADeathDuringAnExec(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	run := w.openBox()
	p := w.start(nil, inBox(run, "touch saved; bailey-guest checkpoint; touch lost; echo ready; sleep 600")...)
	p.printed("ready\n")
	w.enter(run, "bailey-guest dispose").exits(125)
	p.wait().exits(125).prints("ready\n").says("went away during the call", "last checkpoint")
	w.enter(run, "ls; echo $BAILEY_ATTEMPT").exits(0).prints("saved\n2\n")
}

func TestSignalsToAnExec(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	run := w.openBox()
	for name, sig := range map[string]syscall.Signal{"INT": syscall.SIGINT, "TERM": syscall.SIGTERM, "QUIT": syscall.SIGQUIT} {
		p := w.start(nil, inBox(run, "trap 'echo caught' "+name+"; echo ready; while :; do sleep 0.1; done")...)
		p.printed("ready\n")
		p.signal(sig)
		p.printed("caught\n")
		p.signal(sig)
		p.wait().exits(137).prints("ready\ncaught\n")
	}
	name := marker()
	p := w.start(nil, inBox(run, "sleep "+name+" & echo ready; wait")...)
	p.printed("ready\n")
	eventually(t, "the command is seen from the host", func() bool { return processesWith("sleep\x00"+name) != nil })
	p.kill()
	eventually(t, "a killed client's command is gone", func() bool { return processesWith(name) == nil })
	w.enter(run, "echo open").prints("open\n")
}
