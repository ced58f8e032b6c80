package client

import (
	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/trail"
	"github.com/bailey-runtime/bailey/schemas/event"
)

// record is a run's verified chain, with what a Status sums up of it.
type record struct {
	*trail.Record
	pinned bool

	denied    []Denial
	unsettled uint64
	family    Family
}

func (r *Run) newRecord() *record {
	return &record{Record: trail.NewRecord(r.c.keys, r.key), pinned: r.c.pinned, denied: []Denial{}}
}

func (r *record) add(m bus.Message) (trail.Line, error) {
	read, err := r.Add(m)
	r.note(read)
	return read, err
}

func (r *record) note(read trail.Line) {
	r.family = r.family.with(read.Event)
	switch data := read.Event.(type) {
	case event.EffectDenied:
		r.denied = withDenial(r.denied, withHintFor(r.Run.Request, data))
	case event.BudgetCharged:
		if data.Result.Unsettled {
			r.unsettled++
		}
	}
}

func (r *record) status() Status {
	s := statusOf(r.Run)
	s.Denied, s.UnsettledCalls, s.Family = r.denied, r.unsettled, r.family
	s.AuditEntries, s.AuditHead = r.Head.Entries, r.Head.Hash
	s.AuditVerified = r.Sealed()
	s.AuditAuthenticated = s.AuditVerified && r.pinned
	return s
}
