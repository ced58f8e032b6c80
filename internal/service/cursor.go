package service

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/schemas/event"
)

const cursorVersion = 1

// cursor lets a service start in time that depends on the open runs and not
// on history. It is only a short cut: without one, the service folds the
// whole stream and arrives at the same state.
type cursor struct {
	Version int       `json:"version"`
	Seq     uint64    `json:"seq"`
	Open    []openRun `json:"open"`
}

type openRun struct {
	event.Key
	First uint64 `json:"first"`
}

func (l *Loop) cursorSubject() string {
	return bus.State.Subject("cursor." + string(l.env.Signer.Service()))
}

func (l *Loop) saveCursor(ctx context.Context) {
	if l.saved == l.applied {
		return
	}
	c := cursor{Version: cursorVersion, Seq: l.applied}
	for _, run := range l.table.open {
		c.Open = append(c.Open, openRun{Key: run.Key, First: l.table.byKey[run.Key].first})
	}
	body, err := json.Marshal(c)
	if err == nil {
		_, err = l.env.Bus.Publish(ctx, bus.Signed(l.env.Signer, l.cursorSubject(), body))
	}
	if err != nil {
		l.env.Log.Warn().Err(err).Msg("could not save the cursor; the next start reads further back")
	}
	l.saved = l.applied
}

// restore rebuilds the table as it was at the saved cursor.
func (l *Loop) restore(ctx context.Context, end uint64) error {
	var m bus.Message
	err := bus.Retry(ctx, func() (err error) {
		m, err = l.env.Bus.Last(ctx, bus.State.Stream(), l.cursorSubject())
		return err
	})
	if err != nil {
		return err
	}
	var c cursor
	// A forged cursor could make the auditor skip events.
	if m.SignedBy(l.env.Keys, l.env.Signer.Service()) != nil || json.Unmarshal(m.Data, &c) != nil ||
		c.Version != cursorVersion || c.Seq > end {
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
