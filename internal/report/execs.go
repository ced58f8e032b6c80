package report

import (
	"fmt"
	"time"

	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/schemas/event"
)

// Exec is a command that a client ran in the box.
type Exec struct {
	At time.Time `json:"at"`
	// Command is the start of it, quoted as for a shell.
	Command  string `json:"command"`
	Terminal bool   `json:"terminal,omitzero"`
	// EndedAt is zero if no end is on the record. ExitCode is also nil if it was cut short, and Why then says how.
	EndedAt  time.Time `json:"ended_at,omitzero"`
	ExitCode *int      `json:"exit_code"`
	Why      string    `json:"why,omitempty"`
}

// Failed reports whether it ended with anything but the status 0.
func (e Exec) Failed() bool { return !e.EndedAt.IsZero() && (e.ExitCode == nil || *e.ExitCode != 0) }

// Status is how it ended, in a few words.
func (e Exec) Status() string {
	switch {
	case e.EndedAt.IsZero():
		return "no end on record"
	case e.ExitCode == nil:
		return "cut short"
	}
	return fmt.Sprint("exit ", *e.ExitCode)
}

// Took is empty if it has no end.
func (e Exec) Took() string {
	if e.EndedAt.IsZero() {
		return ""
	}
	return printable.Span(e.EndedAt.Sub(e.At))
}

// Execs lists commands in the order of their start. All counts also those that it leaves out.
type Execs struct {
	Ends[Exec]
	All Totals `json:"all"`
}

// execs is Execs in the making.
type execs struct {
	listed Ends[*Exec]
	all    Row
}

func (x *execs) start(at time.Time, e event.Effect) *Exec {
	started := &Exec{At: at, Command: command(e), Terminal: e.Exec != nil && e.Exec.Terminal != nil}
	x.listed.push(started)
	x.all.Count++
	return started
}

func (e *Exec) end(at time.Time, result event.Result) {
	e.EndedAt, e.ExitCode, e.Why = at, result.ExitCode, printable.Clip(message(result.Problem), maxReason)
}

func (x *execs) list() Execs {
	copied := func(from []*Exec) (to []Exec) {
		for _, e := range from {
			to = append(to, *e)
		}
		return to
	}
	return Execs{Ends[Exec]{copied(x.listed.First), x.listed.Omitted, copied(x.listed.Last)}, x.all.Totals}
}

func command(e event.Effect) string {
	if e.Exec == nil {
		return ""
	}
	return printable.Command(e.Exec.Argv, maxName)
}
