package client

import (
	"context"
	"io"
	"time"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/chain"
	"github.com/bailey-runtime/bailey/internal/merkle"
	"github.com/bailey-runtime/bailey/internal/witness"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

const (
	// headPatience is how long the end of a run waits for the head that covers it.
	headPatience = time.Second
	// glanceLimit bounds what a glance can add to a run.
	glanceLimit = 5 * time.Second
)

// The reasons for which a check of the log ends with neither a pass nor an alarm.
const (
	// LogBehind means that the log could not be read in full just now.
	LogBehind = witness.Behind
	// HeadNotKept means that the log is good, and its head could not be saved.
	HeadNotKept = witness.Unkept
	// HeadDamaged means that the file of the kept head cannot be read.
	HeadDamaged = witness.BadState
)

// LogSummary describes a log of which every chain and every head is good.
type LogSummary struct {
	witness.Summary
	Authenticated bool `json:"audit_authenticated"`
	// Contains is the exported run whose checkpoint was found to be the log's.
	Contains event.RunID `json:"contains_run,omitzero"`
}

// wholeLog refuses a credential that sees only one tenant's chains.
func (c *Client) wholeLog() (witness.Source, error) {
	if c.outside() && c.member.Tenant != "" {
		return witness.Source{}, problem.Refused(NotPermitted, "the log is over all tenants' chains, and this credential reads only those of %s", c.member.Tenant).
			Fix("use a reader of every tenant, from `bailey cluster add reader NAME`; a tenant has the proof that `bailey audit export` adds")
	}
	return witness.Source{Bus: c.bus, Base: c.roster.Now().Base}, nil
}

func (c *Client) keeper() (witness.Keeper, error) {
	source, err := c.wholeLog()
	if err != nil {
		return witness.Keeper{}, err
	}
	return witness.Keeper{Source: source, Path: witness.KeptPath(merkle.OriginOf(source.Base), c.server)}, nil
}

// CheckLog checks that the log continues the head which this user last saw of it,
// and keeps the new one. A contradiction is an error of class PreconditionFailed.
// For a tenant it does nothing.
func (c *Client) CheckLog(ctx context.Context) error {
	keeper, err := c.keeper()
	if err != nil {
		return nil
	}
	return c.explain(keeper.Check(ctx, witness.New))
}

// GlanceAtLog is CheckLog at a bounded cost: it reads only so much of what is new.
func (c *Client) GlanceAtLog(ctx context.Context) error {
	keeper, err := c.keeper()
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, glanceLimit)
	defer cancel()
	return c.explain(keeper.Check(ctx, witness.Glance))
}

// KeepHead is GlanceAtLog once a head covers this run, which has just ended.
func (r *Run) KeepHead(ctx context.Context) error {
	if keeper, err := r.c.keeper(); err != nil || keeper.Path == "" {
		return nil
	}
	r.awaitHead(ctx)
	return r.c.GlanceAtLog(ctx)
}

// awaitHead gives the auditor a moment. If it fails, an earlier head is kept.
func (r *Run) awaitHead(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, headPatience)
	defer cancel()
	for pause := time.Millisecond / 2; ; pause *= 2 {
		// A seal's head follows its proof.
		proof, _ := r.c.bus.Last(ctx, event.AuditStream, r.key.AuditSubject())
		head, err := r.c.bus.Last(ctx, event.AuditStream, event.HeadSubject)
		if err != nil || head.Seq > proof.Seq && proof.Header.Get(event.TypeHeader) != string(event.TypeOf(event.Seal{})) {
			return
		}
		time.Sleep(pause)
	}
}

// VerifyAll checks every chain, every head and the tree, and holds the log to the
// kept head as CheckLog does. If export is not nil, its checkpoint must be one of
// this log's. With an error whose reason is HeadNotKept, the summary is still good.
func (c *Client) VerifyAll(ctx context.Context, export io.Reader) (LogSummary, error) {
	keeper, err := c.keeper()
	if err != nil {
		return LogSummary{}, err
	}
	summary := LogSummary{Authenticated: c.pinned}
	var claimed *merkle.Checkpoint
	if export != nil {
		head, err := chain.Verify(export)
		if err != nil {
			return LogSummary{}, err
		}
		if head.Placed == nil {
			return LogSummary{}, noProof()
		}
		claimed, summary.Contains = &head.Placed.Checkpoint, head.Key.Run
	}
	// Not c.keys: the log is the work of every auditor that there has been.
	summary.Summary, err = keeper.Audit(ctx, c.roster, claimed)
	return summary, c.explain(err)
}

func noProof() error {
	return problem.Refused("no_proof", "the seal has no proof that it is in a log").Fix("export the run again while an auditor is running")
}

// proofPatience is how long an export waits for the proof of a seal.
const proofPatience = 5 * time.Second

// proof returns the first good proof of a seal that is stored after a sequence, or nil if none comes.
func (r *Run) proof(ctx context.Context, seal []byte, after uint64) (found *event.Inclusion, err error) {
	patient, cancel := context.WithTimeout(ctx, proofPatience)
	defer cancel()
	err = r.c.bus.Follow(patient, bus.Query{Stream: event.AuditStream, Subjects: []string{r.key.AuditSubject()}, After: after}, func(m bus.Message) error {
		// Not r.c.keys: after a takeover the proof is by another auditor than the seal.
		_, e, _ := m.Open(r.c.roster)
		if proved, ok := e.Data.(event.SealProved); ok {
			if _, err := chain.Place(seal, proved.Inclusion); err == nil {
				found = &proved.Inclusion
				return bus.ErrStop
			}
		}
		return nil
	})
	if ctx.Err() == nil && patient.Err() != nil {
		err = nil
	}
	return found, r.c.explain(err)
}
