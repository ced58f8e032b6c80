package fold_test

import (
	"testing"

	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/lexicon"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/visit"
)

func TestWhichVisitsARunTakes(t *testing.T) {
	exec := visit.Order{Exec: &visit.Exec{}}
	read, write := visit.Order{File: &visit.File{Verb: visit.Read}}, visit.Order{File: &visit.File{Verb: visit.Write}}
	wide := grant.Grant{Filesystem: grant.FilesystemReadWrite, Exec: grant.ExecSandboxed}
	for name, c := range map[string]struct {
		request event.RunRequested
		given   grant.Grant
		order   visit.Order
		want    problem.Reason
	}{
		"a command":            {given: wide, order: exec},
		"a command, exec None": {given: grant.Grant{Filesystem: grant.FilesystemFull}, order: exec, want: visit.NotGranted},
		"a write, exec None":   {given: grant.Grant{Filesystem: grant.FilesystemReadWrite}, order: write},
		"a read, ReadOnly":     {given: grant.Grant{Filesystem: grant.FilesystemReadOnly}, order: read},
		"a write, ReadOnly":    {given: grant.Grant{Filesystem: grant.FilesystemReadOnly}, order: write, want: visit.NotGranted},
		"a read, None":         {order: read, want: visit.NotGranted},
		"a child":              {event.RunRequested{Parent: &event.Parent{}}, wide, read, visit.Closed},
		"a Lex program":        {event.RunRequested{Program: event.Program{Lex: &lexicon.Invocation{}}}, wide, exec, visit.Closed},
		"a capsule":            {event.RunRequested{Program: event.Program{Capsule: &event.Capsule{}}}, wide, write, visit.Closed},
	} {
		if why := (fold.Run{Request: c.request}).Welcomes(c.order, c.given); (why == nil) != (c.want == "") || why != nil && why.Reason != c.want {
			t.Errorf("%s: %v, and not %q", name, why, c.want)
		}
	}
}
