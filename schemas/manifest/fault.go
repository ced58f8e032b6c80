package manifest

import (
	"fmt"
	"strings"

	"github.com/bailey-runtime/bailey/schemas/problem"
)

// The reasons of this package's problems.
const (
	// ReasonInvalid marks a manifest, or a value for one, that is malformed.
	ReasonInvalid problem.Reason = "invalid_manifest"
	// ReasonTooNew marks a manifest in a later format than Version.
	ReasonTooNew problem.Reason = "manifest_too_new"
	// ReasonWidens marks a child that asks for more than its parent has.
	ReasonWidens problem.Reason = "widens"
)

func invalid(format string, args ...any) *problem.Problem {
	return problem.Invalid(ReasonInvalid, format, args...)
}

// field is the path to a value, such as "budget.max_commands" or "mounts[2]".
// The whole manifest is "".
type field string

func (f field) dot(name string) field {
	if f == "" {
		return field(name)
	}
	return f + "." + field(name)
}

func (f field) index(i int) field { return field(fmt.Sprintf("%s[%d]", string(f), i)) }

func (f field) String() string {
	if f == "" {
		return "the manifest"
	}
	return string(f)
}

// fault is a broken rule, with the field to blame, so that Parse can point at it.
type fault struct {
	field   field
	problem *problem.Problem
}

// blame makes a fault whose message starts with the field's name.
func blame(f field, fix, format string, args ...any) *fault {
	return &fault{f, invalid("%s %s", f, fmt.Sprintf(format, args...)).Fix("%s", fix)}
}

// position is a place in a document. Both count from 1; columns count characters.
type position struct{ line, column int }

// positionAfter is the place of whatever follows text.
func positionAfter(text string) position {
	lastLine := text[strings.LastIndexByte(text, '\n')+1:]
	return position{strings.Count(text, "\n") + 1, len([]rune(lastLine)) + 1}
}

// mark returns a copy of p that says where it is.
func (at position) mark(p *problem.Problem) error {
	marked := *p
	marked.Message = fmt.Sprintf("line %d, column %d: %s", at.line, at.column, p.Message)
	return &marked
}
