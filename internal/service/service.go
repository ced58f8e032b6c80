// Package service is the loop that all five services share. It reads the
// stream of runs in order, folds it, asks the service what to do about the
// runs that are open, and publishes the answer by compare-and-swap.
//
// A service decides from state, never from the arrival of a message, so a
// restart needs no recovery of its own: it folds again and decides again.
package service

import (
	"context"
	"time"

	"github.com/rs/zerolog"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/fleet"
	"github.com/bailey-runtime/bailey/internal/member"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

// Env is what every service is given.
type Env struct {
	Bus    *bus.Bus
	Signer trust.Signer
	// Roster says whose each key is, and what the operator allows.
	Roster *fleet.Live
	// Member is the service's credential in a fleet, and nil elsewhere.
	Member *member.Credential
	Log    zerolog.Logger
	// Settled is called whenever the service has caught up and decided, with
	// the number of runs that are open. The first call means that it is ready.
	Settled func(openRuns int)
	// Meter may be nil.
	Meter Meter
}

// Meter is told what a loop does, on the loop's goroutine. It must not block, nor keep a run.
type Meter interface {
	// Folded is shown each message once the service has seen it.
	Folded(Folded)
	// Decided is shown the open runs whenever the service has caught up.
	Decided(open []*fold.Run)
	// Standby says whether the service is waiting for another of its kind to fail.
	Standby(bool)
}

// Decider says what to publish, given the open runs, oldest first. It must
// not change or keep them. It is called whenever one may have changed, and
// only once all that it last asked for has been folded or has failed.
type Decider func(open []*fold.Run, now time.Time) Plan

// Plan is a Decider's answer.
type Plan struct {
	Decisions []Decision
	// Submissions are runs that must have been requested. They may be listed again and again.
	Submissions []Submission
	// Stops are runs to stop by force, as a client would.
	Stops []event.About
	// Wake, if set, is when to ask again even if nothing has changed.
	Wake time.Time
}

// Decision is an event to publish about a run.
type Decision struct {
	Key  event.Key
	Data event.Data
}

// Submission is a request to publish as a client would.
type Submission struct {
	event.About
	Request event.RunRequested
}

// Add plans an event, unless it is nil.
func (p *Plan) Add(key event.Key, data event.Data) {
	if data != nil {
		p.Decisions = append(p.Decisions, Decision{Key: key, Data: data})
	}
}

// WakeBy brings Wake forward to at, unless that is zero.
func (p *Plan) WakeBy(at time.Time) {
	if !at.IsZero() && (p.Wake.IsZero() || at.Before(p.Wake)) {
		p.Wake = at
	}
}

// Recorder is shown every message in order, and the loop goes no further
// until it returns. After a restart it is shown recent messages again. An
// error ends the loop.
type Recorder func(ctx context.Context, f Folded) error

// Folded is a message and what the fold made of it.
type Folded struct {
	Message bus.Message
	Key     event.Key
	Verdict event.Verdict
	// Reason explains every verdict but Accepted.
	Reason string
	// InChain is false for a message that belongs to no open run, or that is
	// past its run's allowance of entries that change nothing.
	InChain bool
	// Event is nil for a rejected message.
	Event event.Data
	// Run is the run after the message, if it was open before it or opens with it.
	Run *fold.Run
}

// Revoked is the reason for which a service ends when the operator revokes its key.
const Revoked problem.Reason = "key_revoked"

func (e Env) revoked(at trust.Position) error {
	if own := e.Roster.Now().Members[e.Signer.Public()]; own.Revoked && at >= own.Until {
		return problem.Refused(Revoked, "the operator has revoked the key of the %s %s", own.Service, own.Name).
			Fix("start it with a new credential from `bailey cluster add`")
	}
	return nil
}
