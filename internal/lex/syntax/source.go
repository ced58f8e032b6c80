// Package syntax reads Lex source into a tree with its sugar removed: if is a
// match, a pipe is a call, an interpolation is str.concat, and the fields of a
// record are in the order of their names.
package syntax

import (
	"fmt"
	"sort"
	"strings"
	"sync"
	"unicode/utf8"
)

// The limits on one file.
const (
	MaxSourceSize = 8 << 20
	// MaxNesting bounds expressions, types and patterns inside each other.
	MaxNesting = 96
	// MaxChain bounds a run of operators, pipes, calls or interpolated parts.
	MaxChain = 1000
	// MaxHeight bounds chains within chains, and so the depth of any walk over a tree.
	MaxHeight = 10_000
	// MaxName bounds a name, and MaxLabel an effect's argument, so that to compare two is cheap.
	MaxName  = 256
	MaxLabel = 1024
)

// Source is the text of one file.
type Source struct {
	Name, Text string

	once  sync.Once
	lines []int32
}

// Pos is a place in a source.
type Pos struct {
	Source *Source
	Offset int32
}

// Position implements Node.
func (p Pos) Position() Pos { return p }

// Place returns the line and the column, in characters, both from 1, and that line's text.
func (p Pos) Place() (line, column int, text string) {
	s := p.Source
	s.once.Do(func() {
		s.lines = []int32{0}
		for i := range len(s.Text) {
			if s.Text[i] == '\n' {
				s.lines = append(s.lines, int32(i+1))
			}
		}
	})
	line = sort.Search(len(s.lines), func(i int) bool { return s.lines[i] > p.Offset })
	start := s.lines[line-1]
	text, _, _ = strings.Cut(s.Text[start:], "\n")
	before := strings.TrimPrefix(s.Text[start:p.Offset], byteOrderMark)
	return line, utf8.RuneCountInString(before) + 1, strings.TrimSuffix(strings.TrimPrefix(text, byteOrderMark), "\r")
}

func (p Pos) String() string {
	line, column, _ := p.Place()
	return fmt.Sprintf("%s:%d:%d", p.Source.Name, line, column)
}

// Rule names a kind of error, such as "type-mismatch". Programs match on it.
type Rule string

// The rules of this package.
const (
	RuleSyntax Rule = "syntax"
	RuleLimit  Rule = "limit"
)

// Error is something wrong at one place in a program.
type Error struct {
	Pos
	Rule          Rule
	Message, Hint string
}

// Errorf makes an error at p.
func (p Pos) Errorf(rule Rule, format string, args ...any) *Error {
	return &Error{Pos: p, Rule: rule, Message: fmt.Sprintf(format, args...)}
}

// Fix sets the hint.
func (e *Error) Fix(format string, args ...any) *Error {
	e.Hint = fmt.Sprintf(format, args...)
	return e
}

func (e *Error) Error() string { return e.String() + ": " + e.Message }
