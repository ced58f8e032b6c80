package report

import (
	"cmp"
	"fmt"
	"time"

	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Attempt is the life of one box.
type Attempt struct {
	Number      event.Attempt `json:"attempt"`
	Host        host.ID       `json:"host"`
	Rung        manifest.Rung `json:"rung"`
	Checkpoints uint64        `json:"checkpoints"`
	From        time.Time     `json:"from"`
	// To and End are empty while the box lives.
	To   time.Time `json:"to,omitzero"`
	End  string    `json:"end,omitempty"`
	Died bool      `json:"died,omitzero"`
}

// Moment is one line of a run's timeline.
type Moment struct {
	At     time.Time `json:"at"`
	Tone   Tone      `json:"tone"`
	Title  string    `json:"title"`
	Detail string    `json:"detail,omitempty"`
}

// story is the course of a run, without its effects.
type story struct {
	began    time.Time
	attempts Ends[Attempt]
	moments  Ends[Moment]
	// streak counts the checkpoints that the latest moment stands for.
	streak uint64
}

func (s *story) tell(at time.Time, data event.Data) {
	note := func(tone Tone, title, detail string) {
		s.streak = 0
		s.moments.push(Moment{at, tone, title, printable.Clip(detail, maxReason)})
	}
	switch data := data.(type) {
	case event.RunRequested, event.Malformed:
		note(Plain, "Requested", "")
	case event.RunRefused:
		note(Bad, "Refused", message(data.Problem))
	case event.RunQueued:
		note(Plain, "Queued", data.Why)
	case event.RunStop:
		note(Warning, "Asked to stop", "")
	case event.ToolRevoke:
		note(Warning, "Tool revoked", string(data.Tool))
	case event.BoxStarting:
		s.began = cmp.Or(s.began, at)
		s.attempts.push(Attempt{Number: data.Attempt, Host: data.Holder.Host, Rung: data.Rung, From: at})
		note(Plain, fmt.Sprintf("Attempt %d started", data.Attempt), fmt.Sprintf("%s on %s", data.Rung, data.Holder.Host))
	case event.CheckpointSaved:
		s.checkpoint(at)
	case event.EffectDenied:
		switch data.Effect.Kind {
		case event.EffectCheckpoint:
			note(Warning, "Checkpoint failed", message(data.Problem))
		case event.EffectStart:
			s.close(at, "refused", false)
			note(Bad, "Refused", message(data.Problem))
		default:
		}
	case event.BoxDied:
		note(s.death(at, data.Attempt, data.Problem, data.Planned))
	case event.BoxLost:
		note(s.death(at, data.Attempt, data.Problem, false))
	case event.BoxExited:
		end := ending(data)
		s.close(at, end, false)
		note(Plain, fmt.Sprintf("Attempt %d %s", data.Attempt, end), message(data.Problem))
	case event.RunEnded:
		outcome := outcomeOf(data)
		note(outcome.Tone, "Ended: "+outcome.Title, "")
	}
}

func (s *story) checkpoint(at time.Time) {
	if box := s.attempts.latest(); box != nil {
		box.Checkpoints++
	}
	if s.streak++; s.streak == 1 {
		s.moments.push(Moment{At: at, Tone: Plain, Title: "Checkpoint saved"})
		return
	}
	m := s.moments.latest()
	m.Title, m.Detail = counted(s.streak, "checkpoint")+" saved", "the last of them "+printable.Span(at.Sub(m.At))+" later"
}

func (s *story) death(at time.Time, attempt event.Attempt, why *problem.Problem, planned bool) (_ Tone, title, detail string) {
	tone, verb := Bad, "died"
	if planned {
		tone, verb = Plain, "was handed back"
	}
	if !s.close(at, verb+": "+message(why), !planned) {
		return Plain, "Placed again, before anything ran", message(why)
	}
	return tone, fmt.Sprintf("Attempt %d %s", attempt, verb), message(why)
}

// close reports whether there was a box to end.
func (s *story) close(at time.Time, end string, died bool) bool {
	box := s.attempts.latest()
	if box == nil || box.End != "" {
		return false
	}
	box.To, box.End, box.Died = at, printable.Clip(end, maxReason), died
	return true
}

func ending(exit event.BoxExited) string {
	if exit.Cause == event.CauseExited && exit.ExitCode != nil {
		return fmt.Sprint("exited with status ", *exit.ExitCode)
	}
	return cmp.Or(map[event.Cause]string{
		event.CauseNotStarted: "could not start its program", event.CauseOutOfMemory: "ran out of memory", event.CauseOutOfDisk: "ran out of disk",
		event.CauseBudget: "ran out of budget", event.CauseStopped: "was stopped",
	}[exit.Cause], string(exit.Cause))
}

func message(why *problem.Problem) string {
	if why == nil {
		return ""
	}
	return why.Message
}
