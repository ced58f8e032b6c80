package client

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/bailey-runtime/bailey/internal/chain"
	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/internal/report"
	"github.com/bailey-runtime/bailey/internal/trail"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// maxReportedChildren is how many runs of the tree below it a Summary lists.
const maxReportedChildren = 200

// Summary is what a run did, in a size that does not grow with its chain. Its
// WriteHTML makes the page of `bailey report`. Its text is raw: escape it to show it.
type Summary = report.Summary

// Report is a run's status, with its children's own children, and its summary.
type Report struct {
	Status
	Summary Summary `json:"summary"`
}

// ReportOptions say what to read besides the chain and the files.
type ReportOptions struct {
	// Output reads all the output that is stored, to keep its end.
	Output bool
}

// Report reads the run's chain once, and sums it up. Files and output that
// cannot be read are no error: the summary says why they are missing. If the
// chain or a child's is broken, that is the error and also Summary.Chain.Broken,
// and the report covers the entries that verified.
func (r *Run) Report(ctx context.Context, options ReportOptions) (Report, error) {
	var printed report.Output
	// Not the handle's own output, whose position a Follow may be using.
	out := r.c.Run(r.ID()).newOutput(Watcher{
		Stdout: &printed.Stdout, Stderr: &printed.Stderr, Gap: func(_ event.Stream, bytes uint64) { printed.Gone += bytes },
	})
	var reader summaryReader
	rec, err := r.read(ctx, func(l trail.Line) error {
		out.Note(l.Event)
		reader.add(l)
		return nil
	})
	if err != nil && !problem.Is(err, chain.Broken) {
		return Report{}, err
	}
	s, chains := rec.status(), maxTreeChains
	if err := r.c.descend(ctx, s.RunID, s.Children, &chains); err != nil {
		return Report{}, err
	}
	family := report.Family{Total: s.Spawns + s.ToolCalls, Denied: s.DeniedBelow}
	err = cmp.Or(err, flatten(s.Family, 0, &family))
	record := report.Chain{Entries: s.AuditEntries, Head: s.AuditHead, Signer: rec.Head.Signer, Known: rec.pinned}
	if err != nil {
		record.Broken, s.AuditVerified, s.AuditAuthenticated = problem.From(err), false, false
	}
	summary := reader.Summary(s.Run, record, time.Now())
	if options.Output && s.Run.Started != nil {
		unread := r.c.notForReaders("read output")
		if unread == nil {
			unread = r.c.explain(out.Finish(ctx))
		}
		if unread != nil {
			printed.Unavailable = unread.Error()
		}
	}
	summary.Family, summary.Files, summary.Output = family, r.c.summariseFiles(ctx, s), printed
	if ctx.Err() != nil {
		return Report{}, ctx.Err()
	}
	return Report{s, summary}, err
}

// summaryReader gives a Builder the lines of a chain that verified.
type summaryReader struct {
	report.Builder
	request event.RunRequested
	next    uint64
}

func (s *summaryReader) add(l trail.Line) {
	var entry struct {
		Seq     uint64
		Time    time.Time
		Verdict event.Verdict
	}
	if json.Unmarshal(l.Text, &entry) != nil || l.Event == nil && (entry.Seq != s.next || entry.Verdict == event.Accepted) {
		return // junk, the seal, or a line past a break
	}
	switch data := l.Event.(type) {
	case event.RunRequested:
		s.request = data
	case event.EffectDenied:
		l.Event = withHintFor(s.request, data)
	}
	s.next = entry.Seq + 1
	s.Add(report.Entry{Time: entry.Time, Verdict: entry.Verdict, Data: l.Event})
}

func (c *Client) summariseFiles(ctx context.Context, s Status) report.Files {
	changes, err := c.Changes(ctx, s)
	if err != nil {
		return report.Files{Unavailable: err.Error()}
	}
	diff := report.NewDiff(changes)
	if len(changes.Files) > 0 {
		err = c.Diff(ctx, s, diff)
	}
	return diff.Files(err)
}

// flatten adds a tree to a summary's list. It returns the first broken chain that it meets.
func flatten(f Family, depth int, into *report.Family) (broken error) {
	into.Omitted += f.ChildrenOmitted
	into.Unread += f.ChildrenOmitted
	for _, c := range f.Children {
		if c.broken != nil && broken == nil {
			broken = problem.Refused(chain.Broken, "child %s: %v", c.RunID, c.broken).Fix("see `bailey audit verify %s`", c.RunID)
		}
		if into.Irreversible += c.Irreversible; c.unread {
			into.Unread++
		}
		if c.Rung != "" && !c.SecurityBoundary {
			into.Unwalled++
		}
		if len(into.Children) == maxReportedChildren {
			into.Omitted++
		} else {
			into.Children = append(into.Children, report.Child{
				Run: c.RunID, Depth: depth, What: cmp.Or(string(c.Tool), printable.Clip(printable.Shell(c.Command...), 120)), Tool: c.Tool != "",
				Outcome: c.Outcome, ExitCode: c.ExitCode, Problem: c.Problem, Rung: c.Rung, SecurityBoundary: c.SecurityBoundary,
				Cost: c.Cost, Denied: c.Denials, Irreversible: c.Irreversible,
			})
		}
		broken = cmp.Or(broken, flatten(c.Family, depth+1, into))
	}
	return broken
}
