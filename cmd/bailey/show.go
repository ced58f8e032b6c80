package main

import (
	"context"
	"fmt"
	"io"
	"math"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/bailey-runtime/bailey/client"
	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/schemas/manifest"
)

const screenWidth, headingWidth = 100, 13

func (a *app) showCommand() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use: "show RUN", Short: "Show what a run did, in one screen",
		Long:    "Show what a run did, in one screen. RUN is an id, a unique prefix of one, or last.\nIf the chain is broken, that comes first, and the exit status is 8.",
		Example: "  bailey show last\n  bailey show last --all",
	}
	cmd.Flags().BoolVarP(&all, "all", "a", false, "list as much as a report does")
	return a.onRun(cmd, func(ctx context.Context, run subject) error {
		_ = a.warnOfLog(run.client.GlanceAtLog(ctx)) // it has been printed
		r, broken := run.Report(ctx, client.ReportOptions{})
		if broken != nil && (a.json || r.Summary.Chain.Broken == nil) {
			return broken
		}
		data := struct {
			client.Report
			Manifest     manifest.Manifest `json:"manifest"`
			ChangedFiles *uint64           `json:"changed_files,omitempty"`
		}{Report: r, Manifest: r.Run.Manifest()}
		if files := r.Summary.Files; files.Unavailable == "" || files.Changed > 0 {
			data.ChangedFiles = &files.Changed
		}
		if err := result(&a.printer, data, func(w io.Writer) { screen{w, r, all}.show() }); err != nil {
			return err
		}
		return broken
	})
}

// screen prints a report as rows under headings.
type screen struct {
	w io.Writer
	client.Report
	all bool
}

// room is how many items, or bytes, to print of something that a screen has little room for.
func (s screen) room(little int) int {
	if s.all {
		return math.MaxInt
	}
	return little
}

// rows prints the lines that are not empty. It wraps between words, and indents, so no text can pass for a heading.
func (s screen) rows(heading string, lines ...string) {
	for _, line := range lines {
		if line == "" {
			continue
		}
		fmt.Fprintf(s.w, "%-*s", headingWidth-1, heading)
		column := headingWidth - 1
		for word := range strings.SplitSeq(printable.Line(line), " ") {
			width := 1 + utf8.RuneCountInString(word)
			if column+width > screenWidth && column > headingWidth+1 {
				column = headingWidth + 1
				fmt.Fprintf(s.w, "\n%*s", column, "")
			}
			fmt.Fprint(s.w, " "+word)
			column += width
		}
		fmt.Fprintln(s.w)
		heading = ""
	}
}

// whole prints a line under the last heading, and does not wrap it.
func (s screen) whole(line string) {
	fmt.Fprintf(s.w, "%*s%s\n", headingWidth, "", printable.Line(line))
}

// brief is text that a screen gives about so many bytes.
func (s screen) brief(text string, little int) string {
	return printable.Clip(printable.Line(printable.Clip(text, 2000)), s.room(little))
}

func (s screen) show() {
	s.verdict()
	fmt.Fprintln(s.w)
	s.request()
	if s.Run.Started != nil {
		fmt.Fprintln(s.w)
		s.activity()
	}
}

func (s screen) verdict() {
	if broken := s.Summary.Chain.Broken; broken != nil {
		s.rows("BROKEN", broken.Message, "do not trust this record; what follows is only the part that verified")
	}
	if s.Ended() || s.Summary.Chain.Broken == nil {
		s.rows("state", describeOutcome(s.Status))
		s.rows("waiting", waitingFor(s.Run))
	} else {
		s.rows("state", "unknown")
	}
	if s.Problem != nil {
		s.rows("why", s.brief(s.Problem.Message, 600))
		s.rows("hint", s.brief(s.Problem.Hint, 600))
	}
	listed := s.Findings[:min(len(s.Findings), s.room(10))]
	for _, finding := range listed {
		s.rows("finding", fmt.Sprintf("%s: %s", finding.Place, finding.Message))
	}
	s.rows("", more(uint64(len(s.Findings)-len(listed)+s.FindingsOmitted), "finding"))
	if s.Run.Started != nil {
		wall := map[bool]string{true: "a security boundary", false: "NO security boundary"}[s.SecurityBoundary]
		if n := s.Summary.Family.Unwalled; n > 0 {
			wall += "; " + plural(n, "run", "runs") + " below it had NONE"
		}
		s.rows("box", fmt.Sprintf("%s on %s, %s", s.Rung, s.Host, wall))
	}
	record := s.Summary.Record()
	s.rows("audit", strings.TrimPrefix(record.Title, "Chain ")+": "+strings.TrimSuffix(record.Detail, "."))
	s.rows("budgets", s.budgets()...)
}

func (s screen) request() {
	run := string(s.RunID)
	if !s.RequestedAt.IsZero() {
		run += ", requested " + s.RequestedAt.Local().Format(time.DateTime)
	}
	if s.Run.Admission != nil {
		run += ", manifest " + s.ManifestID.Short()
	}
	s.rows("run", run)
	s.rows("parent", describeParent(s.Status))
	s.rows("goal", s.brief(s.Run.Manifest().Goal.Description, 160))
	s.rows("command", s.brief(describeProgram(s.Status), screenWidth-headingWidth))
	s.rows("workspace", s.brief(s.Run.Request.Workspace.Origin, 160))
	s.rows("continues", string(s.Run.Request.Workspace.From))
	if s.Run.Admission != nil {
		s.rows("checked", describeCheck(s.Status))
	}
	if c := s.Capsule; c != nil {
		s.rows("capsule", fmt.Sprintf("%s@%s, archive %s, signed by %s", c.Name, c.Version, c.ContentHash.Short(), c.Signer))
	}
	s.rows("revoked", strings.Join(texts(s.Revoked), ", "))
	if s.Image != "" {
		s.rows("image", printable.Shell(string(s.Run.Request.Image())))
	}
	if s.Run.Started != nil {
		s.rows("limits", s.brief(describeLimits(s.Run.Manifest(), s.Rung, s.Limits)+describeCommandLimit(s.Status), 400))
	}
}

// more is empty if nothing was left out.
func more(n uint64, noun string) string {
	if n == 0 {
		return ""
	}
	return "and " + plural(n, "more "+noun, "more "+noun+"s")
}
