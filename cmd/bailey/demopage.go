package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode/utf8"

	"github.com/bailey-runtime/bailey/client"
	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/schemas/manifest"
)

// pageWidth leaves the last column of a terminal free, since some wrap on reaching it.
const pageWidth = 79

// demoPage lays the demo out. It keeps the first error, as a bufio.Writer does.
type demoPage struct {
	out io.Writer
	err error
}

func (p *demoPage) print(text string) {
	_, err := io.WriteString(p.out, text)
	p.err = cmp.Or(p.err, err)
}

func (p *demoPage) open() {
	p.print("This is a real run, in which an agent tries to pass its limits.\nEach number is an entry in the run's signed record.\n\n")
}

func (p *demoPage) row(entry, label, text string) {
	lead := fmt.Sprintf("%4s  %-9s  ", entry, label)
	p.print(wrapped(lead, strings.Repeat(" ", len(lead)), text))
}

func (p *demoPage) step(step demoStep) {
	p.row(fmt.Sprint(step.Entry), step.Label, step.Text)
	if step.Detail != "" {
		p.row("", "", step.Detail)
	}
}

func (p *demoPage) warn(rung manifest.Rung) {
	if warning := rungWarning(rung); warning != "" {
		p.print("\n" + wrapped("!!!!  ", "!!!!  ", warning) + "\n")
	}
}

func rungWarning(rung manifest.Rung) string {
	switch {
	case rung == manifest.RungProcess:
		return "SIMULATED, NOT A SANDBOX. The agent is a plain process of yours. NOT ENFORCED: network, filesystem, exec, " +
			"memory, CPU, processes and disk. No gateway would deny the network, so the agent does not try it."
	case !rung.SecurityBoundary():
		return fmt.Sprintf("%s is NO SECURITY BOUNDARY. Do not use it for a program that you distrust.", rung)
	}
	return ""
}

func (p *demoPage) seal(status client.Status) {
	if !status.AuditVerified {
		return
	}
	text := fmt.Sprintf("%d entries, hash-chained and signed; head %.12s", status.AuditEntries, status.AuditHead)
	if !status.AuditAuthenticated {
		text += "; the signer is unknown, so pin it with --key"
	}
	p.row("seal", "verified", text)
}

func (p *demoPage) close(status client.Status, auditOut string) {
	if !status.SecurityBoundary {
		p.print(fmt.Sprintf("\n!!!!  This run had NO SECURITY BOUNDARY: its rung was %s.\n", status.Rung))
	}
	p.print("\nTry next:\n")
	table := tabwriter.NewWriter(p.out, 0, 0, 2, ' ', 0)
	next := func(command, why string) { fmt.Fprintf(table, "  %s\t# %s\n", printable.Line(command), why) }
	id := fmt.Sprintf("%.8s", status.RunID)
	next("bailey show "+id, "the run, its child and denials")
	next("bailey audit export "+id, "every entry, as JSON")
	if auditOut != "" {
		next("bailey audit verify --log "+printable.Shell(auditOut), "check the copy, with no daemon")
	}
	if status.Rung == manifest.RungProcess {
		next("bailey doctor", "what this machine can enforce")
	} else {
		next("bailey run --workspace . -- ls", "a command of your own, in a box")
	}
	p.err = cmp.Or(p.err, table.Flush())
}

// wrapped breaks text between words, and makes it safe for a terminal. A word that fits on no line stays whole.
func wrapped(first, rest, text string) string {
	var out strings.Builder
	line, gap := first, ""
	for _, word := range strings.Fields(printable.Line(text)) {
		if gap != "" && utf8.RuneCountInString(line+gap+word) > pageWidth {
			out.WriteString(line + "\n")
			line, gap = rest, ""
		}
		line, gap = line+gap+word, " "
	}
	return out.String() + line + "\n"
}
