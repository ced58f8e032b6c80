package printable_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/internal/printable"
)

func TestEscaping(t *testing.T) {
	const text = "é a\x1b[2J\r\u202e\u009b\xff\t\n"
	if got, want := printable.Line(text), `é a\x1b[2J\r\u202e\u009b\xff\t\n`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got, want := printable.Block(text), `é a\x1b[2J\r\u202e\u009b\xff`+"\t\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestClipCutsNoCharacter(t *testing.T) {
	if got := printable.Clip("ééééé", 6); got != "é..." {
		t.Errorf("got %q", got)
	}
}

func TestAShellReadsBackTheSameWords(t *testing.T) {
	words := []string{"plain", "", "two words", "it's", "$(echo x)", "~", "*", "a\nb"}
	out, err := exec.Command("sh", "-c", `printf '%s|' `+printable.Shell(words...)).Output()
	if want := strings.Join(words, "|") + "|"; err != nil || string(out) != want {
		t.Errorf("got %q, %v; want %q", out, err, want)
	}
}
