package secrets

import (
	"bytes"
	"fmt"
	"io"
	"strings"

	"github.com/bailey-runtime/bailey/schemas/problem"
)

// The bounds on a value, in bytes. A shorter one could not be masked in a
// response without masking ordinary text too.
const (
	MinValueSize = 8
	MaxValueSize = 8 << 10
)

const hidden = "[secret]"

// Value is a key. Only Reveal gives it up: fmt, JSON and loggers get a mark.
type Value struct {
	// fmt prints an unexported field without asking its type, but does not follow a pointer to a string.
	text *string
}

// ParseValue drops a byte order mark, and the line ends and spaces around the
// value, which a header would lose too. Its error is a *problem.Problem
// that quotes nothing of data.
func ParseValue(data []byte) (Value, error) {
	text := string(bytes.Trim(bytes.TrimPrefix(data, []byte("\ufeff")), " \t\r\n"))
	bad := func(why, fix string) (Value, error) {
		return Value{}, problem.Invalid(ReasonBadSecret, "the value %s", why).Fix("%s", fix)
	}
	const alone = "give the key alone, on one line"
	switch {
	case text == "":
		return bad("is empty", alone)
	case len(text) > MaxValueSize:
		return bad("is longer than the limit of 8 KiB", alone)
	case strings.Contains(text, "\x00"):
		return bad("is binary or UTF-16, which a header cannot carry", "save it as plain text in UTF-8")
	case strings.ContainsAny(text, "\r\n"):
		return bad("has more than one line, which a header cannot carry", alone)
	case strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }):
		return bad("holds a character that is not printable ASCII, which a header cannot carry", "copy the key again, with nothing around it")
	case len(text) < MinValueSize:
		return bad("is shorter than 8 bytes, too short to be masked in responses", "use a longer key")
	}
	return Value{&text}, nil
}

// Reveal is the key itself, or "" for the zero Value.
func (v Value) Reveal() string {
	if v.text == nil {
		return ""
	}
	return *v.text
}

// String hides the value.
func (Value) String() string { return hidden }

// Format hides the value from every verb.
func (Value) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, hidden) }

// MarshalText hides the value from encoders.
func (Value) MarshalText() ([]byte, error) { return []byte(hidden), nil }
