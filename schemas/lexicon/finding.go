package lexicon

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"

	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// The limits on a report.
const (
	MaxFindings = 200
	// MaxFrames is the longest call path that is shown whole.
	MaxFrames = 24
	// MaxExcerpt is the most characters of a source line that are shown.
	MaxExcerpt = 160
	// MaxHosts bounds Report.Hosts.
	MaxHosts = 256
)

// Rule names a kind of finding. Programs match on it.
type Rule string

// The rules that refuse a program which is well formed. Any other is an error in its text or its arguments.
const (
	RuleGrant         Rule = "grant-exceeded"
	RuleEgress        Rule = "egress-denied"
	RuleHTTP          Rule = "http-denied"
	RuleUnknownEffect Rule = "unknown-effect"
	RuleNoEntry       Rule = "no-entry-function"
	RuleUnimplemented Rule = "not-implemented"
)

// The reasons of the problems that sum findings up.
const (
	ReasonInvalid problem.Reason = "lex_invalid"
	ReasonRefused problem.Reason = "lex_refused"
)

// Refuses is false for an error in the program's text or its arguments.
func (r Rule) Refuses() bool {
	return slices.Contains([]Rule{RuleGrant, RuleEgress, RuleHTTP, RuleUnknownEffect, RuleNoEntry, RuleUnimplemented}, r)
}

// Place is a position in a file. Lines and columns count from 1, columns in characters.
type Place struct {
	File   string `json:"file"`
	Line   int    `json:"line"`
	Column int    `json:"column"`
}

func (p Place) String() string { return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column) }

// Finding is one thing that is wrong at one place.
type Finding struct {
	Rule    Rule   `json:"rule"`
	Message string `json:"message"`
	Hint    string `json:"hint,omitempty"`
	Place
	// Source is the line, or a part of it that leaves out the first SourceOffset characters.
	Source       string `json:"source"`
	SourceOffset int    `json:"source_offset,omitzero"`
	Effect       string `json:"effect,omitempty"`
	// Std is the function of the library that has the effect.
	Std string `json:"std,omitempty"`
	// Path leads from the entry function, or else from another of the main file, to the place.
	Path []Frame      `json:"path,omitempty"`
	Fix  *GrantChange `json:"fix,omitempty"`
}

// Frame is a function, and the place in it that names the next.
type Frame struct {
	Function string `json:"function"`
	Place
	// Skipped counts the frames that are left out before this one.
	Skipped int `json:"skipped,omitzero"`
}

// Report is what a check found.
type Report struct {
	Findings []Finding `json:"findings,omitempty"`
	// Omitted counts the findings beyond MaxFindings.
	Omitted int `json:"omitted,omitzero"`
	// Effects are those of the library functions that the program reaches.
	Effects []string `json:"effects"`
	// Hosts are those of its literal URLs and labels, as egress entries.
	Hosts []string `json:"net_hosts"`
	// Needs is the least grant that it passes under.
	Needs grant.Grant `json:"needs"`
	// Unimplemented are the library functions that it reaches and that cannot be run.
	Unimplemented []string `json:"unimplemented,omitempty"`
	// ExamplesSkipped counts the examples that were not run, since they need such a function.
	ExamplesSkipped int `json:"examples_skipped,omitzero"`
}

// Problem sums up the findings, and is nil if there is none. An error in the text outranks a refusal.
func (r Report) Problem() *problem.Problem {
	if len(r.Findings) == 0 {
		return nil
	}
	describe, reason, first := problem.Refused, ReasonRefused, r.Findings[0]
	if i := slices.IndexFunc(r.Findings, func(f Finding) bool { return !f.Rule.Refuses() }); i >= 0 {
		describe, reason, first = problem.Invalid, ReasonInvalid, r.Findings[i]
	}
	p := describe(reason, "%s: %s", first.Place, first.Message)
	if more := len(r.Findings) - 1 + r.Omitted; more > 0 {
		p.Message += fmt.Sprintf(" (and %d more)", more)
	}
	switch change := r.Change(); {
	case first.Fix != nil && change != nil:
		p.Hint = fmt.Sprintf("to allow it, use %s; with a manifest, put this in it instead: %s", printable.Shell(change.Flags...), change.Manifest)
	case first.Hint != "":
		p.Hint = first.Hint
	default:
		p.Hint = "mend the program; `bailey check` shows each error in its place"
	}
	return p.Clipped()
}

// Change is every finding's fix in one, and nil if none has a fix.
func (r Report) Change() *GrantChange {
	var all Fields
	for _, f := range r.Findings {
		if f.Fix != nil {
			all = all.join(f.Fix.Manifest)
		}
	}
	if change := all.Change(); change.Flags != nil {
		return change
	}
	return nil
}

// Within returns the findings with their files named from dir, the main file's directory as the user wrote it.
func Within(dir string, findings []Finding) []Finding {
	move := func(p *Place) {
		if !path.IsAbs(p.File) {
			p.File = path.Join(dir, p.File)
		}
	}
	findings = slices.Clone(findings)
	for i := range findings {
		f := &findings[i]
		move(&f.Place)
		f.Path = slices.Clone(f.Path)
		for j := range f.Path {
			move(&f.Path[j].Place)
		}
	}
	return findings
}

// Fit returns the first findings, as many as take at most size bytes as JSON.
func Fit(findings []Finding, size int) []Finding {
	size -= len("[")
	for i, f := range findings {
		encoded, err := json.Marshal(f)
		if size -= len(encoded) + len(","); err != nil || size < 0 {
			return findings[:i]
		}
	}
	return findings
}

// Error is a problem with the findings that it sums up.
type Error struct {
	Problem  *problem.Problem
	Findings []Finding
}

func (e *Error) Error() string { return e.Problem.Message }

// Unwrap returns the problem.
func (e *Error) Unwrap() error { return e.Problem }
