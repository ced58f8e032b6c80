package report

import (
	"cmp"
	"fmt"

	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/schemas/event"
)

// Tone says how a statement should strike the reader.
type Tone string

// The tones.
const (
	Plain   Tone = "plain"
	Good    Tone = "good"
	Warning Tone = "warning"
	Bad     Tone = "bad"
)

// Statement is one part of the verdict.
type Statement struct {
	Tone          Tone
	Title, Detail string
}

func outcomeOf(end event.RunEnded) Statement {
	if end.Refused {
		return Statement{Tone: Bad, Title: "Refused"}
	}
	return cmp.Or(map[event.Outcome]Statement{
		event.GoalMet:                 {Tone: Good, Title: "Goal met"},
		event.BudgetExhausted:         {Tone: Warning, Title: "Budget exhausted"},
		event.Stopped:                 {Tone: Warning, Title: "Stopped"},
		event.MaxReprovisionsExceeded: {Tone: Bad, Title: "Died too often"},
	}[end.Outcome], Statement{Tone: Bad, Title: string(end.Outcome)})
}

// Outcome is how the run ended. A broken record earns no good word.
func (s Summary) Outcome() Statement {
	end := s.Run.End
	var said Statement
	switch {
	case end != nil && end.Outcome == event.Stopped && s.Run.Request.Program.Idle:
		said = Statement{Tone: Plain, Title: "Stopped"} // An idle box has no better end.
	case end != nil:
		said = outcomeOf(*end)
	case s.Chain.Broken != nil:
		return Statement{Bad, "Outcome unknown", "The record breaks off before the run's end."}
	default:
		said = Statement{Tone: Plain, Title: "Not ended: " + string(s.Run.Phase)}
	}
	if s.Chain.Broken != nil {
		said.Tone, said.Title = Bad, "Unverified: "+said.Title
	}
	if s.Run.Started == nil {
		said.Detail = "No box was started."
		return said
	}
	took := printable.Span(s.Elapsed())
	if s.Run.Reprovisions > 0 {
		took += " and " + counted(s.Run.Reprovisions, "rebuild")
	}
	switch {
	case end == nil:
		said.Detail = took + " so far. This page does not update."
	case end.ExitCode != nil:
		said.Detail = fmt.Sprintf("Exit status %d, after %s.", *end.ExitCode, took)
	default:
		said.Detail = "After " + took + "."
	}
	return said
}

// Isolation is what held the program.
func (s Summary) Isolation() Statement {
	switch box := s.Run.Started; {
	case box == nil:
		return Statement{Plain, "No box", "The record shows no program started."}
	case !box.SecurityBoundary:
		return Statement{Bad, "NO security boundary", fmt.Sprintf("The %s rung does not contain a hostile program, which may have done more than is recorded.", box.Rung)}
	case s.Family.Unwalled > 0:
		return Statement{Warning, "Only partly behind a security boundary", fmt.Sprintf("On the %s rung, but %s below it had none.", box.Rung, counted(s.Family.Unwalled, "run"))}
	default:
		return Statement{Good, "Behind a security boundary", fmt.Sprintf("On the %s rung of %s.", box.Rung, box.Holder.Host)}
	}
}

// Record is whether the chain verified, and by whose key.
func (s Summary) Record() Statement {
	c := s.Chain
	entries := counted(c.Entries, "entry/entries")
	switch {
	case c.Broken != nil:
		return Statement{Bad, "Chain BROKEN", "Do not trust this record."}
	case c.Signer != nil && c.Known:
		return Statement{Good, "Chain verified", fmt.Sprintf("%s, sealed by the known auditor %.12s.", entries, c.Signer)}
	case c.Signer != nil:
		return Statement{Warning, "Chain unauthenticated", fmt.Sprintf("%s, sealed by %.12s, a key known only from the server. Pin it with --key.", entries, c.Signer)}
	case s.Run.End != nil:
		return Statement{Warning, "Chain incomplete", entries + " and no seal: the auditor is behind, or the tail was cut off."}
	default:
		return Statement{Warning, "Chain not yet sealed", entries + " so far. Without a seal, a missing tail would not show."}
	}
}
