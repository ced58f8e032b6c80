package mcpserver

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// kept is how many bytes of each end of a long text reach the model.
const kept = 16 << 10

// excerpt is a writer that keeps the head and the tail of any amount.
type excerpt struct {
	head, tail []byte
	total      int64
}

func (e *excerpt) Write(p []byte) (int, error) {
	e.total += int64(len(p))
	room := min(kept-len(e.head), len(p))
	e.head = append(e.head, p[:room]...)
	e.tail = append(e.tail, last(p[room:], kept)...)
	if len(e.tail) > 2*kept {
		e.tail = append(e.tail[:0], last(e.tail, kept)...)
	}
	return len(p), nil
}

func last(p []byte, n int) []byte { return p[max(len(p)-n, 0):] }

// text is valid UTF-8, and says whether bytes were replaced to make it so.
func (e *excerpt) text() (text string, omitted int64, replaced bool) {
	head, tail := e.head, last(e.tail, kept)
	text = string(head) + string(tail)
	if e.total > 2*kept {
		head = wholeRunes(head)
		for i := 1; i < utf8.UTFMax && !utf8.RuneStart(tail[0]); i++ {
			tail = tail[1:]
		}
		omitted = e.total - int64(len(head)+len(tail))
		text = fmt.Sprintf("%s\n[bailey: %d bytes omitted]\n%s", head, omitted, tail)
	}
	return strings.ToValidUTF8(text, "\uFFFD"), omitted, !utf8.ValidString(text)
}

// wholeRunes drops a character that the end of p has cut short.
func wholeRunes(p []byte) []byte {
	for i := len(p) - 1; i >= 0 && i > len(p)-utf8.UTFMax; i-- {
		if utf8.RuneStart(p[i]) && !utf8.FullRune(p[i:]) {
			return p[:i]
		}
	}
	return p
}
