package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// pane is a user's shell in a tmux server of the test's own.
type pane struct {
	*world
	// cooked is the terminal's state before Bailey had it.
	cooked string
}

func (w *world) newPane() *pane {
	needProgram(w.t, "tmux")
	needProgram(w.t, "dash")
	p := &pane{world: w}
	w.env = append(w.env, "TMUX_TMPDIR="+w.dir, "LC_ALL=C.UTF-8")
	// Unlike bash, dash repairs nothing that a program leaves behind.
	p.tmux("-f", "/dev/null", "new-session", "-d", "-x", "200", "-y", "50", "env", "PS1=host> ", "dash", "-i")
	w.t.Cleanup(func() { w.exec(nil, "tmux", "-L", "test", "kill-server") })
	p.shows("host>")
	p.cooked = p.state()
	return p
}

func (p *pane) tmux(args ...string) string {
	p.t.Helper()
	return strings.TrimSpace(p.exec(nil, "tmux", append([]string{"-L", "test"}, args...)...).exits(0).stdout)
}

func (p *pane) state() string {
	tty, modes, _ := strings.Cut(p.tmux("display", "-p", "#{pane_tty} #{alternate_on}#{cursor_flag}#{mouse_any_flag}#{keypad_flag}"), " ")
	return modes + " " + p.exec(nil, "stty", "-g", "-F", tty).exits(0).stdout
}

func (p *pane) types(line string) { p.tmux("send-keys", "-l", line+"\r") }

func (p *pane) until(what string, holds func(screen string) bool) {
	p.t.Helper()
	for deadline := time.Now().Add(hang); ; time.Sleep(25 * time.Millisecond) {
		screen := p.tmux("capture-pane", "-p", "-J")
		if holds(screen) {
			return
		}
		if time.Now().After(deadline) {
			p.t.Fatalf("gave up waiting until %s:\n%s", what, screen)
		}
	}
}

// shows waits for a line that starts with text, which the echo of a typed line does not.
func (p *pane) shows(text string) {
	p.t.Helper()
	p.until("a line starts with "+text, func(screen string) bool { return strings.Contains("\n"+screen, "\n"+text) })
}

// launch starts an interactive shell in a box, and returns the CLI's process.
func (p *pane) launch(command string) (pid int) {
	p.t.Helper()
	p.types(`printf '\033[H\033[2J'; sh -c 'echo $$ > pid; exec "$@"' - bailey ` + command + ` --tty --env 'PS1=box> ' -- sh -i; echo status $?`)
	p.until("only the box's prompt is new", func(screen string) bool { return strings.HasSuffix(screen, "\nbox>") })
	pid, err := strconv.Atoi(strings.TrimSpace(p.read("pid")))
	must(p.t, err)
	if p.state() == p.cooked {
		p.t.Fatal("the terminal is not raw")
	}
	return pid
}

// spoil takes the screen as an editor does, and then runs a script.
func (p *pane) spoil(script string) {
	p.t.Helper()
	p.types(`printf '\033[?1049h\033[?25l\033[?1000h\033=\nspoilt'; ` + script)
	p.shows("spoilt")
	if !strings.HasPrefix(p.state(), "1011 ") {
		p.t.Fatal("the modes did not reach the terminal: " + p.state())
	}
}

func (p *pane) restored(status int) {
	p.t.Helper()
	p.shows(fmt.Sprint("status ", status))
	if now := p.state(); now != p.cooked {
		p.t.Fatalf("the terminal was %s and is left as %s", p.cooked, now)
	}
}

func TestAnInteractiveShell(t *testing.T) {
	t.Parallel()
	for _, rung := range []string{"namespace", "gvisor"} {
		for _, verb := range []string{"run", "exec"} {
			t.Run(rung+"/"+verb, func(t *testing.T) {
				t.Parallel()
				if rung == "gvisor" {
					needProgram(t, "runsc")
				}
				p, command := newWorld(t).newPane(), "run --rung "+rung
				if verb == "exec" {
					command = "exec " + p.openBox("--rung", rung)
				}
				p.launch(command)
				p.types(`echo "is $(stty size) $TERM"`)
				p.shows("is 50 200 " + p.tmux("show", "-gv", "default-terminal"))

				p.types(`sh -c 'trap "echo now \$(stty size)" WINCH; echo waiting; while :; do sleep 0.05; done'`)
				p.shows("waiting")
				p.tmux("resize-window", "-x", "190", "-y", "40")
				p.shows("now 40 190")
				p.tmux("send-keys", "C-c")
				p.until("the prompt is back", func(screen string) bool { return strings.HasSuffix(screen, "box>") })
				p.types("echo after $?")
				p.shows("after 130")

				p.spoil("read line; exit 7")
				p.types("")
				p.restored(7)
				if run := p.show("last"); run.Rung != rung {
					t.Fatalf("got %+v", run)
				}
				if stored := strings.Contains(p.bailey("logs", "last").stdout, "after 130\r\n"); stored != (verb == "run") {
					t.Fatalf("the session is in the logs: %v", stored)
				}
			})
		}
	}
}

func TestTheTerminalIsRestoredOnEveryExit(t *testing.T) {
	t.Parallel()
	signal := func(sig syscall.Signal) func(*pane, int) {
		return func(p *pane, pid int) { must(p.t, syscall.Kill(pid, sig)) }
	}
	escape := func(p *pane, _ int) { p.tmux("send-keys", "C-]", "C-]", "C-]") }
	type ending struct {
		cause  func(*pane, int)
		status int
	}
	for verb, endings := range map[string][]ending{
		"run": {{signal(syscall.SIGTERM), 143}, {signal(syscall.SIGHUP), 129}, {signal(syscall.SIGQUIT), 131}, {escape, 125}, {func(p *pane, _ int) {
			p.enter("last", "bailey-guest dispose")
			p.shows("bailey: the box died")
		}, 0}},
		"exec last": {{signal(syscall.SIGTERM), 143}, {signal(syscall.SIGHUP), 129}, {escape, 125}, {func(p *pane, _ int) {
			p.enter("last", "bailey-guest dispose")
			p.shows("bailey: error: the box of run")
		}, 125}},
	} {
		t.Run(verb, func(t *testing.T) {
			t.Parallel()
			p := newWorld(t).newPane()
			if verb != "run" {
				p.openBox()
			}
			for _, end := range endings {
				pid := p.launch(verb)
				p.spoil(`exec sh -c 'echo; echo asleep; exec sleep 600'`)
				p.shows("asleep")
				end.cause(p, pid)
				p.restored(end.status)
			}
		})
	}
}

func TestATerminalSessionIsSuspendedAndLeftWhileTheDaemonHangs(t *testing.T) {
	t.Parallel()
	p := newWorld(t).newPane()
	pid := p.launch("exec " + p.openBox())
	p.spoil("echo")
	raw := p.state()
	must(t, syscall.Kill(pid, syscall.SIGTSTP))
	p.restored(128 + int(syscall.SIGSTOP))
	p.tmux("resize-window", "-x", "180", "-y", "30")
	p.types("bg; fg; echo status $?")
	p.until("the terminal is the program's again", func(string) bool { return p.state() == raw })
	p.types(`printf '\r\n'; until test "$(stty size)" = "30 180"; do sleep 0.05; done; echo resized`)
	p.shows("resized")

	daemon := p.daemonPID()
	must(t, syscall.Kill(daemon, syscall.SIGSTOP))
	defer func() { must(t, syscall.Kill(daemon, syscall.SIGCONT)) }()
	p.types("unheard")
	p.tmux("send-keys", "C-]", "C-]", "C-]")
	p.restored(125)
}
