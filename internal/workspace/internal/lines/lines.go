// Package lines compares and merges texts line by line. Its diff anchors on
// lines that occur once, and so takes O(n log n) time on any input.
package lines

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/rogpeppe/go-internal/diff"
)

// Hunks returns a unified diff of two texts, without its header.
func Hunks(before, after []byte) []byte {
	const headerLines = 3
	parts := bytes.SplitN(diff.Diff("a", before, "b", after), []byte("\n"), headerLines+1)
	return parts[len(parts)-1]
}

// edit replaces the base's lines from start up to end.
type edit struct {
	start, end int
	text       string
}

func edits(base, changed []byte) []edit {
	var (
		all      []edit
		text     []byte
		at, from int // the next line of base, and of changed
		open     = -1
	)
	changedLines := slices.Collect(bytes.Lines(changed))
	finish := func() {
		if open >= 0 {
			all = append(all, edit{open, at, string(text)})
		}
		open, text = -1, nil
	}
	for line := range bytes.Lines(Hunks(base, changed)) {
		if open < 0 && (line[0] == '-' || line[0] == '+') {
			open = at
		}
		switch line[0] {
		case '@':
			finish()
			var count int
			_, _ = fmt.Sscanf(string(line), "@@ -%d,%d +%d", &at, &count, &from) // Hunks wrote it
			at, from = max(at-1, 0), max(from-1, 0)
		case ' ':
			finish()
			at, from = at+1, from+1
		case '-':
			at++
		case '+':
			text = append(text, changedLines[from]...)
			from++
		}
	}
	finish()
	return all
}

// Merge combines two sets of edits to base. It fails unless each edit is on
// both sides or has an unchanged line between it and the other side's. It also
// fails if merging theirs into the result would change it again, as can happen
// among repeated lines: so a merge that is repeated does nothing.
func Merge(base, ours, theirs []byte) ([]byte, bool) {
	incoming := edits(base, theirs)
	merged, ok := combine(base, edits(base, ours), incoming)
	if !ok {
		return nil, false
	}
	again, ok := combine(base, edits(base, merged), incoming)
	return merged, ok && bytes.Equal(again, merged)
}

func combine(base []byte, a, b []edit) ([]byte, bool) {
	all := slices.Concat(a, b)
	slices.SortStableFunc(all, func(x, y edit) int { return x.start - y.start })
	baseLines := slices.Collect(bytes.Lines(base))
	merged, at := []byte{}, 0
	for i, e := range slices.Compact(all) {
		if i > 0 && e.start <= at {
			return nil, false
		}
		merged = append(append(merged, bytes.Join(baseLines[at:e.start], nil)...), e.text...)
		at = e.end
	}
	return append(merged, bytes.Join(baseLines[at:], nil)...), true
}
