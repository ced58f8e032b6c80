// Package ignore matches paths against patterns in the syntax of gitignore.
package ignore

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
)

// Pattern is one line of an ignore file.
type Pattern struct {
	Negated bool

	dirOnly  bool
	anchored bool
	segments []string // each for path.Match, or anyDepth
}

const anyDepth = "**"

// List is the patterns of one file, in order.
type List []Pattern

// Parse reads an ignore file in UTF-8 or UTF-16, with any line ending.
func Parse(data []byte) (List, error) {
	data, err := toUTF8(data)
	if err != nil {
		return nil, err
	}
	var list List
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
	for i, line := range strings.Split(text, "\n") {
		if strings.TrimSpace(line) == "" || line[0] == '#' {
			continue
		}
		p, err := Compile(line)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		list = append(list, p)
	}
	return list, nil
}

func toUTF8(data []byte) (_ []byte, err error) {
	switch {
	case bytes.HasPrefix(data, []byte("\xfe\xff")) || len(data) > 1 && data[0] == 0:
		data, err = unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewDecoder().Bytes(data)
	case bytes.HasPrefix(data, []byte("\xff\xfe")) || len(data) > 1 && data[1] == 0:
		data, err = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewDecoder().Bytes(data)
	}
	if err != nil || bytes.IndexByte(data, 0) >= 0 {
		return nil, errors.New("it is not text in UTF-8 or UTF-16")
	}
	return bytes.TrimPrefix(data, []byte("\xef\xbb\xbf")), nil
}

// Compile reads one pattern. Where Git lets a malformed pattern match nothing,
// Compile fails, since the file that it was meant for would be uploaded.
func Compile(line string) (Pattern, error) {
	var p Pattern
	text := strings.TrimRight(line, " ")
	if escapes := len(text) - len(strings.TrimRight(text, `\`)); escapes%2 == 1 && text != line {
		text += " "
	}
	text, p.Negated = strings.CutPrefix(text, "!")
	text, p.dirOnly = strings.CutSuffix(text, "/")
	p.anchored = strings.Contains(text, "/")
	text = strings.TrimPrefix(strings.TrimPrefix(text, "./"), "/")
	if text == "" {
		return Pattern{}, fmt.Errorf("%.80q names nothing", line)
	}
	for segment := range strings.SplitSeq(text, "/") {
		glob, err := translate(segment)
		if err != nil {
			return Pattern{}, fmt.Errorf("%.80q %w", line, err)
		}
		if len(glob) > 2 && strings.Trim(glob, "*") == "" {
			glob = anyDepth
		}
		p.segments = append(p.segments, glob)
	}
	// "a/**" is everything inside a, and not a itself.
	if p.segments[len(p.segments)-1] == anyDepth {
		p.segments = append(p.segments, "*")
	}
	return p, nil
}

// Match reports whether p matches a slash-separated path itself, as opposed to
// one of its parents.
func (p Pattern) Match(name string, isDir bool) bool {
	if p.dirOnly && !isDir || !matchSegment(p.segments[len(p.segments)-1], path.Base(name)) {
		return false
	}
	if !p.anchored {
		return true
	}
	// Going back only to the latest "**" keeps the time quadratic at worst.
	parts := strings.Split(name, "/")
	next, retryAt, retryFrom := 0, -1, 0
	for i := 0; i < len(parts); {
		switch {
		case next < len(p.segments) && p.segments[next] == anyDepth:
			next++
			retryAt, retryFrom = next, i
		case next < len(p.segments) && matchSegment(p.segments[next], parts[i]):
			next, i = next+1, i+1
		case retryAt < 0:
			return false
		default:
			retryFrom++
			next, i = retryAt, retryFrom
		}
	}
	return next == len(p.segments)
}

func matchSegment(glob, name string) bool {
	matched, _ := path.Match(glob, name) // translate has checked the glob
	return matched
}

// Names reports whether p says something about a file's name, which "*" and
// "dir/**" do not.
func (p Pattern) Names() bool { return strings.Trim(p.segments[len(p.segments)-1], "*") != "" }

// Last returns the pattern that decides about a path, if any does.
func (l List) Last(name string, isDir bool) (Pattern, bool) {
	for _, p := range slices.Backward(l) {
		if p.Match(name, isDir) {
			return p, true
		}
	}
	return Pattern{}, false
}
