package client

import (
	"fmt"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/chain"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
)

// record verifies and folds one run's chain as it is read from the bus.
type record struct {
	c    *Client
	head chain.Head
	run  fold.Run

	denied    []Denial
	unsettled uint64
	family    Family
}

// line is one line of a chain.
type line struct {
	text []byte
	// event is set for an accepted entry.
	event event.Data
}

func (r *Run) newRecord() *record {
	return &record{c: r.c, head: chain.Head{Key: r.key}, run: fold.Run{Key: r.key}, denied: []Denial{}}
}

// add reads the next message of the audit subject. What is not the auditor's,
// or is one of its messages published again, is no part of the chain, and
// gives an empty line.
func (r *record) add(m bus.Message) (line, error) {
	_, e, err := m.Open(r.c.keys)
	if err != nil || r.repeats(e.Data) {
		return line{}, nil
	}
	read := line{text: e.Raw}
	head, data, err := r.head.Next(e.Raw)
	if entry, ok := data.(event.Entry); ok && entry.Verdict == event.Accepted {
		read.event, err = r.fold(entry)
	}
	if err != nil {
		return read, chain.BrokenAt(fmt.Sprintf("entry %d", r.head.Entries), err)
	}
	r.head = head
	return read, nil
}

func (r *record) repeats(data event.Data) bool {
	switch data := data.(type) {
	case event.Entry:
		return data.Seq < r.head.Entries
	case event.Seal:
		return r.head.Signer != nil
	default:
		return true
	}
}

func (r *record) fold(entry event.Entry) (event.Data, error) {
	_, writer, err := event.ParseSubject(entry.Message.Subject)
	if err != nil {
		return nil, err
	}
	e, err := event.Decode(entry.Key, writer, entry.Event)
	if err != nil {
		return nil, err
	}
	if r.run, err = r.run.Apply(fold.Input{Event: e, Stored: entry.Time, SHA256: entry.Message.SHA256}); err != nil {
		return nil, fmt.Errorf("it was accepted, yet %w", err)
	}
	r.family = r.family.with(e.Data)
	switch data := e.Data.(type) {
	case event.EffectDenied:
		r.denied = withDenial(r.denied, data)
	case event.BudgetCharged:
		if data.Result.Unsettled {
			r.unsettled++
		}
	}
	return e.Data, nil
}

func (r *record) status() Status {
	s := statusOf(r.run)
	s.Denied, s.UnsettledCalls, s.Family = r.denied, r.unsettled, r.family
	s.AuditEntries, s.AuditHead = r.head.Entries, r.head.Hash
	s.AuditVerified = r.head.Signer != nil
	s.AuditAuthenticated = s.AuditVerified && r.c.pinned
	return s
}
