package auditor

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"strconv"

	"github.com/nats-io/nats.go"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/chain"
	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/internal/service"
	"github.com/bailey-runtime/bailey/schemas/event"
)

// book is one run's chain as far as this auditor knows it. It starts by
// assuming an empty chain; compare-and-swap says when that is wrong, so a
// restart or a second auditor can never fork a chain or write an entry twice.
type book struct {
	env   service.Env
	head  chain.Head
	trace event.Trace
	// last is the last sequence on the run's audit subject.
	last uint64
	// opened is the request's sequence in the stream of runs.
	opened uint64
	// child is true if the request names a parent.
	child bool
}

func newBook(env service.Env, about event.About) *book {
	return &book{env: env, head: chain.Head{Key: about.Key}, trace: about.Trace}
}

// record makes sure that the entry is in the chain, and the seal too if the run has ended.
func (b *book) record(ctx context.Context, entry event.Entry) error {
	for {
		next, msg, err := b.towards(entry)
		if msg == nil {
			return err
		}
		if next.last, err = b.env.Bus.PublishAfter(ctx, msg, b.last); err == nil {
			*b = next
		} else if errors.Is(err, bus.ErrConflict) {
			err = b.catchUp(ctx)
		}
		if err != nil {
			return err
		}
	}
}

// towards returns the next message that record must store, if any, and the book as it is after that.
func (b *book) towards(entry event.Entry) (book, *nats.Msg, error) {
	switch {
	case b.head.Signer != nil:
		return *b, nil, nil
	case b.head.Ended:
		return b.with(b.head.Seal(b.env.Signer))
	case b.head.StreamSeq >= entry.Message.Sequence:
		return *b, nil, nil
	}
	entry, err := b.head.Link(entry)
	if err != nil {
		return *b, nil, err
	}
	return b.with(entry)
}

func entryFor(f service.Folded) event.Entry {
	entry := event.Entry{Time: f.Message.Time, Message: f.Message.Stored(), Verdict: f.Verdict, Reason: printable.Clip(f.Reason, 512)}
	var line bytes.Buffer
	if f.Verdict != event.Rejected && json.Compact(&line, f.Message.Data) == nil {
		entry.Event = line.Bytes()
		// Nothing checks a client's headers, so none is copied.
		if f.Message.Subject != f.Key.RequestSubject() {
			entry.Signature = f.Message.Signature()
		}
	}
	return entry
}

func (b *book) with(data event.Data) (book, *nats.Msg, error) {
	next := *b
	line, err := event.Marshal(data)
	if err != nil {
		return next, nil, err
	}
	// Checked as any reader would, before it can become a receipt.
	if next.head, _, err = b.head.Next(line); err != nil {
		return next, nil, err
	}
	msg, err := bus.SignedEvent(b.env.Signer, b.head.Key.AuditSubject(), event.About{Key: b.head.Key, Trace: b.trace}, data)
	if err != nil {
		return next, nil, err
	}
	next.opened, next.child = b.openedBy(next.head), b.child || opensChild(data)
	msg.Header.Set(event.TypeHeader, string(event.TypeOf(data)))
	msg.Header.Set(event.OpenedHeader, strconv.FormatUint(next.opened, 10))
	if next.child {
		msg.Header.Set(event.ChildHeader, "true")
	}
	return next, msg, nil
}

func opensChild(data event.Data) bool {
	entry, ok := data.(event.Entry)
	if !ok || entry.Seq != 0 {
		return false
	}
	e, _ := event.Decode(entry.Key, "", entry.Event) // what cannot be read names no parent
	request, _ := e.Data.(event.RunRequested)
	return request.Parent != nil
}

func (b *book) openedBy(head chain.Head) uint64 {
	if b.opened == 0 {
		return head.StreamSeq
	}
	return b.opened
}

// catchUp reads what is on the subject beyond what the book knows, stepping
// over anything that is not the chain's next line.
func (b *book) catchUp(ctx context.Context) error {
	query := bus.Query{Stream: event.AuditStream, Subjects: []string{b.head.Key.AuditSubject()}, After: b.last}
	before := b.last
	err := b.env.Bus.Scan(ctx, query, func(m bus.Message) error {
		b.last = m.Seq
		if _, e, err := m.Open(b.env.Roster); err == nil {
			if head, _, err := b.head.Next(e.Raw); err == nil {
				b.head, b.opened, b.child = head, b.openedBy(head), b.child || opensChild(e.Data)
			}
		}
		return nil
	})
	if err != nil || b.last != before {
		return err
	}
	// Entries were removed behind our back. The chain goes on, and shows the gap.
	last, err := b.env.Bus.Last(ctx, event.AuditStream, b.head.Key.AuditSubject())
	if err == nil && last.Seq < b.last {
		b.last = last.Seq
	}
	return err
}
