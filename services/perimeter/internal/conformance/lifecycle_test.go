package conformance

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

func TestStatuses(t *testing.T) {
	everyRung(t, func(_ *testing.T, r *rig) {
		for _, status := range variants(r, 127, 255) {
			r.run(r.shell("exit $1", strconv.Itoa(status))).ends(box.Exited, status)
		}
		r.run(r.shell("kill -TERM 0")).ends(box.Exited, 143)
		// A signal that was inherited as ignored or blocked would not end the shell.
		for _, signal := range variants(r, 13, 1, 2, 9, 10, 14, 64) {
			r.run(r.shell(`kill -$1 $$`, strconv.Itoa(signal))).ends(box.Exited, 128+signal)
		}
		if r.kernel != gvisorKernel { // Its /proc has no signal masks.
			r.run(r.command("grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status")).prints("SigBlk: 0000000000000000 SigIgn: 0000000000000000")
		}
	})
}

func TestProgramsThatCannotStart(t *testing.T) {
	everyRung(t, func(_ *testing.T, r *rig) {
		files := r.tree(map[string]string{"orphan": "#!/no/such/shell\n", "junk": "\x00\x01\x02"})
		run := func(name string) *running {
			spec := r.command(name)
			spec.Files.Workspace = files
			return r.run(spec)
		}
		for _, name := range variants(r, "./orphan", "no-such-program", "./missing") {
			run(name).ends(box.NotStarted, 127).fails(box.NotStarted, box.ReasonProgramNotFound)
		}
		for _, name := range variants(r, "./junk", "/etc/passwd", "/usr") {
			run(name).ends(box.NotStarted, 126).fails(box.NotStarted, box.ReasonProgramNotExecutable)
		}
		r.refuses(r.command(), box.ReasonBadCommand, "no program")
		r.refuses(r.command("echo", "a\x00b"), box.ReasonBadCommand, "NUL")
	})
}

func TestTerminateReachesEveryProcess(t *testing.T) {
	everyRung(t, func(_ *testing.T, r *rig) {
		b := r.run(r.shell(`trap 'wait; echo parent; exit 7' TERM
			setsid sh -c 'trap "echo child; exit" TERM; echo ready; while :; do sleep 0.01; done' & wait`)).await("ready")
		b.Terminate()
		b.ends(box.Exited, 7).said("ready child parent")
	})
}

func TestKillEndsWhatIgnoresTerminate(t *testing.T) {
	everyRung(t, func(t *testing.T, r *rig) {
		marker := t.TempDir()
		b := r.run(r.shell(`trap '' TERM; echo early >file
			(setsid sh -c 'echo ready; while :; do echo more >>log; done' "$1" &); "$subject" idle`, marker)).await("ready")
		b.Kill()
		b.ends(box.Killed, 137).said("ready")
		if got := r.read(b.save().Workspace, "file"); got != "early\n" {
			t.Errorf("saved %q", got)
		}
		b.nothingRuns(marker)
	})
}

func TestCheckpointAndResume(t *testing.T) {
	everyRung(t, func(t *testing.T, r *rig) {
		var b *running
		var saved box.Files
		started, calls := make(chan struct{}), 0
		checkpoint := func(ctx context.Context) (err error) {
			<-started
			if calls++; calls == 1 {
				return errors.New("the store is away")
			}
			saved, err = b.Save(ctx, r.store)
			return err
		}
		b = r.start(r.shell(`bailey-guest checkpoint; echo $?
			echo one >file; echo two >~/note; bailey-guest checkpoint; echo $?
			echo lost >file; seq 3; bailey-guest dispose; echo returned`), box.Ports{Checkpoint: checkpoint})
		close(started)
		b.fails(box.Died, box.ReasonDisposed).said("1 0 1 2 3")
		if !strings.Contains(b.stderr.String(), "the store is away") {
			t.Errorf("stderr: %s", &b.stderr)
		}

		resumed := r.shell(`cat file ~/note && echo three >>file && rm ~/note`)
		resumed.Files = saved
		r.run(resumed).prints("one two")
	})
}

func TestCheckpointsComeOneAtATime(t *testing.T) {
	everyRung(t, func(t *testing.T, r *rig) {
		calls := 0 // The race detector guards it.
		r.start(r.shell(`for i in $(seq 20); do bailey-guest checkpoint || echo failed & done; wait`),
			box.Ports{Checkpoint: func(context.Context) error { calls++; return nil }}).prints("")
		if calls != 20 {
			t.Errorf("%d checkpoints", calls)
		}
	})
}

func TestSaveReadsWhatTheProgramLocked(t *testing.T) {
	everyRung(t, func(t *testing.T, r *rig) {
		b := r.run(r.shell(`mkdir den; echo inside >den/file; chmod 0 den/file den ~ .`)).prints("")
		if got := r.read(b.save().Workspace, "den/file"); got != "inside\n" {
			t.Errorf("saved %q", got)
		}
	})
}

