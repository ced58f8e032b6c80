package conformance

import (
	"bytes"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

func TestBytesPassUnchanged(t *testing.T) {
	data := make([]byte, 20<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	copy(data[1<<20:], strings.Repeat("é€😀", 100_000))
	everyRung(t, func(t *testing.T, r *rig) {
		b := r.start(r.shell("tee /dev/stderr </dev/stdin >/dev/stdout"), box.Ports{Stdin: bytes.NewReader(data)}).ends(box.Exited, 0)
		if b.stdout.String() != string(data) || b.stderr.String() != string(data) {
			t.Errorf("of %d bytes, stdout has %d and stderr %d, or they differ", len(data), len(b.stdout.String()), len(b.stderr.String()))
		}
	})
}

func TestArgumentsAndVariablesPassUnchanged(t *testing.T) {
	everyRung(t, func(_ *testing.T, r *rig) {
		spec := r.shell(`printf '%s|%s|%s|%s' "$1" "$2" "$ODD" "$LANG"`, "\xff\xfe", "")
		spec.Env = []string{"ODD=a=\x80", "LANG=C"}
		r.run(spec).prints("\xff\xfe||a=\x80|C")
	})
}

func TestAllOutputArrivesThoughAChildLingers(t *testing.T) {
	everyRung(t, func(t *testing.T, r *rig) {
		marker := t.TempDir()
		b := r.run(r.shell(`"$subject" idle "$1" & seq 200000; exit 3`, marker)).ends(box.Exited, 3)
		if out := b.stdout.String(); strings.Count(out, "\n") != 200000 || !strings.HasSuffix(out, "\n200000\n") {
			t.Errorf("got %d lines", strings.Count(out, "\n"))
		}
		b.nothingRuns(marker)
	})
}

func TestInput(t *testing.T) {
	everyRung(t, func(_ *testing.T, r *rig) {
		idle, unused := io.Pipe()
		defer unused.Close()
		r.start(r.command("echo", "done"), box.Ports{Stdin: idle}).prints("done")
		r.start(r.command("wc", "-c"), box.Ports{Stdin: bytes.NewReader(make([]byte, 10<<20))}).prints("10485760")
		r.start(r.command("echo", "unread"), box.Ports{Stdin: rand.NewChaCha8([32]byte{})}).prints("unread")
		r.run(r.command("wc", "-c")).prints("0")
	})
}

func TestAClosedOutputIsABrokenPipe(t *testing.T) {
	everyRung(t, func(_ *testing.T, r *rig) {
		reader, writer := io.Pipe()
		reader.Close()
		r.start(r.command("yes"), box.Ports{Stdout: writer}).ends(box.Exited, 141)
	})
}

func TestABlockedOutputBlocksOnlyTheProgram(t *testing.T) {
	everyRung(t, func(t *testing.T, r *rig) {
		reader, writer := io.Pipe()
		b := r.start(r.shell("echo kept >file; yes"), box.Ports{Stdout: writer})
		_, err := reader.Read(make([]byte, 1))
		r.must(err)
		if got := r.read(b.save().Workspace, "file"); got != "kept\n" {
			t.Errorf("saved %q", got)
		}
		b.Kill()
		r.must(b.Destroy())
		reader.Close()
		b.ends(box.Killed, 137)
	})
}
