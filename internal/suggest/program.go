package suggest

import (
	"slices"

	"github.com/bailey-runtime/bailey/internal/lex/gate"
	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/lexicon"
	"github.com/bailey-runtime/bailey/schemas/manifest"
)

// program keeps the levels that a run's own program may need.
func (d *draft) program(r *Run, level detail) {
	if own, found := r.state.Installed(""); found {
		d.Grant, d.Signers = d.given.Grant, appendNew(d.Signers, own.Signer)
		d.loosen(d.given.EgressPolicy())
		d.review.add("grant", "kept, with the egress list: a capsule is never run with less than its contract declares")
		return
	}
	levels := grant.Grant{Filesystem: d.given.Grant.Filesystem, Exec: d.given.Grant.Exec}
	if r.state.Request.Program.Idle && r.visited.Exec == grant.ExecNone {
		// Nothing ran in it, and a transfer stays in the workspace.
		levels.Filesystem = min(levels.Filesystem, grant.FilesystemReadWrite)
		d.Grant = d.Grant.Join(r.confined(r.visited, levels))
		return
	}
	if report, err := r.checkLex(d.given); r.state.Request.Program.Lex != nil && err == nil {
		d.Grant = d.Grant.Join(report.Needs)
		if level > byRequest {
			d.keepNamed(r, report.Hosts)
		}
		if report.Needs.Exec == grant.ExecNone {
			d.Grant = d.Grant.Join(r.confined(report.Needs, levels))
			if report.Needs.Filesystem > grant.FilesystemNone {
				d.review.add("grant", "the levels cover all that the Lex program can reach, called or not; Full stays where a file could need it")
			}
			return
		}
	}
	d.Grant = d.Grant.Join(levels)
	d.flagLevels(r, levels)
}

// confined is the levels of a run that starts no program, and so needs no more than its source or its record shows.
func (r *Run) confined(needs, given grant.Grant) grant.Grant {
	if needs.Filesystem >= grant.FilesystemReadWrite {
		needs.Filesystem = given.Filesystem // It may write outside the workspace.
	}
	if needs.Filesystem > grant.FilesystemNone && given.Exec == grant.ExecFull {
		needs.Exec = given.Exec // It may open what only root can.
	}
	if !r.state.Request.Workspace.Files.Workspace.IsZero() {
		needs.Filesystem = max(needs.Filesystem, grant.FilesystemReadOnly)
	}
	return needs
}

func (d *draft) flagLevels(r *Run, levels grant.Grant) {
	wrote := r.wrote || slices.ContainsFunc(d.runs, func(other *Run) bool { return other.wrote })
	switch fs := levels.Filesystem; {
	case fs == grant.FilesystemFull:
		d.review.add("grant.filesystem", "Full is kept: writes outside the workspace are not recorded; try ReadWrite")
	case fs == grant.FilesystemReadWrite && !wrote:
		d.review.add("grant.filesystem", "ReadWrite is kept: no checkpoint shows a change, but a write that was undone would not show; try ReadOnly")
	case fs == grant.FilesystemReadOnly:
		d.review.add("grant.filesystem", "ReadOnly is kept: reads of the workspace are not recorded")
	}
	if levels.Exec != grant.ExecNone {
		d.review.add("grant.exec", "%s is kept: what a program starts, and as whom, is not recorded", levels.Exec)
	}
}

// keepNamed keeps what was given of the hosts in a Lex program's source, since the checker refuses it without them.
func (d *draft) keepNamed(r *Run, hosts []string) {
	for _, text := range hosts {
		entry, err := egress.Parse(text)
		if err != nil {
			continue
		}
		named := []egress.Entry{entry}
		if !d.given.EgressPolicy().Covers(entry) {
			// A label with no port is content with any.
			if every, err := egress.Parse(text + ":*"); err == nil {
				entry = every
			}
			named = parts(d.given.Egress, entry)
		}
		d.keepReach(r, egress.Policy{Entries: named}, "the Lex program's source")
	}
}

// parts is what the entries allow of another.
func parts(entries []egress.Entry, of egress.Entry) (shared []egress.Entry) {
	for _, entry := range entries {
		if part, overlaps := entry.Intersect(of); overlaps {
			shared = appendNew(shared, part)
		}
	}
	return shared
}

// checkLex is the checker's verdict on the run's Lex program under m. A run with none passes.
func (r *Run) checkLex(m manifest.Manifest) (lexicon.Report, error) {
	program := r.state.Request.Program.Lex
	if program == nil {
		return lexicon.Report{}, nil
	}
	bundle, err := program.Bundle()
	if err != nil {
		return lexicon.Report{}, err
	}
	report, refused := gate.Check(gate.Request{Bundle: bundle, Manifest: m, Function: program.Function, Args: program.Args, ToRun: true})
	if refused != nil {
		return report, refused
	}
	return report, nil
}
