// Package printable makes text from a box or a user safe to show in a
// terminal, where control characters would otherwise be commands.
package printable

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bailey-runtime/bailey/internal/lazy"
)

// Line escapes everything that could move the cursor, reorder the text or
// start a new line.
func Line(text string) string { return escape(text, "") }

// Block is Line for text whose own newlines and tabs are wanted.
func Block(text string) string { return escape(text, "\n\t") }

func escape(text, keep string) string {
	var out strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		invalid := r == utf8.RuneError && size == 1
		if !invalid && (unicode.IsGraphic(r) || strings.ContainsRune(keep, r)) {
			out.WriteString(text[:size])
		} else {
			quoted := strconv.QuoteToASCII(text[:size])
			out.WriteString(quoted[1 : len(quoted)-1])
		}
		text = text[size:]
	}
	return out.String()
}

// Clip shortens text to at most limit bytes of valid UTF-8, marking the cut.
func Clip(text string, limit int) string {
	const mark = "..."
	text = strings.ToValidUTF8(text, "?")
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:max(limit-len(mark), 0)], "") + mark
}

var plainWord = lazy.Regexp(`^[A-Za-z0-9_@%+=:,./-]+$`)

// Shell joins words so that a POSIX shell would split them the same way.
func Shell(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = word
		if !plainWord().MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
