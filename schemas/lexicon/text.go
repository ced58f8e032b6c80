package lexicon

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/width"

	"github.com/bailey-runtime/bailey/internal/printable"
)

// Text shows findings to a person, each followed by an empty line. It is safe
// for a terminal, whatever they hold.
func Text(findings []Finding) string {
	var out strings.Builder
	line := func(format string, args ...any) { out.WriteString(printable.Line(fmt.Sprintf(format, args...)) + "\n") }
	for _, f := range findings {
		line("%s: %s [%s]", f.Place, f.Message, f.Rule)
		number := strconv.Itoa(f.Line)
		source, indent := f.shown()
		line("  %s | %s", number, source)
		line("  %*s | %*s^", len(number), "", indent, "")
		label := "path:"
		for _, frame := range f.Path {
			if frame.Skipped > 0 {
				line("  %5s ... %d more", label, frame.Skipped)
			}
			line("  %5s %s (%s)", label, frame.Function, frame.Place)
			label = "->"
		}
		if len(f.Path) > 0 && f.Std != "" {
			line("  %5s %s", label, f.Std)
		}
		if f.Hint != "" {
			line("  hint: %s", f.Hint)
		}
		if f.Fix != nil {
			line("  grant: %s, or in a manifest %s", printable.Shell(f.Fix.Flags...), f.Fix.Manifest)
		}
		line("")
	}
	return out.String()
}

// shown is the source as a terminal gets it, and how many cells of it come before the finding's column.
func (f Finding) shown() (source string, indent int) {
	var out strings.Builder
	if f.SourceOffset > 0 {
		indent, _ = out.WriteString("...")
	}
	for i, r := range []rune(f.Source) {
		piece := "    "
		if r != '\t' {
			piece = printable.Line(string(r))
		}
		if out.WriteString(piece); f.SourceOffset+i+1 < f.Column {
			indent += cells(piece)
		}
	}
	return out.String(), indent
}

func cells(text string) (n int) {
	for _, r := range text {
		switch kind := width.LookupRune(r).Kind(); {
		case unicode.In(r, unicode.Mn, unicode.Me):
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			n += 2
		default:
			n++
		}
	}
	return n
}

// Excerpt returns at most MaxExcerpt characters of line around column, and how
// many come before them. If it cuts the line's end off, it adds "...".
func Excerpt(line string, column int) (excerpt string, offset int) {
	if column > MaxExcerpt*3/4 {
		offset = column - MaxExcerpt/2
	}
	start, seen := len(line), 0
	for at := range line {
		switch seen {
		case offset:
			start = at
		case offset + MaxExcerpt:
			return string([]rune(line[start:at])) + "...", offset
		}
		seen++
	}
	// By way of runes, each byte that is not UTF-8 becomes one character, as it was counted.
	return string([]rune(line[start:])), offset
}
