package client

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/position"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// saveEvery bounds how much a reader that is killed will be given twice.
const saveEvery = 200 * time.Millisecond

// TailOptions say which lines to write, from where, and for how long. With none
// set, Client.Tail begins with the next line; with any of FromStart, Since,
// Position and NoFollow, it begins with the oldest.
type TailOptions struct {
	TailFilter
	FromStart bool
	// NoFollow returns once the lines that are stored now are written.
	NoFollow bool
	// Position is the path of a file that says where to go on from, and is kept up
	// to date. A line may be written twice, and is never left out.
	Position string
	// Flush, if set, makes all that has been written durable. It is called before
	// each save of the position, and may be called during a Write.
	Flush func() error
	// Skipped, if set, is told of each message on a run's subject that is not the auditor's.
	Skipped func(message event.Stored, why error)
}

// Tail writes the run's chain from its start, checking each link, and returns after the seal.
func (r *Run) Tail(ctx context.Context, w io.Writer, options TailOptions) error {
	if err := r.key.Validate(); err != nil {
		return err
	}
	t := &tail{c: r.c, TailOptions: options, w: w, key: r.key, run: r}
	return r.c.explain(t.follow(ctx))
}

// Tail writes the lines of all the tenant's chains, each in one Write, until ctx
// ends. Each line is checked to be the auditor's; the links between them are not.
// With a fleet's credential that is no tenant's, and no Options.Tenant, it is
// every tenant's. If the log no longer has the last line that was read, as after
// a restore, that is an error.
func (c *Client) Tail(ctx context.Context, w io.Writer, options TailOptions) error {
	t := &tail{c: c, TailOptions: options, w: w, key: c.tenant.Every()}
	if c.anyTenant {
		t.key.Tenant = "*"
	}
	return c.explain(t.follow(ctx))
}

type tail struct {
	TailOptions
	c   *Client
	w   io.Writer
	key event.Key
	// run is set if one chain is read.
	run  *Run
	mark bookmark
}

var errReconnected = errors.New("the connection to the bus was made anew")

func (t *tail) follow(ctx context.Context) (err error) {
	if t.TailFilter, err = t.checked(); err != nil {
		return err
	}
	if err := t.mark.open(t.Position, t.scope(), t.Flush); err != nil {
		return err
	}
	defer func() { err = cmp.Or(t.mark.close(), err) }()
	if t.mark.place().Sequence == 0 && t.run == nil {
		if err := t.retry(ctx, t.seek); err != nil {
			return err
		}
	}
	// The log can only have been restored or replaced while the connection was down.
	for err = errReconnected; errors.Is(err, errReconnected); {
		connection := t.c.bus.Conn.Stats().Reconnects
		if err = t.retry(ctx, t.checkPlace); err == nil {
			err = t.read(ctx, func() bool { return t.c.bus.Conn.Stats().Reconnects != connection })
		}
	}
	return err
}

// retry waits out an outage only for a reader that is there to stay.
func (t *tail) retry(ctx context.Context, try func(context.Context) error) error {
	if t.NoFollow {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, publishLimit)
		defer cancel()
	}
	return bus.Retry(ctx, func() error { return try(ctx) })
}

func placeOf(m bus.Message) position.Place {
	if m.Seq == 0 {
		return position.Place{}
	}
	return position.Place{Sequence: m.Seq, SHA256: digest.Of(m.Data)}
}

// seek passes over what is too old to be wanted.
func (t *tail) seek(ctx context.Context) (err error) {
	var m bus.Message
	switch subject := t.key.AuditSubject(); {
	case !t.Since.IsZero():
		if m.Seq, err = t.c.bus.Before(ctx, event.AuditStream, subject, t.Since); err == nil && m.Seq != 0 {
			m, err = t.c.bus.At(ctx, event.AuditStream, m.Seq)
		}
	case !t.FromStart && !t.NoFollow && t.Position == "":
		m, err = t.c.bus.Last(ctx, event.AuditStream, subject)
	}
	if err == nil {
		t.mark.advance(placeOf(m))
	}
	return err
}

func (t *tail) checkPlace(ctx context.Context) error {
	place := t.mark.place()
	if place.Sequence == 0 {
		return nil
	}
	m, err := t.c.bus.At(ctx, event.AuditStream, place.Sequence)
	if err != nil || placeOf(m) == place {
		return err
	}
	what := "has another message there"
	if m.Seq == 0 {
		what = "has no such message"
	}
	return problem.Refused(position.Lost, "the last message read was number %d, and the log now %s: it was restored, rolled back or replaced", place.Sequence, what).
		Fix("if a restore is under way, try again after it; otherwise find out why, and then read with a new --position, and --since from before the backup")
}

func (t *tail) read(ctx context.Context, reconnected func() bool) error {
	ctx, stop := context.WithCancelCause(ctx)
	ticking := make(chan struct{})
	defer func() { stop(nil); <-ticking }()
	go func() {
		defer close(ticking)
		for ctx.Err() == nil {
			select {
			case <-time.After(saveEvery):
				if err := t.mark.save(); err != nil {
					stop(err)
				} else if reconnected() {
					stop(errReconnected)
				}
			case <-ctx.Done():
			}
		}
	}()
	query, each := bus.Query{Stream: event.AuditStream, Subjects: []string{t.key.AuditSubject()}, After: t.mark.place().Sequence}, t.line
	if t.run != nil {
		query.After, each = 0, t.linked(t.run.newRecord())
	}
	walk := t.c.bus.Follow
	if t.NoFollow {
		walk = t.c.bus.Scan
	}
	err := walk(ctx, query, func(m bus.Message) error {
		if reconnected() {
			return errReconnected
		}
		return each(m)
	})
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// line writes a message if it is a wanted line, and only then moves past it.
func (t *tail) line(m bus.Message) error {
	key, e, err := m.Open(t.c.keys)
	if err != nil {
		if t.Skipped != nil && key.Validate() == nil {
			t.Skipped(m.Stored(), err)
		}
		// The place stays: if the keys could not be read, the message is met again.
		return t.c.closed()
	}
	switch e.Data.(type) {
	case event.Entry, event.Seal:
		if t.picks(e.Data, m.Time) {
			err = writeLine(t.w, e.Raw)
		}
	}
	if err == nil {
		t.mark.advance(placeOf(m))
	}
	return err
}

// linked checks a chain from its start, and writes what is past the place.
func (t *tail) linked(rec *record) func(bus.Message) error {
	return func(m bus.Message) error {
		read, err := rec.add(m)
		if err == nil && read.Text != nil && m.Seq > t.mark.place().Sequence {
			err = t.line(m)
		}
		if err == nil && rec.Sealed() {
			return bus.ErrStop
		}
		return err
	}
}
