// Package report sums up a run for the person who did not watch it. A Builder
// folds the run's verified entries into a Summary of bounded size, and
// WriteHTML makes a page of that. Nothing here reads a clock, a file or the bus.
//
// Text in a Summary is raw, and much of it is a box's: escape it to show it.
package report

import (
	"time"

	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

// Summary is what a run did. Every list in it is capped, and counts what it leaves out.
type Summary struct {
	Run fold.Run `json:"-"`
	// AsOf is when the summary was made.
	AsOf    time.Time `json:"as_of"`
	Chain   Chain     `json:"chain"`
	Budgets []Budget  `json:"budgets"`
	// InFlight is the part of the budgets' use that is only reserved, for effects under way.
	InFlight event.Usage `json:"in_flight,omitzero"`
	// Unpriced counts the model calls that reported no usage or had no price.
	Unpriced uint64 `json:"unpriced,omitzero"`
	// Unread counts the connections whose content the gateway did not see.
	Unread uint64 `json:"unread_connections,omitzero"`

	// From and To span the time since the first box started.
	From     time.Time     `json:"from,omitzero"`
	To       time.Time     `json:"to,omitzero"`
	Attempts Ends[Attempt] `json:"attempts"`
	Timeline Ends[Moment]  `json:"timeline"`
	Samples  []Sample      `json:"samples,omitempty"`

	Hosts        Table `json:"hosts"`
	Models       Table `json:"models"`
	Irreversible Table `json:"irreversible"`
	// Commands are the reversible mediated commands, Lex effects, tool calls and image pulls.
	Commands Table `json:"commands"`
	// Execs and Transfers are what clients did in the box. Their bytes are sent into it, and received from it.
	Execs     Execs `json:"execs"`
	Transfers Table `json:"transfers"`
	// Denied holds what the manifest did not expect to be denied, and Expected what it did.
	Denied   Table `json:"denied"`
	Expected Table `json:"denied_as_expected"`

	Family Family `json:"-"`
	Files  Files  `json:"files"`
	Output Output `json:"-"`
}

// Chain is how far a run's record can be believed.
type Chain struct {
	Entries uint64 `json:"entries"`
	// Void and Rejected count the entries that changed nothing.
	Void     uint64        `json:"void,omitzero"`
	Rejected uint64        `json:"rejected,omitzero"`
	Head     digest.Digest `json:"head"`
	// Signer is the key that sealed it, if one has, and Known says that the reader had that key beforehand.
	Signer *trust.PublicKey `json:"signer,omitempty"`
	Known  bool             `json:"key_known"`
	// Broken says where it, or a child's, stops verifying.
	Broken *problem.Problem `json:"broken,omitempty"`
}

// Family is a run's children and tool calls.
type Family struct {
	// Children are in the order of a tree, from the top.
	Children []Child
	// Total counts the run's own, of which Omitted are not listed.
	Total, Omitted uint64
	// Denied counts the denials of all that have ended. Irreversible counts the actions of those whose chains were read.
	Denied, Irreversible uint64
	// Unread counts the runs below, as far as they are known, whose chains were not read for that.
	Unread uint64
	// Unwalled counts the known ones that had no security boundary.
	Unwalled uint64
}

// Child is one run below the one that is summed up.
type Child struct {
	Run event.RunID
	// Depth is 0 for the run's own child.
	Depth int
	// What is the tool's name, or the start of the command.
	What                 string
	Tool                 bool
	Outcome              event.Outcome
	ExitCode             *int
	Problem              *problem.Problem
	Rung                 manifest.Rung
	SecurityBoundary     bool
	Cost                 event.Usage
	Denied, Irreversible uint64
}

// Entry is a verified entry of a chain. Data is nil unless it was accepted.
type Entry struct {
	Time    time.Time
	Verdict event.Verdict
	Data    event.Data
}

// Builder makes a Summary in one pass, in memory that does not grow with the chain. The zero value is ready.
type Builder struct {
	void, rejected uint64
	// now never goes back, whatever the clocks of the bus's servers did.
	now time.Time
	story
	ledger
	series series
}

// Add takes the chain's next entry.
func (b *Builder) Add(e Entry) {
	if e.Time.After(b.now) {
		b.now = e.Time
	}
	switch e.Verdict {
	case event.Void:
		b.void++
	case event.Rejected:
		b.rejected++
	case event.Accepted:
		b.tell(b.now, e.Data)
		marks := b.book(b.now, e.Data)
		if !b.began.IsZero() {
			b.series.add(b.now.Sub(b.began), b.used.Minus(b.held), marks)
		}
	}
}

// Summary sums up the entries so far. run is their fold, and chain lacks only the counts that a Builder keeps.
func (b *Builder) Summary(run fold.Run, chain Chain, asOf time.Time) Summary {
	chain.Void, chain.Rejected = b.void, b.rejected
	s := Summary{
		Run: run, AsOf: asOf, Chain: chain, InFlight: b.held, Unpriced: b.unpriced, Unread: b.unread,
		Attempts: b.attempts.clone(), Timeline: b.moments.clone(), Samples: b.series.samples(),
		Hosts: b.hosts.table(), Models: b.models.table(), Irreversible: b.irreversible.table(), Commands: b.commands.table(),
		Execs: b.execs.list(), Transfers: b.transfers.table(), Denied: b.denied.table(), Expected: b.expected.table(),
	}
	if !b.began.IsZero() {
		s.From, s.To = b.began, b.now
		if s.Open() && asOf.After(s.To) {
			s.To = asOf
		}
	}
	s.Budgets = budgets(run, s.Elapsed())
	return s
}

// Open reports whether the run is known to be still going. Past a break, nothing is known.
func (s Summary) Open() bool { return s.Run.Open() && s.Chain.Broken == nil }

// Elapsed is how much of its wall clock the run has used.
func (s Summary) Elapsed() time.Duration {
	if s.Run.Started != nil && s.Run.End != nil {
		return max(s.Run.EndedAt.Sub(s.Run.StartedAt), 0)
	}
	return s.To.Sub(s.From)
}
