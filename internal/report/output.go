package report

import "strings"

const maxTailBytes, maxTailLines = 8 << 10, 60

// Output is the end of what a run printed, over all its attempts.
type Output struct {
	// Unavailable says why it was not read.
	Unavailable    string
	Stdout, Stderr Tail
	// Gone counts the bytes that were printed and are no longer stored.
	Gone uint64
}

// Tail keeps the end of what is written to it.
type Tail struct {
	Bytes uint64
	end   string
}

func (t *Tail) Write(p []byte) (int, error) {
	t.Bytes += uint64(len(p))
	t.end += string(p[max(len(p)-maxTailBytes, 0):])
	t.end = t.end[max(len(t.end)-maxTailBytes, 0):]
	return len(p), nil
}

// Text is the last lines.
func (t Tail) Text() string {
	lines := strings.SplitAfter(t.end, "\n")
	return strings.Join(lines[max(len(lines)-1-maxTailLines, 0):], "")
}

// Omitted counts the bytes before Text.
func (t Tail) Omitted() uint64 { return t.Bytes - uint64(len(t.Text())) }
