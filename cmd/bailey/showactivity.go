package main

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/bailey-runtime/bailey/internal/printable"
	summary "github.com/bailey-runtime/bailey/internal/report"
)

func (s screen) activity() {
	s.rows("attempts", s.attempts()...)
	s.rows("spend", s.chart()...)
	s.rows("hosts", s.table(s.Summary.Hosts, "call", func(row summary.Row) string {
		return fmt.Sprintf("%s, %s sent, %s received", plural(row.Count, "call", "calls"), printable.Size(row.Sent), printable.Size(row.Received))
	})...)
	s.rows("execs", s.execs()...)
	s.rows("transfers", s.table(s.Summary.Transfers, "transfer", times)...)
	s.denials()
	s.rows("irreversible", s.irreversible()...)
	s.children()
	s.rows("files", s.files()...)
}

func (s screen) budgets() (lines []string) {
	const cells, half = 10, 42
	var line string
	for i, b := range s.Summary.Budgets {
		text := fmt.Sprintf("%s %s %s", strings.Replace(strings.ToLower(b.Unit.Name()), "api", "API", 1), b.Rounded(), b.Limit())
		if filled := int(math.Ceil(b.Share() * cells)); b.Cap != nil {
			text += " " + strings.Repeat("█", filled) + strings.Repeat("░", cells-filled)
		}
		if i%2 == 0 {
			line = fmt.Sprintf("%-*s  ", half, text)
		} else {
			lines = append(lines, line+text)
		}
	}
	if s.UnsettledCalls > 0 {
		lines = append(lines, plural(s.UnsettledCalls, "model call", "model calls")+" of unknown cost")
	}
	return lines
}

func (s screen) attempts() (lines []string) {
	kept := s.Summary.Attempts.Kept()
	shown := kept[len(kept)-min(len(kept), s.room(2)):]
	if earlier := uint64(len(kept)-len(shown)) + s.Summary.Attempts.Omitted; earlier > 0 {
		lines = append(lines, fmt.Sprintf("%d not listed; %s in all", earlier, plural(s.Checkpoints, "checkpoint", "checkpoints")))
	}
	for _, a := range shown {
		line := fmt.Sprintf("%d: %s, %s, %s", a.Number, span(cmp.Or(a.To, s.Summary.To).Sub(a.From)),
			plural(a.Checkpoints, "checkpoint", "checkpoints"), cmp.Or(a.End, "no end on record"))
		lines = append(lines, s.brief(line, screenWidth-headingWidth))
	}
	return lines
}

func (s screen) execs() (lines []string) {
	x := s.Summary.Execs
	shown := x.Kept()
	if shown = shown[len(shown)-min(len(shown), s.room(3)):]; uint64(len(shown)) < x.All.Count {
		lines = append(lines, fmt.Sprintf("%d in all, %d failed; %d not listed", x.All.Count, x.All.Failed, x.All.Count-uint64(len(shown))))
	}
	for _, e := range shown {
		// The status comes first, where no command can pass for one.
		lines = append(lines, s.brief(strings.TrimSuffix(e.Status()+", "+e.Took(), ", ")+": "+e.Command, screenWidth-headingWidth))
		if e.Why != "" {
			lines = append(lines, "  "+s.brief(e.Why, screenWidth-headingWidth-2))
		}
	}
	return lines
}

// chart draws spending in two rows of blocks, from nothing to the total.
func (s screen) chart() []string {
	const columns = 48
	b, used := s.Summary.Charted()
	if !used {
		return nil
	}
	blocks, whole := []rune(" ▁▂▃▄▅▆▇█"), s.Summary.To.Sub(s.Summary.From)
	var upper, lower []rune
	for i := range time.Duration(columns) {
		spent := s.Summary.SpentBy(b.Unit, whole-whole/columns*(columns-1-i))
		eighths := int(math.Ceil(16 * float64(min(spent, b.Used)) / float64(b.Used)))
		upper, lower = append(upper, blocks[max(eighths-8, 0)]), append(lower, blocks[min(eighths, 8)])
	}
	return []string{
		fmt.Sprintf("│%s│ %s: 0 to %s", string(upper), b.Unit.Name(), b.Amount()),
		fmt.Sprintf("│%s│ over %s", string(lower), span(whole)),
	}
}

