package trail

import (
	"context"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/schemas/event"
)

// A batch is bounded in bytes too, since one entry may be half a megabyte.
const (
	batchMessages = 64
	batchBytes    = 1 << 20
)

// batch is messages whose signatures are being checked, until done is closed.
type batch struct {
	messages []bus.Message
	bytes    int
	// events has no Data for a message that is not the auditor's.
	events []event.Event
	done   chan struct{}
}

// Scan is Add for every message that is stored now. It checks signatures on all
// cores, and calls each in order, on the caller's goroutine.
func (r *Record) Scan(ctx context.Context, b *bus.Bus, each func(Line, error) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	batches := make(chan *batch, runtime.GOMAXPROCS(0))
	var reading errgroup.Group
	query := r.Query()
	reading.Go(func() error {
		defer close(batches)
		return r.gather(ctx, b, query, batches)
	})
	var err error
	for next := range batches {
		<-next.done
		for i, e := range next.events {
			if err == nil && e.Data != nil {
				err = each(r.take(e, next.messages[i].Seq))
			}
		}
		if err != nil {
			cancel()
		}
	}
	if failed := reading.Wait(); err == nil {
		return failed
	}
	return err
}

func (r *Record) gather(ctx context.Context, b *bus.Bus, query bus.Query, batches chan<- *batch) error {
	next := new(batch)
	send := func() {
		full := next
		full.done, next = make(chan struct{}), new(batch)
		go func() {
			defer close(full.done)
			for _, m := range full.messages {
				_, e, _ := m.Open(r.keys) // junk has no event
				full.events = append(full.events, e)
			}
		}()
		batches <- full
	}
	defer send()
	return b.Scan(ctx, query, func(m bus.Message) error {
		next.messages, next.bytes = append(next.messages, m), next.bytes+len(m.Data)
		if len(next.messages) == batchMessages || next.bytes >= batchBytes {
			send()
		}
		return nil
	})
}
