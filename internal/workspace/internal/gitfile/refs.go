package gitfile

import (
	"bytes"
	"strings"

	"github.com/bailey-runtime/bailey/internal/lazy"
)

// Head is the name of the ref that is checked out.
const Head = "HEAD"

// Target is what a ref holds: an object's id, or "ref: " and another ref's
// name. The empty Target is a ref that does not exist.
type Target string

// Malformed stands for a ref that Git could not read.
const Malformed Target = "malformed"

// Refs maps full names to targets, whether the refs are packed or loose.
type Refs map[string]Target

var (
	objectID   = lazy.Regexp(`^([0-9a-f]{40}|[0-9a-f]{64})$`)
	badRefPart = lazy.Regexp(`[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|/\.|\.lock(/|$)|[./]$`)
)

// ValidRef reports whether name is a ref that may be taken from a box. Those
// under refs/replace are not: they make Git show one commit in place of another.
func ValidRef(name string) bool {
	return strings.HasPrefix(name, "refs/") && !strings.HasPrefix(Fold(name)+"/", "refs/replace/") &&
		!badRefPart().MatchString(name) && !InDotGit(name)
}

// ParseTarget reads HEAD or a loose ref.
func ParseTarget(data []byte) Target {
	text := strings.TrimSpace(string(data))
	if name, symbolic := strings.CutPrefix(text, "ref: "); symbolic && ValidRef(name) || objectID().MatchString(text) {
		return Target(text)
	}
	return Malformed
}

// Branch returns the name that a symbolic target points to, or "".
func (t Target) Branch() string {
	if name, ok := strings.CutPrefix(string(t), "ref: "); ok {
		return name
	}
	return ""
}

// ParsePacked reads packed-refs, and reports whether it is well formed.
func ParsePacked(data []byte) (Refs, bool) {
	refs := Refs{}
	for line := range bytes.Lines(data) {
		if line[0] == '#' || line[0] == '^' {
			continue
		}
		id, name, found := strings.Cut(strings.TrimSpace(string(line)), " ")
		if !found || !objectID().MatchString(id) {
			return nil, false
		}
		if ValidRef(name) {
			refs[name] = Target(id)
		}
	}
	return refs, true
}

// WithoutPacked returns packed-refs less the named refs.
func WithoutPacked(data []byte, names map[string]bool) []byte {
	kept, drop := []byte{}, false
	for line := range bytes.Lines(data) {
		if line[0] != '^' { // a peeled tag goes with the line before it
			_, name, _ := strings.Cut(strings.TrimSpace(string(line)), " ")
			drop = names[name]
		}
		if !drop {
			kept = append(kept, line...)
		}
	}
	return kept
}

// AppendLog returns the reflog ours, followed by the lines of theirs that are
// in neither it nor base.
func AppendLog(base, ours, theirs []byte) []byte {
	known := map[string]bool{}
	for _, log := range [][]byte{base, ours} {
		for line := range bytes.Lines(log) {
			known[string(line)] = true
		}
	}
	merged := append([]byte{}, ours...)
	for line := range bytes.Lines(theirs) {
		if !known[string(line)] && bytes.HasSuffix(line, []byte("\n")) {
			merged = append(merged, line...)
		}
	}
	return merged
}
