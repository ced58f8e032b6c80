package witness

import (
	"fmt"

	"github.com/bailey-runtime/bailey/internal/merkle"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// The reasons for an alarm.
const (
	Forked         problem.Reason = "log_forked"
	RolledBack     problem.Reason = "log_rolled_back"
	Replaced       problem.Reason = "log_replaced"
	EntriesMissing problem.Reason = "log_entries_missing"
	// Silent is for a doubt that has outlasted a witness's patience.
	Silent problem.Reason = "log_silent"
	// Contradicted is one of the first four. A Glance does not read enough to say which.
	Contradicted problem.Reason = "log_contradicted"
)

// Behind is the reason when a mirror does not yet have what it is asked about. It is no alarm.
const Behind problem.Reason = "log_behind"

// seen is a head that was checked, and its place in the log.
type seen struct {
	head       event.LogSigned
	checkpoint merkle.Checkpoint
	tree       merkle.Tree
	first      digest.Digest
}

// id names the head for whoever accepts its loss.
func (s *seen) id() string {
	if s == nil {
		return "none"
	}
	return s.checkpoint.Root.Short()
}

// alarm is a finding against the log, as its evidence file holds it.
type alarm struct {
	Version int            `json:"version"`
	Reason  problem.Reason `json:"reason"`
	Message string         `json:"message"`
	// Kept is the head that was seen before, and Found the log's own.
	Kept  *event.LogSigned `json:"kept,omitempty"`
	Found *event.LogSigned `json:"found,omitempty"`
	// Root is what the log's leaves now give at the size of Kept.
	Root digest.Digest `json:"root_at_kept_size,omitzero"`
}

func raise(reason problem.Reason, kept *seen, found *event.LogSigned, format string, args ...any) *alarm {
	a := &alarm{Version: version, Reason: reason, Message: fmt.Sprintf(format, args...), Found: found}
	if kept != nil {
		a.Kept = &kept.head
	}
	return a
}

// judge holds a replay of the whole log to the head that was kept, if any.
// A mirror that is merely short gets no alarm.
func judge(kept *seen, r reading) *alarm {
	switch {
	case kept != nil && kept.checkpoint.Origin != r.origin:
		return raise(Replaced, kept, r.newest, "the log was replaced: it is now %s, and was %s", r.origin, kept.checkpoint.Origin)
	case r.refuted != nil:
		return raise(EntriesMissing, kept, r.refuted,
			"entries were removed or changed: the log's head of size %d is not the head of the lines that it now holds", r.refuted.Index+1)
	case kept == nil:
		return nil
	}
	size := kept.checkpoint.Size
	switch root := r.roots[size]; {
	case root == kept.checkpoint.Root:
		return nil
	case r.tree.Size() > 0 && r.first != kept.first:
		return raise(Replaced, kept, r.newest, "the log was replaced: it has the same keys, and does not even begin as the %d lines seen before did", size)
	case r.tree.Size() >= size:
		a := raise(Forked, kept, r.newest, "the log has forked: its first %d lines are not those seen before", size)
		a.Root = root
		return a
	case r.mirror:
		return nil
	}
	return raise(RolledBack, kept, r.newest, "the log was rolled back: it has %d lines, and had %d", r.tree.Size(), size)
}
