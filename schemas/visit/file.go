package visit

import (
	"io/fs"
	"path"
	"strings"
	"unicode/utf8"

	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Workspace is the only directory whose files a visit moves.
const Workspace = "/workspace"

// Verb is what is done to a path.
type Verb string

// The verbs.
const (
	// Read gives the file on stdout.
	Read Verb = "read"
	// Write takes the file from stdin. It appears whole, or not at all.
	Write Verb = "write"
	// List gives a line of JSON for each Entry of a directory, or for the path itself if it is none.
	List Verb = "list"
)

// File is one transfer.
type File struct {
	Verb Verb `json:"verb"`
	// Path is as Local returns it.
	Path string `json:"path"`
	// Tree reads or writes a directory's contents, as a tar archive.
	Tree bool `json:"tree,omitzero"`
	// Self lists a directory as one Entry, and not what it holds.
	Self bool `json:"self,omitzero"`
	// Offset is where the reading of a file starts.
	Offset int64 `json:"offset,omitzero"`
	// Size is the exact length of a file to write, and unless zero the most to read of one.
	Size int64 `json:"size,omitzero"`
	// Mode, unless zero, is the permissions of a file that is written, or of a tree's top if that is new.
	Mode fs.FileMode `json:"mode,omitzero"`
}

// Kind is the type of an Entry.
type Kind string

// The kinds.
const (
	Regular   Kind = "file"
	Directory Kind = "directory"
	Link      Kind = "link"
	// Special is a FIFO, a socket or a device, none of which is ever opened.
	Special Kind = "special"
)

// Entry is one name in a directory. Its text is the box's: escape it before it
// reaches a terminal. Bytes that are not UTF-8 are shown as U+FFFD.
type Entry struct {
	Name string `json:"name"`
	Kind Kind   `json:"kind"`
	// Size is a file's, and otherwise zero.
	Size int64 `json:"size"`
	// Mode holds only permissions.
	Mode fs.FileMode `json:"mode"`
	// Target is where a link points.
	Target string `json:"target,omitempty"`
}

// The reasons why a path cannot be read or written.
const (
	NoSuchFile problem.Reason = "file_missing"
	// IsDirectory means that a file was asked for, and NotDirectory the opposite.
	IsDirectory  problem.Reason = "is_a_directory"
	NotDirectory problem.Reason = "not_a_directory"
	// NotRegular means that the path is of the Special kind.
	NotRegular problem.Reason = "not_a_regular_file"
	Forbidden  problem.Reason = "permission_denied"
	DiskFull   problem.Reason = "disk_full"
	// Broken means that what arrived was cut short, or is not what was announced.
	Broken problem.Reason = "transfer_failed"
)

// Local cleans a path that is relative to Workspace, or absolute and inside it.
// It knows nothing of links, which the box refuses to follow out.
func Local(name string) (string, error) {
	if len(name) > MaxPath || strings.ContainsRune(name, 0) || !utf8.ValidString(name) {
		return "", problem.Invalid(BadOrder, "the path %.80q is over %d bytes, holds a NUL byte or is not UTF-8", name, MaxPath).
			Fix("copy the directory that holds it")
	}
	clean := path.Clean(name)
	if clean == Workspace {
		return ".", nil
	}
	if clean = strings.TrimPrefix(clean, Workspace+"/"); !fs.ValidPath(clean) {
		return "", problem.Refused(Outside, "the path %.200q leaves the workspace", name).Fix("name a path inside %s", Workspace)
	}
	return clean, nil
}
