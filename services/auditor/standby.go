package auditor

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"time"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/service"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

const (
	termVersion = 1
	// beats is how often in a period the active auditor writes, and a standby looks.
	beats = 4
)

// termSubject cannot be a host's.
var termSubject = bus.Hosts.Subject("_auditor")

var errOusted = errors.New("another auditor has taken over")

// term is an auditor's claim to be the active one. It only saves work: were two
// active at once, compare-and-swap would still keep every chain single.
type term struct {
	Version      int    `json:"version"`
	Process      string `json:"process"`
	PeriodMillis int64  `json:"period_ms"`
	Released     bool   `json:"released,omitzero"`
}

func (t term) period() time.Duration { return time.Duration(t.PeriodMillis) * time.Millisecond }

// office is one process's part in choosing the active auditor. It is not safe for concurrent use.
type office struct {
	env service.Env
	own term
	// last is the last sequence on termSubject as far as it knows.
	last uint64
	// fresh is true until it has first seen a term.
	fresh bool
}

func newOffice(env service.Env, period time.Duration) *office {
	return &office{env: env, own: term{Version: termVersion, Process: rand.Text(), PeriodMillis: period.Milliseconds()}, fresh: true}
}

// await returns nil once this auditor is the active one.
func (o *office) await(ctx context.Context) error {
	var silence time.Duration
	for told := false; ; {
		before := o.last
		current, rival, err := o.look(ctx)
		if err != nil && o.env.Bus.Conn.IsClosed() {
			return err
		}
		if silence += o.beat(); err != nil || o.last != before {
			silence = 0
		}
		if err == nil && (!rival || silence >= current.period()) && o.write(ctx, o.own) == nil {
			o.tell(false)
			return nil
		}
		if rival && !told {
			told = true
			o.tell(true)
		}
		if err := o.rest(ctx); err != nil {
			return err
		}
	}
}

// keep renews the term until ctx ends or another auditor has it.
func (o *office) keep(ctx context.Context) error {
	for o.rest(ctx) == nil {
		if errors.Is(o.write(ctx, o.own), bus.ErrConflict) {
			if _, rival, _ := o.look(ctx); rival { // after an error it looks again
				return errOusted
			}
		}
	}
	return nil
}

// release spares a standby the wait.
func (o *office) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	released := o.own
	released.Released = true
	// The end of ctx may have cut off the acknowledgement of a renewal.
	if _, rival, err := o.look(ctx); err == nil && !rival {
		_ = o.write(ctx, released) // else the term runs out
	}
}

// look reads the current term, and reports whether it is another auditor's.
// One that is found at start-up under this auditor's key is taken for its own last life's.
func (o *office) look(ctx context.Context) (current term, rival bool, err error) {
	m, err := o.env.Bus.Last(ctx, bus.Hosts.Stream(), termSubject)
	if err != nil {
		return current, false, err
	}
	restarted := o.fresh && m.SignedBy(trust.Keyring{trust.Auditor: {o.env.Signer.Public()}}, trust.Auditor, trust.Now) == nil
	o.last, o.fresh = m.Seq, false
	genuine := m.SignedBy(o.env.Roster, trust.Auditor, trust.Now) == nil && json.Unmarshal(m.Data, &current) == nil
	return current, genuine && !restarted && !current.Released && current.Process != o.own.Process, nil
}

func (o *office) write(ctx context.Context, t term) error {
	body, err := json.Marshal(t)
	if err != nil {
		return err
	}
	seq, err := o.env.Bus.PublishAfter(ctx, bus.Signed(o.env.Signer, termSubject, body), o.last)
	if err == nil {
		o.last = seq
	}
	return err
}

func (o *office) tell(standby bool) {
	o.env.Log.Info().Bool("standby", standby).Msg("the auditor's role")
	if o.env.Meter != nil {
		o.env.Meter.Standby(standby)
	}
	if standby {
		o.env.Settled(0)
	}
}

func (o *office) beat() time.Duration { return o.own.period() / beats }

func (o *office) rest(ctx context.Context) error {
	select {
	case <-time.After(o.beat()):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
