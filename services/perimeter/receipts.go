package perimeter

import (
	"context"
	"slices"
	"sync"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/schemas/event"
)

// receipts shows each journal its run's chain. If a reader ever ends early no
// receipt arrives, and so nothing happens. It is safe for concurrent use.
type receipts struct {
	bus *bus.Bus
	// shared means that one reader serves every journal.
	shared bool

	mu       sync.Mutex
	journals map[string][]*journal
}

// share starts that one reader. It suits a perimeter that is alone, to which nearly every entry matters.
func (r *receipts) share(ctx, lifetime context.Context) error {
	var end bus.Message
	err := bus.Retry(ctx, func() (err error) {
		end, err = r.bus.Last(ctx, event.AuditStream, ">")
		return err
	})
	if err != nil {
		return err
	}
	r.shared, r.journals = true, map[string][]*journal{}
	go func() { _ = r.bus.Follow(lifetime, bus.Query{Stream: event.AuditStream, After: end.Seq}, r.pass) }()
	return nil
}

func (r *receipts) pass(m bus.Message) error {
	r.mu.Lock()
	journals := r.journals[m.Subject]
	r.mu.Unlock()
	for _, j := range journals {
		j.see(m)
	}
	return nil
}

// watch shows j every entry from now until ctx ends.
func (r *receipts) watch(ctx context.Context, j *journal) {
	subject := j.about.Key.AuditSubject()
	if !r.shared {
		go func() {
			_ = r.bus.Follow(ctx, bus.Query{Stream: event.AuditStream, Subjects: []string{subject}}, func(m bus.Message) error {
				j.see(m)
				return nil
			})
		}()
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.journals[subject] = append(r.journals[subject], j)
	context.AfterFunc(ctx, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.journals[subject] = slices.DeleteFunc(slices.Clone(r.journals[subject]), func(other *journal) bool { return other == j })
		if len(r.journals[subject]) == 0 {
			delete(r.journals, subject)
		}
	})
}
