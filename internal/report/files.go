package report

import (
	"bytes"
	"errors"
	"strconv"
	"strings"

	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/internal/workspace"
)

const (
	maxFiles = 200
	// What is kept of a diff: lines of one file, lines and bytes of all, and bytes of one line.
	maxFileLines, maxDiffLines, maxDiffBytes, maxLineBytes = 400, 4000, 256 << 10, 400
	// maxDiffRead is how much of a diff is counted.
	maxDiffRead = 16 << 20
	// maxHeader holds two quoted paths.
	maxHeader = 40 << 10
)

// Files is what a run did to its workspace.
type Files struct {
	// Unavailable says why there is no list, or why the diff stops short.
	Unavailable string `json:"unavailable,omitempty"`
	Changed     uint64 `json:"changed"`
	Listed      []File `json:"listed,omitempty"`
	RefsMoved   bool   `json:"refs_moved,omitzero"`
	// Added and Removed count lines. If Partial is set, there may be more.
	Added   uint64 `json:"lines_added"`
	Removed uint64 `json:"lines_removed"`
	Partial bool   `json:"partial,omitzero"`
}

// Omitted counts the changed files that are not listed.
func (f Files) Omitted() uint64 { return f.Changed - uint64(len(f.Listed)) }

// File is one changed file.
type File struct {
	workspace.Change
	Added   uint64 `json:"lines_added"`
	Removed uint64 `json:"lines_removed"`
	// Note says why its lines are not counted.
	Note string `json:"note,omitempty"`
	// Lines are the first of its diff, and Omitted counts the others.
	Lines   []string `json:"-"`
	Omitted uint64   `json:"-"`
}

const notCompared = "not compared"

// ErrEnough is how a Diff tells its writer to stop.
var ErrEnough = errors.New("the rest of the diff is not needed")

// Diff reads what workspace.Diff writes, and keeps a bounded part.
type Diff struct {
	files  Files
	byPath map[string]*File
	file   *File
	inHunk bool
	line   []byte

	read, keptLines, keptBytes int
}

// NewDiff is ready for the diff of these changes.
func NewDiff(changes workspace.ChangeSet) *Diff {
	d := &Diff{byPath: map[string]*File{}, file: &File{}, files: Files{
		Changed: uint64(len(changes.Files)), RefsMoved: changes.RefsMoved, Listed: make([]File, min(len(changes.Files), maxFiles)),
	}}
	for i := range d.files.Listed {
		change := changes.Files[i]
		d.byPath[change.Path] = &d.files.Listed[i]
		change.Path = printable.Clip(change.Path, maxName)
		d.files.Listed[i] = File{Change: change, Note: notCompared}
	}
	return d
}

// Files is the result, given the error with which the diff ended.
func (d *Diff) Files(err error) Files {
	if d.files.Partial = err != nil; err != nil && !errors.Is(err, ErrEnough) {
		d.files.Unavailable = err.Error()
	}
	return d.files
}

func (d *Diff) Write(p []byte) (int, error) {
	for part := range bytes.Lines(p) {
		text, whole := bytes.CutSuffix(part, []byte("\n"))
		d.line = append(d.line, text[:min(len(text), maxHeader-len(d.line))]...)
		if d.read += len(part); d.read > maxDiffRead || whole && !d.take(string(d.line)) {
			return 0, ErrEnough
		}
		if whole {
			d.line = d.line[:0]
		}
	}
	return len(p), nil
}

// take is false at the first file that is not listed. A file's content cannot
// pass for a header, since each of its lines has a sign before it.
func (d *Diff) take(line string) bool {
	for start, note := range map[string]string{"diff --git ": "", "Binary files ": "binary", "Files ": "too large to compare"} {
		if names, found := strings.CutPrefix(line, start); found {
			if d.file, d.inHunk = d.byPath[pathIn(names)], false; d.file == nil {
				return false
			}
			d.file.Note = note
			return true
		}
	}
	d.inHunk = d.inHunk || strings.HasPrefix(line, "@@")
	switch {
	case line == "", !d.inHunk && (!strings.Contains(line, " mode ") || strings.HasSuffix(line, "file mode 100644") || line[0] == '+' || line[0] == '-'):
		return true
	case line[0] == '+':
		d.file.Added++
		d.files.Added++
	case line[0] == '-':
		d.file.Removed++
		d.files.Removed++
	}
	if len(d.file.Lines) == maxFileLines || d.keptLines == maxDiffLines || d.keptBytes >= maxDiffBytes {
		d.file.Omitted++
		return true
	}
	if len(line) > maxLineBytes {
		line = line[:maxLineBytes] + " [line cut]"
	}
	d.file.Lines = append(d.file.Lines, line)
	d.keptLines++
	d.keptBytes += len(line)
	return true
}

// pathIn reads the path from a header's pair of names.
func pathIn(names string) string {
	names = strings.TrimPrefix(names, "/dev/null and ")
	name, _, _ := strings.Cut(names, " ")
	if quoted, err := strconv.QuotedPrefix(names); err == nil {
		name, _ = strconv.Unquote(quoted) // QuotedPrefix has checked it.
	}
	_, path, _ := strings.Cut(name, "/")
	return path
}
