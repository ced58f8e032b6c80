package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/bailey-runtime/bailey/internal/lazy"
	"github.com/bailey-runtime/bailey/internal/printable"
)

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// style is what of a box's text may reach a terminal as it is.
type style int

const (
	// plainText allows lines and tabs. Even colour could hide a line from a reviewer.
	plainText style = iota
	// colouredText also allows colours and carriage returns.
	colouredText
)

func stdout(s style) io.WriteCloser { return guarded(os.Stdout, s) }

// guarded writes to a terminal with control characters escaped, and to
// anything else byte for byte. Close writes what was held back.
func guarded(file *os.File, s style) io.WriteCloser {
	return &guard{out: file, style: s, raw: !isTerminal(file)}
}

type guard struct {
	out     io.Writer
	style   style
	raw     bool
	pending []byte
}

const maxColour = 43

var (
	harmless   = lazy.Regexp("\x1b\\[[0-9;]{0,40}m|\r")
	halfColour = lazy.Regexp("^\x1b(\\[[0-9;]*)?$")
)

func (g *guard) Write(p []byte) (int, error) {
	if g.raw {
		return g.out.Write(p)
	}
	g.pending = append(g.pending, p...)
	return len(p), g.flush(whole(g.pending))
}

// whole is how much of text ends in neither half a character nor half a colour.
func whole(text []byte) int {
	for at := max(len(text)-maxColour, 0); at < len(text); at++ {
		if rest := text[at:]; !utf8.FullRune(rest) || rest[0] == 0x1b && halfColour().Match(rest) {
			return at
		}
	}
	return len(text)
}

func (g *guard) flush(n int) error {
	text := string(g.pending[:n])
	g.pending = append(g.pending[:0], g.pending[n:]...)
	var safe strings.Builder
	done := 0
	if g.style == colouredText {
		for _, at := range harmless().FindAllStringIndex(text, -1) {
			safe.WriteString(printable.Block(text[done:at[0]]) + text[at[0]:at[1]])
			done = at[1]
		}
	}
	_, err := io.WriteString(g.out, safe.String()+printable.Block(text[done:]))
	return err
}

func (g *guard) Close() error {
	if g.raw {
		return nil
	}
	if g.style == colouredText {
		g.pending = append(g.pending, "\x1b[0m"...)
	}
	return g.flush(len(g.pending))
}

// progressBar returns a function that draws on stderr if that is a terminal,
// once the work has taken long enough to notice, and one that wipes the bar.
func progressBar(label string) (draw func(done, total int64), wipe func()) {
	if !isTerminal(os.Stderr) {
		return nil, func() {}
	}
	const width, every = 24, 100 * time.Millisecond
	next, drawn := time.Now().Add(every), false
	draw = func(done, total int64) {
		if time.Now().Before(next) || total <= 0 {
			return
		}
		next, drawn = time.Now().Add(every), true
		filled := int(min(done, total) * width / total)
		fmt.Fprintf(os.Stderr, "\rbailey: %s [%s%s] %s of %s\x1b[K",
			label, strings.Repeat("=", filled), strings.Repeat(" ", width-filled), size(done), size(total))
	}
	return draw, func() {
		if drawn {
			fmt.Fprint(os.Stderr, "\r\x1b[K")
		}
	}
}

// tail keeps the end of what is written to it.
type tail struct {
	limit int
	data  []byte
	total int64
}

func (t *tail) Write(p []byte) (int, error) {
	t.total += int64(len(p))
	t.data = append(t.data, p[max(len(p)-t.limit, 0):]...)
	if len(t.data) > 2*t.limit {
		t.data = append(t.data[:0], t.data[len(t.data)-t.limit:]...)
	}
	return len(p), nil
}

func (t *tail) String() string { return string(t.data[max(len(t.data)-t.limit, 0):]) }

func (t *tail) cut() bool { return t.total > int64(t.limit) }
