package console

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/schemas/visit"
)

func TestOnlyWhatStandsIsUndone(t *testing.T) {
	for output, want := range map[string]string{
		"plain\r\n": "",
		"half":      "\r\n",
		"\x1b[?1049h\x1b[?25l\x1b[31mx\n\x1b[0m\x1b[?25h\x1b[?1049l": "",
		"\x1b[?1;1000;1049h\x1b[?25l":                                "\x1b[?1049l\x1b[?1000l\x1b[?1l\x1b[?25h",
		"\x1b=\x1b(0\x0e":                                            "\x0f\x1b(B\x1b>",
		"\x1b[>1u\x1b[>4;2m":                                         "\x1b[<u\x1b[=0u\x1b[>4m",
		"\x1b[>1u\x1b[<u\x1b[?u\x1b[u":                               "",
		"\x1b[8m\x1b[2;9r\x1b[5 q":                                   "\x1b7\x1b[r\x1b8\x1b[0 q\x1b[m",
		"\x1b]0;a title\a\x1bPdata\x1b\\":                            "",
		"\x1b]0;never ended\n":                                       cancel,
		"\x1b[?25l\x1bc":                                             "",
	} {
		var whole, bytewise screen
		whole.feed([]byte(output))
		for i := range len(output) {
			bytewise.feed([]byte{output[i]})
		}
		if a, b := whole.undo(), bytewise.undo(); a != want || b != want {
			t.Errorf("%q is undone by %q, or byte by byte %q, and not %q", output, a, b, want)
		}
	}
}

func TestUndoingLeavesNothingWhateverWasPrinted(t *testing.T) {
	pieces := strings.Fields("\x1b \x1b[ \x1b[? ] P ( 0 1 4 25 1049 ; > < = h l m u r q \a \x0e \xff x " + strings.Repeat("9", 2*maxSequence))
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		var s screen
		for range 40 {
			s.feed([]byte(pieces[random.IntN(len(pieces))]))
		}
		if len(s.sequence) > maxSequence {
			t.Fatalf("it holds %d bytes", len(s.sequence))
		}
		s.interrupt()
		undo, redo := s.undo(), s.redo()
		if s.feed([]byte(undo)); s.undo() != "" {
			t.Fatalf("%q is left after %q", s.undo(), undo)
		}
		if s.feed([]byte(redo)); s.undo() != undo {
			t.Fatalf("%q does not bring back what %q undid", redo, undo)
		}
	}
}

func TestAPanicRestoresTheTerminal(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	must(err)
	defer master.Close()
	must(unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(master.Fd()), unix.TIOCGPTN)
	must(err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	must(err)
	defer terminal.Close()
	c := &Console{sizes: make(chan visit.Window, 1), fd: int(terminal.Fd()), display: terminal}
	mode := func() unix.Termios {
		now, err := unix.IoctlGetTermios(c.fd, unix.TCGETS)
		must(err)
		return *now
	}
	before := mode()
	if c.Lend(); mode() == before {
		t.Fatal("it is not raw")
	}
	defer func() {
		if why := recover(); why != "a bug" || mode() != before {
			t.Errorf("after the panic %v, the mode %+v is %+v", why, before, mode())
		}
	}()
	defer c.RestoreOnPanic()
	panic("a bug")
}

func TestTheWayOut(t *testing.T) {
	now := time.Now()
	var slow, quick presses
	for i := range time.Duration(10) {
		if slow.escapes([]byte("a\x1d"), now.Add(i*600*time.Millisecond)) {
			t.Fatal("slow presses are the program's")
		}
	}
	if quick.escapes([]byte("\x1d\x1b[93;5u"), now) || !quick.escapes([]byte("\x1b[27;5;93~"), now.Add(time.Second)) {
		t.Fatal("the third press, and no earlier one, is the way out")
	}
}
