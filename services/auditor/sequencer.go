package auditor

import (
	"context"
	"errors"
	"time"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/merkle"
	"github.com/bailey-runtime/bailey/internal/service"
	"github.com/bailey-runtime/bailey/internal/trail"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

// A leaf that is no seal waits for a head so long, or for so many others.
const (
	headDelay  = time.Second
	headLeaves = 1024
)

// sequencer grows the Merkle tree behind the chains, and signs its heads. No
// receipt waits for it. The tree follows from the audit stream alone, so two
// sequencers sign the same one, and each may start from any head.
type sequencer struct {
	env  service.Env
	log  *trail.Log
	tree merkle.Tree
	// at is the sequence of the newest leaf.
	at uint64
	// signed is the size of the last head, and last the last sequence on the heads' subject.
	signed, last uint64
}

// sequence serves until ctx ends.
func sequence(ctx context.Context, env service.Env) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	s := &sequencer{env: env, log: trail.OpenLog(ctx, env.Bus, env.Roster.Now().Base)}
	if err := bus.Retry(ctx, func() error { return s.resume(ctx) }); err != nil {
		return err
	}
	messages, query := make(chan bus.Message), bus.Query{Stream: event.AuditStream, After: s.at}
	go func() {
		cancel(env.Bus.Follow(ctx, query, func(m bus.Message) error {
			select {
			case messages <- m:
				return nil
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}))
	}()
	var due <-chan time.Time
	for {
		var err error
		select {
		case m := <-messages:
			err = s.add(ctx, m)
		case <-due:
			err = s.sign(ctx)
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
		switch {
		case err != nil:
			return err
		case s.signed >= s.tree.Size():
			due = nil
		case due == nil:
			due = time.After(headDelay)
		}
	}
}

func (s *sequencer) resume(ctx context.Context) error {
	head, err := s.look(ctx)
	if err == nil && head != nil {
		s.tree, s.at = head.Tree, head.Signed.Sequence
	}
	return err
}

// look reads the last head. A revoked key may have been stolen, so nothing is built on its word.
func (s *sequencer) look(ctx context.Context) (*trail.Head, error) {
	if err := s.env.Roster.Refresh(ctx); err != nil {
		return nil, err
	}
	head, last, err := s.log.LastHead(ctx, func(key trust.PublicKey) bool { return !s.env.Roster.Now().Members[key].Revoked })
	if err != nil {
		return nil, err
	}
	if s.last = last; head != nil {
		s.signed = max(s.signed, head.Checkpoint.Size)
	}
	return head, nil
}

func (s *sequencer) add(ctx context.Context, m bus.Message) error {
	var leaf *trail.Leaf
	err := bus.Retry(ctx, func() (err error) {
		leaf, err = s.log.Leaf(ctx, m)
		return err
	})
	if leaf == nil {
		return err
	}
	s.tree, s.at = s.tree.Append(merkle.LeafHash(leaf.Event.Raw)), m.Seq
	if _, seal := leaf.Event.Data.(event.Seal); seal {
		// The proof first: whoever starts from the head will not see this seal again.
		if err := s.prove(ctx, leaf); err != nil {
			return err
		}
	} else if s.tree.Size() < s.signed+headLeaves {
		return nil
	}
	return s.sign(ctx)
}

// prove puts the proof of the newest leaf after that seal, unless one is there.
func (s *sequencer) prove(ctx context.Context, seal *trail.Leaf) error {
	proof, err := s.tree.Prove(s.log.Origin, s.env.Signer)
	if err != nil {
		return err
	}
	about := event.About{Key: seal.Key, Trace: seal.Event.Trace}
	msg, err := bus.SignedEvent(s.env.Signer, seal.Message.Subject, about, event.SealProved{Inclusion: proof})
	if err != nil {
		return err
	}
	// Runs are listed by the hints on their last message.
	msg.Header.Set(event.TypeHeader, string(event.TypeOf(event.SealProved{})))
	for _, hint := range []string{event.OpenedHeader, event.ChildHeader} {
		if value := seal.Message.Header.Get(hint); value != "" {
			msg.Header.Set(hint, value)
		}
	}
	query, proved := bus.Query{Stream: event.AuditStream, Subjects: []string{msg.Subject}, After: seal.Message.Seq}, false
	return bus.Retry(ctx, func() error {
		for !proved {
			if _, err := s.env.Bus.PublishAfter(ctx, msg, query.After); !errors.Is(err, bus.ErrConflict) {
				return err
			}
			last, err := s.env.Bus.Last(ctx, query.Stream, msg.Subject)
			if err != nil {
				return err
			}
			err = s.env.Bus.Scan(ctx, query, func(m bus.Message) error {
				_, e, _ := m.Open(s.env.Roster) // junk has no data
				_, is := e.Data.(event.SealProved)
				proved = proved || is
				return nil
			})
			if err != nil {
				return err
			}
			query.After = last.Seq
		}
		return nil
	})
}

// sign publishes the tree's head, unless one as large is there.
func (s *sequencer) sign(ctx context.Context) error {
	proof, err := s.tree.Prove(s.log.Origin, s.env.Signer)
	if err != nil {
		return err
	}
	msg, err := bus.SignedEvent(s.env.Signer, event.HeadSubject, event.About{}, event.LogSigned{Inclusion: proof, Leaf: s.tree.Last(), Sequence: s.at})
	if err != nil {
		return err
	}
	return bus.Retry(ctx, func() error {
		for s.signed < s.tree.Size() {
			seq, err := s.env.Bus.PublishAfter(ctx, msg, s.last)
			if err == nil {
				s.signed, s.last = s.tree.Size(), seq
			} else if errors.Is(err, bus.ErrConflict) {
				_, err = s.look(ctx)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}
