package service

import (
	"context"
	"errors"
	"time"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/schemas/event"
)

// submit sees to it that each run is requested, once. It remembers only those
// that are still wanted; after a restart the bus says which exist.
func (l *Loop) submit(ctx context.Context, plan *Plan) {
	before := l.submitted
	l.submitted = nil
	for _, s := range plan.Submissions {
		if !before[s.Key] {
			if err := l.request(ctx, s); err != nil {
				l.env.Log.Warn().Err(err).Stringer("run", s.Key).Msg("could not submit a child; trying again")
				plan.WakeBy(time.Now().Add(pause))
				continue
			}
		}
		if l.submitted == nil {
			l.submitted = map[event.Key]bool{}
		}
		l.submitted[s.Key] = true
	}
}

func (l *Loop) stop(ctx context.Context, plan *Plan) {
	for _, about := range plan.Stops {
		var seq uint64
		msg, err := bus.ClientEvent(about, event.RunStop{Force: true})
		if err == nil {
			seq, err = l.env.Bus.Publish(ctx, msg)
		}
		if l.horizon = max(l.horizon, seq); err != nil {
			l.env.Log.Warn().Err(err).Stringer("run", about.Key).Msg("could not stop a run; trying again")
			plan.WakeBy(time.Now().Add(pause))
		}
	}
}

func (l *Loop) request(ctx context.Context, s Submission) error {
	msg, err := bus.ClientEvent(s.About, s.Request)
	if err != nil {
		return err
	}
	if _, err = l.env.Bus.PublishAfter(ctx, msg, 0); !errors.Is(err, bus.ErrConflict) {
		return err
	}
	var last uint64
	requested := false
	err = l.env.Bus.Scan(ctx, bus.Query{Stream: event.RunsStream, Subjects: []string{msg.Subject}}, func(m bus.Message) error {
		e, err := event.Decode(s.Key, "", m.Data)
		if last, requested = m.Seq, err == nil && event.IsRequest(e.Data); requested {
			return bus.ErrStop
		}
		return nil
	})
	if err == nil && !requested {
		_, err = l.env.Bus.PublishAfter(ctx, msg, last)
	}
	return err
}
