package client

import (
	"cmp"
	"context"
	"io"
	"sync"
	"sync/atomic"

	"github.com/bailey-runtime/bailey/internal/trail"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Run is a handle on one run. Stop and Status are safe to call at any time;
// call Follow from one goroutine at a time.
type Run struct {
	// Upload says what went in. It is set by Submit only.
	Upload Upload
	// Notices say what the user may not expect of the run's secrets. They are set by Submit only.
	Notices []string

	c     *Client
	key   event.Key
	trace event.Trace
	stdin io.Reader
	// lent is true if Submit lent the run a secret.
	lent bool
	// requested is true if the request is known to be on the bus, whatever the record shows yet.
	requested bool
	// position is the sequence in the output stream up to which Follow has read.
	position atomic.Uint64

	mu       sync.Mutex
	detacher func()
}

// Run returns a handle on the run with exactly this id, which need not exist yet.
func (c *Client) Run(id event.RunID) *Run {
	return &Run{c: c, key: event.Key{Tenant: c.tenant, Run: id}}
}

// ID is the run's id.
func (r *Run) ID() event.RunID { return r.key.Run }

// Stop asks that the run end, and returns once that request is durable. The
// program gets SIGTERM and ten seconds, or with force is killed at once.
func (r *Run) Stop(ctx context.Context, force bool) error {
	if err := r.key.Validate(); err != nil {
		return err
	}
	return r.ask(ctx, event.RunStop{Force: force})
}

// Status reads and verifies the run's chain as far as it goes. If the chain is
// broken the error says where, and the status is that of the part before.
func (r *Run) Status(ctx context.Context) (Status, error) {
	rec, err := r.read(ctx, func(trail.Line) error { return nil })
	return rec.status(), err
}

// read shows each the lines that the chain has now, also those past a break.
func (r *Run) read(ctx context.Context, each func(trail.Line) error) (*record, error) {
	rec, err := r.readNow(ctx, each)
	if r.requested && problem.Is(err, RunNotFound) {
		if err = r.awaitRecord(ctx); err == nil {
			return r.readNow(ctx, each)
		}
	}
	return rec, err
}

func (r *Run) readNow(ctx context.Context, each func(trail.Line) error) (*record, error) {
	rec := r.newRecord()
	if err := r.key.Validate(); err != nil {
		return rec, err
	}
	var broken error
	err := rec.Scan(ctx, r.c.bus, func(read trail.Line, err error) error {
		rec.note(read)
		broken = cmp.Or(broken, err)
		r.releaseIfRefused(read.Event)
		return each(read)
	})
	if err = cmp.Or(r.c.explain(err), broken); err == nil && rec.Head.Entries == 0 {
		err = notFound(string(r.key.Run))
	}
	return rec, err
}

func (r *Run) attach() (err error) {
	if err := r.c.notForReaders("read output"); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.detacher == nil {
		r.detacher, err = r.c.bus.Attach(r.key, r.position.Load)
	}
	return err
}

func (r *Run) detach() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.detacher != nil {
		r.detacher()
		r.detacher = nil
	}
}

// RunNotFound is the reason given when no run has the name asked for.
const RunNotFound problem.Reason = "run_not_found"

func notFound(name string) error {
	return problem.Missing(RunNotFound, "there is no run %.80q on the record", name).Fix("`bailey ps --all` lists the runs")
}
