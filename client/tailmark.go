package client

import (
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/nats-io/nats.go"

	"github.com/bailey-runtime/bailey/internal/position"
)

// bookmark is a tail's place, and the file that keeps it if there is one. One
// goroutine may advance it while another saves it.
type bookmark struct {
	now   atomic.Pointer[position.Place]
	saved position.Place
	file  *position.File
	flush func() error
	// failed stays set, since a flush that has failed once may succeed with the lines lost.
	failed error
}

func (b *bookmark) open(path string, scope position.Scope, flush func() error) (err error) {
	if b.flush = flush; path != "" {
		if b.file, b.saved, err = position.Open(path, scope); err != nil {
			return err
		}
		// At once, so that a file that cannot be written is found out before any line is.
		if err := b.file.Save(b.saved); err != nil {
			b.file.Close()
			return err
		}
	}
	b.advance(b.saved)
	return nil
}

func (b *bookmark) place() position.Place { return *b.now.Load() }

// advance takes a place whose lines have all been written.
func (b *bookmark) advance(to position.Place) { b.now.Store(&to) }

func (b *bookmark) save() error {
	// Read before the flush, which then covers every line up to it.
	place := b.place()
	if b.file == nil || place == b.saved || b.failed != nil {
		return b.failed
	}
	if b.flush != nil {
		if err := b.flush(); err != nil {
			b.failed = fmt.Errorf("flushing the output: %w", err)
			return b.failed
		}
	}
	b.saved, b.failed = place, b.file.Save(place)
	return b.failed
}

func (b *bookmark) close() error {
	if b.file == nil {
		return nil
	}
	defer b.file.Close()
	return b.save()
}

func (t *tail) scope() position.Scope {
	scope := position.Scope{Reader: "tenant " + string(t.key.Tenant), Filter: t.String()}
	if m := t.c.member; m != nil {
		scope.Log, scope.Reader = m.Operator, fmt.Sprintf("%s %s, for %s", m.Role, m.Name, scope.Reader)
		// The lines of the fleet's other auditors are then left out.
		if only, pinned := t.c.keys.(oneAuditor); pinned {
			scope.Filter += " key=" + only.key.String()
		}
	} else if keys, _ := t.c.AuditorKeys(); len(keys) > 0 {
		scope.Log = keys[0]
	}
	if t.run != nil {
		scope.Filter += " run=" + string(t.key.Run)
	}
	scope.Filter = strings.TrimSpace(scope.Filter)
	return scope
}

// closed is an error once the connection has ended for good.
func (c *Client) closed() error {
	if c.bus.Conn.IsClosed() {
		return nats.ErrConnectionClosed
	}
	return nil
}
