package auditor

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"strconv"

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

// record makes sure that f is in the chain, and the seal too if the run has ended.
func (b *book) record(ctx context.Context, f service.Folded) error {
	for {
		var next event.Data
		switch {
		case b.head.Signer != nil:
			return nil
		case b.head.Ended:
			next = b.head.Seal(b.env.Signer)
		case b.head.StreamSeq >= f.Message.Seq:
			return nil
		default:
			entry, err := b.head.Link(entryFor(f))
			if err != nil {
				return err
			}
			next = entry
		}
		err := b.append(ctx, next)
		if errors.Is(err, bus.ErrConflict) {
			err = b.catchUp(ctx)
		}
		if err != nil {
			return err
		}
	}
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

func (b *book) append(ctx context.Context, data event.Data) error {
	line, err := event.Marshal(data)
	if err != nil {
		return err
	}
	// Checked as any reader would, before it can become a receipt.
	head, _, err := b.head.Next(line)
	if err != nil {
		return err
	}
	msg, err := bus.SignedEvent(b.env.Signer, head.Key.AuditSubject(), event.About{Key: head.Key, Trace: b.trace}, data)
	if err != nil {
		return err
	}
	msg.Header.Set(event.TypeHeader, string(event.TypeOf(data)))
	msg.Header.Set(event.OpenedHeader, strconv.FormatUint(b.openedBy(head), 10))
	if b.child = b.child || opensChild(data); b.child {
		msg.Header.Set(event.ChildHeader, "true")
	}
	seq, err := b.env.Bus.PublishAfter(ctx, msg, b.last)
	if err == nil {
		b.head, b.last, b.opened = head, seq, b.openedBy(head)
	}
	return err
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