func (s screen) table(t summary.Table, noun string, figures func(summary.Row) string) (lines []string) {
	t = t.Top(s.room(3))
	for _, row := range t.Rows {
		text := ": " + figures(row)
		if row.Cost > 0 {
			text += ", " + row.Cost.String()
		}
		if row.Failed > 0 {
			text += fmt.Sprintf(", %d failed", row.Failed)
		}
		if row.Unfinished > 0 {
			text += fmt.Sprintf(", %d unfinished", row.Unfinished)
		}
		lines = append(lines, s.brief(row.Name, max(screenWidth-headingWidth-len(text), 40))+text)
	}
	return append(lines, more(t.Rest.Count, noun))
}

func times(row summary.Row) string { return plural(row.Count, "time", "times") }

func (s screen) denials() {
	t, heading := s.Summary.Denied.Top(s.room(3)), "denied"
	for _, row := range t.Rows {
		line := s.brief(row.Name, 60) + ": " + times(row)
		why := strings.TrimPrefix(row.Why, row.Name+" is ")
		// The hint stays in one piece, to be copied.
		if advice := cmp.Or(printable.Line(row.Hint), s.brief(why, screenWidth-headingWidth-2)); len(line)+len(advice)+2 > screenWidth-headingWidth {
			s.rows(heading, line)
			s.whole("  " + advice)
		} else {
			s.rows(heading, line+"; "+advice)
		}
		if heading = ""; s.all && row.Hint != "" {
			s.whole("  " + why)
		}
	}
	rest := more(t.Rest.Count, "denial")
	if n := s.Summary.Expected.All.Count; n > 0 {
		rest = strings.TrimPrefix(fmt.Sprintf("%s; %d that the manifest expects", rest, n), "; ")
	}
	s.rows(heading, rest)
}

func (s screen) irreversible() []string {
	lines, below := s.table(s.Summary.Irreversible, "action", times), s.Summary.Family
	var notes []string
	if s.Summary.Irreversible.All.Count == 0 {
		notes = append(notes, "none on this run's record")
	}
	if below.Irreversible > 0 {
		notes = append(notes, fmt.Sprintf("%d by its children", below.Irreversible))
	}
	if below.Unread > 0 {
		notes = append(notes, plural(below.Unread, "run", "runs")+" below it not counted")
	}
	return append(lines, strings.Join(notes, "; "))
}

func (s screen) children() {
	s.rows("children", strings.Join(describeFamily(s.Family), ", "))
	room := min(s.room(treeOnScreen), treeShown)
	// A branch is not wrapped, which would break the drawing.
	for _, line := range drawTree(s.Family, "", &room) {
		s.whole(line)
	}
}

func (s screen) files() []string {
	f := s.Summary.Files
	if f.Unavailable != "" && f.Changed == 0 {
		return []string{"its files cannot be read: " + f.Unavailable}
	}
	var stat string
	if f.Changed > 0 {
		stat = fmt.Sprintf(", +%d -%d", f.Added, f.Removed)
	}
	if f.Partial {
		stat += " or more"
	}
	lines := []string{describeChanged(s.Status, f.Changed, f.RefsMoved, stat), f.Unavailable}
	listed := f.Listed[:min(len(f.Listed), s.room(3))]
	for _, file := range listed {
		lines = append(lines, fmt.Sprintf("%-8s %s  %s", file.Action, s.brief(file.Path, 56), cmp.Or(file.Note, fmt.Sprintf("+%d -%d", file.Added, file.Removed))))
	}
	return append(lines, more(f.Changed-uint64(len(listed)), "file"))
}
