package service

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

const cursorVersion = 1

// cursor lets a service start in time that depends on the open runs and not
// on history. It is only a short cut: without one, the service folds the
// whole stream and arrives at the same state. The auditor writes it, since it
// alone must not skip a message, and every service starts from it.
type cursor struct {
	Version int       `json:"version"`
	Seq     uint64    `json:"seq"`
	Open    []openRun `json:"open"`
}

type openRun struct {
	event.Key
	First uint64 `json:"first"`
}

var cursorSubject = bus.State.Subject("cursor." + string(trust.Auditor))

func (l *Loop) saveCursor(ctx context.Context) {
	if l.saved == l.applied || l.env.Signer.Service() != trust.Auditor {
		return
	}
	c := cursor{Version: cursorVersion, Seq: l.applied}
	for _, run := range l.table.open {
		c.Open = append(c.Open, openRun{Key: run.Key, First: l.table.byKey[run.Key].first})
	}
	body, err := json.Marshal(c)
	if err == nil {
		_, err = l.env.Bus.Publish(ctx, bus.Signed(l.env.Signer, cursorSubject, body))
	}
	if err != nil {
		l.env.Log.Warn().Err(err).Msg("could not save the cursor; the next start reads further back")
	}
	l.saved = l.applied
}

// restore rebuilds the table as it was at the saved cursor.
func (l *Loop) restore(ctx context.Context) error {
	var m bus.Message
	err := bus.Retry(ctx, func() (err error) {
		if m, err = l.env.Bus.Last(ctx, bus.State.Stream(), cursorSubject); err != nil {
			return err
		}
		// After the cursor, so that no change before it is missed.
		return l.env.Roster.Refresh(ctx)
	})
	if err = cmp.Or(err, l.env.revoked(trust.Now)); err != nil {
		return err
	}
	// After the cursor too, which may be saved at any moment.
	if l.horizon, err = l.end(ctx); err != nil {
		return err
	}
	var c cursor
	// A forged cursor could make the auditor skip events.
	if m.SignedBy(l.env.Roster, trust.Auditor, trust.Now) != nil || json.Unmarshal(m.Data, &c) != nil ||
		c.Version != cursorVersion || c.Seq > l.horizon {
		return nil
	}
	for _, run := range c.Open {
		if err := l.table.load(ctx, run, c.Seq); errors.Is(err, errStaleCursor) {
			clear(l.table.byKey)
			l.table.open = nil
			return nil
		} else if err != nil {
			return err
		}
	}
	l.applied, l.saved = c.Seq, c.Seq
	return nil
}