func TestFreezeHoldsARestlessProgram(t *testing.T) {
	everyRung(t, func(t *testing.T, r *rig) {
		if r.kernel == machineKernel {
			t.Skip("a frozen machine cannot be saved; see TestAFrozenMachineIsStoppedFromOutside")
		}
		scripts := map[string]string{
			"timer":  `"$subject" restless plain`,
			"forker": `echo ready; while :; do (printf . >>ticks &); sleep 0; done`,
			"execer": `echo ready; "$subject" reexec`,
			"tracer": `"$subject" trace restless plain`,
		}
		if r.walled() {
			scripts["untraceable timer"] = `"$subject" restless untraceable`
		}
		for name, script := range scripts {
			b := r.run(r.shell(": >ticks; " + script)).await("ready")
			ticks := func() int { return len(r.read(b.save().Workspace, "ticks")) }
			for range 3 {
				outer, err := b.Freeze()
				r.must(err)
				inner, err := b.Freeze()
				r.must(err)
				inner()
				inner()
				before := ticks()
				// Another box's whole life is time in which the frozen one could have run.
				r.run(r.shell("seq 20000 >/dev/null")).prints("")
				if after := ticks(); after != before {
					t.Fatalf("the %s went from %d to %d while frozen", name, before, after)
				}
				outer()
				eventually(t, "the "+name+" to go on", func() bool { return ticks() > before })
			}
			_, err := b.Freeze()
			r.must(err)
			b.Kill()
			b.ends(box.Killed, 137)
		}
	})
}

// A freeze interrupts whatever the box's processes wait for in the host's kernel.
func TestFreezesDoNotDisturbTheProgram(t *testing.T) {
	everyRung(t, func(_ *testing.T, r *rig) {
		b := r.run(r.shell(`for i in $(seq 20); do (sleep 0) || exit; done; echo done`))
		ended := make(chan box.End, 1)
		go func() { ended <- b.Wait() }()
		for len(ended) == 0 {
			thaw, err := b.Freeze()
			r.must(err)
			thaw()
			time.Sleep(20 * time.Millisecond) // This is the program's turn.
		}
		b.prints("done")
	})
}

func TestNothingIsInherited(t *testing.T) {
	t.Setenv("BAILEY_TEST_SECRET", "secret")
	everyRung(t, func(_ *testing.T, r *rig) {
		defer leakDescriptor(r)()
		r.run(r.shell(can + `echo "[$BAILEY_TEST_SECRET]"; ls /proc/$$/fd; can 'true </dev/tty'; ls -A . ~ | grep -vc -e : -e '^$'; umask`)).
			prints("[] 0 1 2 no 0 0022")
	})
}

func TestTheGuestOutsideABox(t *testing.T) {
	for _, c := range []struct {
		arg, want string
		status    int
	}{
		{"checkpoint", "only inside a Bailey box", 8},
		{"dispose", "only inside a Bailey box", 8},
		{"tool any", "only inside a Bailey box", 8},
		{"spawn --manifest /absent -- true", "manifest cannot be read", 2},
		{"tool --result-file /absent/result any", "cannot be written", 2},
		{"--version", "bailey-guest ", 0},
		{"--help", "Usage:", 0},
		{"frobnicate", "unknown command", 2},
		{"__init", "Bailey's own use", 1},
		{"__launch", "Bailey's own use", 1},
	} {
		cmd := exec.Command(guest(), strings.Fields(c.arg)...)
		cmd.Env = []string{"BAILEY_GUEST_SOCKET=" + filepath.Join(t.TempDir(), "none")}
		output, _ := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() != c.status || !strings.Contains(string(output), c.want) {
			t.Errorf("%s: %v: %s", c.arg, cmd.ProcessState, output)
		}
	}
}

func TestAGuestThatIsMissingOrWrong(t *testing.T) {
	wrong := filepath.Join(t.TempDir(), "wrong")
	if err := errors.Join(copyFile(subject(), wrong), os.Chmod(wrong, 0o700)); err != nil {
		t.Fatal(err)
	}
	everyRung(t, func(t *testing.T, r *rig) {
		probe := func(guest string) string {
			config := r.config
			config.Guest = guest
			gap := made(r.name, config).Probe(t.Context()).Gap
			if gap == nil {
				t.Fatalf("offered with %s as the guest", guest)
			}
			return gap.Message
		}
		if got := probe("/no/such/guest"); !strings.Contains(got, "/no/such/guest") {
			t.Errorf("a missing guest: %s", got)
		}
		if got := probe(wrong); !strings.Contains(got, "panic") || strings.Contains(got, "\n") {
			t.Errorf("a guest that crashes: %s", got)
		}
	})
}
