package conformance

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/schemas/visit"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

func onTerminal(order box.Visit, keys io.Reader) box.Visit {
	order.Terminal, order.In = &visit.Window{Rows: 24, Cols: 80}, keys
	return order
}

const sizes = `trap 'stty size; exit 3' WINCH; tty; stty size </dev/tty >&2; while :; do sleep 0.05; done`

func TestTheProgramHasATerminal(t *testing.T) {
	everyRung(t, func(t *testing.T, r *rig) {
		keys, typed := io.Pipe()
		defer typed.Close()
		spec := r.shell(`read word; echo "got $word"; ` + sizes)
		spec.Terminal = &visit.Window{Rows: 24, Cols: 80}
		b := r.start(spec, box.Ports{Stdin: keys})
		fmt.Fprint(typed, "key\r")
		b.await("key\r\ngot key\r\n/dev/pts/").await("24 80\r\n").Resize(visit.Window{Rows: 50, Cols: 132})
		if out := b.ends(box.Exited, 3).stdout.String(); !strings.HasSuffix(out, "50 132\r\n") {
			t.Errorf("%q", out)
		}
	})
}

func visitHasATerminal(t *testing.T, b *running) {
	keys, typed := io.Pipe()
	defer typed.Close()
	v := b.visit(onTerminal(script(sizes), keys))
	v.await("/dev/pts/").await("24 80\r\n")
	v.steer <- visit.Steer{Window: &visit.Window{Rows: 50, Cols: 132}}
	v.ends(box.Exited, 3).await("50 132")

	if out := b.visit(onTerminal(words("seq", "1000"), nil)).ends(box.Exited, 0).stdout.String(); strings.Count(out, "\r\n") != 1000 {
		t.Errorf("got %d lines", strings.Count(out, "\r\n"))
	}
	// The end of input ends a last line, and every later read.
	b.visit(onTerminal(script("cat >typed; cat"), strings.NewReader("ax\x7fb no\x17c\rgone\x15d"))).ends(box.Exited, 0)
	b.visit(words("cat", "typed")).prints("ab c d")
}

func shellsControlTheirJobs(t *testing.T, b *running) {
	shells := []string{"dash -i", "bash --norc -i"}
	if b.rig.kernel == machineKernel {
		shells = []string{"sh -i"}
	}
	for _, shell := range shells {
		keys, typed := io.Pipe()
		order := onTerminal(words(strings.Fields(shell)...), keys)
		order.Env = []string{"PS1=[$?]> ", "TERM=dumb"}
		v := b.visit(order)
		seen := 0
		answers := func(keys, want string) {
			t.Helper()
			defer func() {
				if t.Failed() {
					t.Logf("%s, after %q: %q", shell, keys, &v.stdout)
				}
			}()
			if keys != "" {
				fmt.Fprint(typed, keys)
			}
			eventually(t, want, func() bool { return strings.Contains(v.stdout.String()[seen:], want) })
			seen += strings.Index(v.stdout.String()[seen:], want) + len(want)
		}
		const job = `sh -c 'echo job$((1+1)); exec cat'` + "\r"
		answers("", "> ")
		answers(job, "job2")
		answers("\x03", "[130]> ")
		answers(job, "job2")
		answers("\x1a", "Stopped")
		answers("", "> ")
		answers("fg\r", "\n")
		answers("", "\n")
		answers("tw", "tw")
		answers("ice\r", "ice\r\ntwice\r\n")
		answers("\x04", "[0]> ")
		fmt.Fprint(typed, "\x04")
		v.ends(box.Exited, 0)
		typed.Close()

		// An input that ends before the shell has set its modes still ends it, though a command leaves the key unread.
		order.In = strings.NewReader("(sleep 1; exit 5)\n")
		b.visit(order).ends(box.Exited, 5)
	}
}
