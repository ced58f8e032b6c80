package console

import (
	"io"
	"os"
	"time"

	"github.com/bailey-runtime/bailey/internal/lazy"
)

// WayOut tells the user how to leave a program that does not answer.
const WayOut = "Ctrl-] three times in a second"

// escapeKey is Ctrl-], also as kitty's and xterm's keyboard modes report it.
var escapeKey = lazy.Regexp("\x1d|\x1b\\[93;5(:1)?u|\x1b\\[27;5;93~")

// presses holds the times of the last three.
type presses [3]time.Time

// escapes reports whether these keys complete the way out.
func (p *presses) escapes(keys []byte, now time.Time) bool {
	for range escapeKey().FindAllIndex(keys, len(p)) {
		if *p = (presses{p[1], p[2], now}); now.Sub(p[0]) <= time.Second {
			return true
		}
	}
	return false
}

// Keys returns what is typed. It reads a pipe's worth ahead of the program, so that
// it sees the way out when nothing else is read, and then restores the terminal and calls escape.
func (c *Console) Keys(typed io.Reader, escape func()) (io.Reader, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	go func() {
		defer c.RestoreOnPanic()
		defer writer.Close()
		var seen presses
		for keys := make([]byte, 4096); ; {
			n, err := typed.Read(keys)
			if seen.escapes(keys[:n], time.Now()) {
				c.Restore()
				escape()
				// The program is to be killed, and an end of input might let it pass for finished.
				_, _ = io.Copy(io.Discard, typed)
				return
			}
			if _, unwritten := writer.Write(keys[:n]); err != nil || unwritten != nil {
				return
			}
		}
	}()
	return reader, nil
}
