// Package trail reads what a run leaves on the bus, its chain and its output,
// and believes none of it unchecked.
package trail

import (
	"fmt"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/chain"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

// Record verifies and folds one run's chain as it is read from the bus.
type Record struct {
	Head chain.Head
	Run  fold.Run
	// SealedAt is the seal's sequence in the audit stream.
	SealedAt uint64
	keys     trust.Verifier
}

// Line is one line of a chain.
type Line struct {
	Text []byte
	// Event is set for an accepted entry.
	Event event.Data
	// Seal is true for the line that seals the chain.
	Seal bool
}

// NewRecord returns the record of a run before its first entry.
func NewRecord(keys trust.Verifier, key event.Key) *Record {
	return &Record{Head: chain.Head{Key: key}, Run: fold.Run{Key: key}, keys: keys}
}

// Query selects the messages that Add takes.
func (r *Record) Query() bus.Query {
	return bus.Query{Stream: event.AuditStream, Subjects: []string{r.Run.Key.AuditSubject()}}
}

// Sealed reports whether the chain is whole.
func (r *Record) Sealed() bool { return r.Head.Signer != nil }

// Add reads the next message of the audit subject. What is not the auditor's,
// or is one of its messages published again, is no part of the chain, and
// gives an empty line.
func (r *Record) Add(m bus.Message) (Line, error) {
	_, e, err := m.Open(r.keys)
	if err != nil {
		return Line{}, nil
	}
	return r.take(e, m.Seq)
}

// AddLeaf is Add for a message whose signature has been checked.
func (r *Record) AddLeaf(leaf *Leaf) (Line, error) {
	claim := trust.Claim{Service: trust.Auditor, Key: leaf.Signer, At: trust.Ever}
	if entry, ok := leaf.Event.Data.(event.Entry); ok {
		claim.At = trust.Position(entry.Message.Sequence)
	}
	if r.keys.Vouch(claim) != nil {
		return Line{}, nil
	}
	return r.take(leaf.Event, leaf.Message.Seq)
}

func (r *Record) take(e event.Event, seq uint64) (Line, error) {
	if r.repeats(e.Data) {
		return Line{}, nil
	}
	read := Line{Text: e.Raw}
	head, data, err := r.Head.Next(e.Raw)
	if entry, ok := data.(event.Entry); ok && entry.Verdict == event.Accepted {
		read.Event, err = r.fold(entry)
	}
	if err != nil {
		return read, chain.BrokenAt(fmt.Sprintf("entry %d", r.Head.Entries), err)
	}
	if r.Head = head; r.Sealed() {
		r.SealedAt, read.Seal = seq, true
	}
	return read, nil
}

func (r *Record) repeats(data event.Data) bool {
	switch data := data.(type) {
	case event.Entry:
		return data.Seq < r.Head.Entries
	case event.Seal:
		return r.Sealed()
	default:
		return true
	}
}

func (r *Record) fold(entry event.Entry) (event.Data, error) {
	_, writer, err := event.ParseSubject(entry.Message.Subject)
	if err != nil {
		return nil, err
	}
	e, err := event.Decode(entry.Key, writer, entry.Event)
	if err != nil {
		return nil, err
	}
	if r.Run, err = r.Run.Apply(fold.Input{Event: e, Stored: entry.Time, SHA256: entry.Message.SHA256}); err != nil {
		return nil, fmt.Errorf("it was accepted, yet %w", err)
	}
	return e.Data, nil
}
