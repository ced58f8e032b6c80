package trail

import (
	"context"
	"slices"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/fleet"
	"github.com/bailey-runtime/bailey/internal/merkle"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

// Log picks the leaves and heads of the Merkle log out of the audit stream.
//
// Every reader must pick the same ones, however late it reads and whatever else
// it can see. So a key counts here if the base keyring has it, or from the
// message that copies it into this very stream; a revocation changes nothing,
// and a message that was stored twice is two leaves.
type Log struct {
	Origin merkle.Origin
	bus    *bus.Bus
	copies *fleet.Live
}

// OpenLog has read nothing yet. It remembers the keys that it meets.
func OpenLog(ctx context.Context, b *bus.Bus, base trust.Keyring) *Log {
	return &Log{Origin: merkle.OriginOf(base), bus: b, copies: fleet.WatchCopies(ctx, b, base)}
}

// Leaf is an entry or a seal that an auditor signed.
type Leaf struct {
	Message bus.Message
	Key     event.Key
	Signer  trust.PublicKey
	// Event's Raw is the line.
	Event event.Event
}

// Head is a head that an auditor signed.
type Head struct {
	Signed     event.LogSigned
	Checkpoint merkle.Checkpoint
	Tree       merkle.Tree
}

// Leaf returns nil for a message that is none. An error means that the bus could not say.
func (l *Log) Leaf(ctx context.Context, m bus.Message) (*Leaf, error) {
	key, writer, err := event.ParseSubject(m.Subject)
	if err != nil || writer != trust.Auditor {
		return nil, nil
	}
	signer, genuine, err := l.signer(ctx, m)
	if !genuine {
		return nil, err
	}
	e, _ := m.Decode() // what cannot be read is junk
	switch e.Data.(type) {
	case event.Entry, event.Seal:
		return &Leaf{Message: m, Key: key, Signer: signer, Event: e}, nil
	}
	return nil, nil
}

// Head returns nil for a message that is no head of this log. An error means that the bus could not say.
func (l *Log) Head(ctx context.Context, m bus.Message) (*Head, error) {
	signer, genuine, err := l.signer(ctx, m)
	if !genuine {
		return nil, err
	}
	e, _ := event.Decode(event.Key{}, trust.Auditor, m.Data) // what cannot be read is junk
	signed, ok := e.Data.(event.LogSigned)
	if !ok || signed.Key != signer {
		return nil, nil
	}
	tree, checkpoint, err := merkle.Resume(signed)
	if err != nil || checkpoint.Origin != l.Origin {
		return nil, nil
	}
	return &Head{Signed: signed, Checkpoint: checkpoint, Tree: tree}, nil
}

// signer returns the key that signed m, and whether that is an auditor's.
func (l *Log) signer(ctx context.Context, m bus.Message) (signer trust.PublicKey, genuine bool, err error) {
	if signer, err = m.Signer(); err != nil {
		return signer, false, nil
	}
	if !l.copies.Now().Knows(signer) {
		if err := l.copies.Refresh(ctx); err != nil {
			return signer, false, err
		}
	}
	known := l.copies.Now()
	member := known.Members[signer]
	return signer, slices.Contains(known.Base[trust.Auditor], signer) || member.Service == trust.Auditor && member.Since <= trust.Position(m.Seq), nil
}

// Heads selects the heads that were stored after a sequence.
func Heads(after uint64) bus.Query {
	return bus.Query{Stream: event.AuditStream, Subjects: []string{event.HeadSubject}, After: after}
}

// LastHead returns the last head whose signer is believed, or nil, and the last
// sequence on the heads' subject. It takes constant time unless junk came last.
func (l *Log) LastHead(ctx context.Context, believed func(trust.PublicKey) bool) (found *Head, last uint64, err error) {
	consider := func(m bus.Message) error {
		last = m.Seq
		head, err := l.Head(ctx, m)
		if head != nil && believed(head.Signed.Key) {
			found = head
		}
		return err
	}
	m, err := l.bus.Last(ctx, event.AuditStream, event.HeadSubject)
	if err != nil || m.Seq == 0 {
		return nil, 0, err
	}
	if err = consider(m); err == nil && found == nil {
		err = l.bus.Scan(ctx, Heads(0), consider)
	}
	return found, last, err
}
