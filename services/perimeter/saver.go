package perimeter

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/bailey-runtime/bailey/internal/blob"
	"github.com/bailey-runtime/bailey/internal/diskspace"
	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

// maxRequests is how many checkpoints one box may ask for. Each costs an entry.
const maxRequests = 10_000

// saver takes one box's checkpoints, one at a time.
type saver struct {
	a     *attempt
	every time.Duration
	// ready is closed once the fields below it are set.
	ready   chan struct{}
	box     box.Box
	attempt context.Context
	stop    context.CancelFunc

	mu       sync.Mutex
	saved    event.Files
	requests int
}

func newSaver(a *attempt, every time.Duration) *saver {
	return &saver{a: a, every: every, ready: make(chan struct{}), saved: a.run.Files}
}

func (s *saver) start(ctx context.Context, b box.Box) {
	s.box, s.attempt = b, ctx
	ctx, s.stop = context.WithCancel(ctx)
	close(s.ready)
	if s.every == 0 {
		return
	}
	go func() {
		for {
			// Counted from the end of the last one, so a slow checkpoint cannot keep a box frozen for good.
			select {
			case <-ctx.Done():
				return
			case <-time.After(s.every):
				_, _ = s.take(ctx, event.TriggerTimer, s.a.p.config.Reserve, b.Save) // a failure is on the record
			}
		}
	}()
}

// onRequest serves the program, which hears of success only after the receipt.
func (s *saver) onRequest(ctx context.Context) error {
	select {
	case <-s.ready:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	s.mu.Lock()
	s.requests++
	spent := s.requests > maxRequests
	s.mu.Unlock()
	if spent {
		return problem.Refused("too_many_checkpoints", "this box has asked for %d checkpoints, which is the limit", maxRequests).
			Fix("ask less often; the periodic checkpoints and the last one are still taken")
	}
	r, err := s.take(ctx, event.TriggerProgram, s.a.p.config.Reserve, s.box.Save)
	if err != nil {
		return err
	}
	return r.wait(ctx)
}

// workspace is onRequest for a child that is to start with the box's files.
func (s *saver) workspace(ctx context.Context) (digest.Digest, error) {
	err := s.onRequest(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.saved.Workspace, err
}

// last takes the final checkpoint, and says what is not in it. If the files
// do not fit, the small ones, which are most often the work, are still saved.
func (s *saver) last(ctx context.Context) error {
	reserve := s.a.p.config.Reserve.ForEndings()
	_, err := s.take(ctx, event.TriggerEnd, reserve, s.box.Save)
	if err == nil {
		return nil
	}
	why := problem.From(err)
	const shown = 5
	var names []string
	lost := 0
	_, err = s.take(ctx, event.TriggerEnd, reserve.ForEndings(), func(ctx context.Context, sink tree.Sink) (box.Files, error) {
		return s.box.Salvage(ctx, sink, box.Files(s.saved), func(path string) {
			if lost++; lost <= shown {
				names = append(names, printable.Clip(path, 100))
			}
		})
	})
	switch {
	case err != nil:
		why.Message = "the changes since the last checkpoint are lost: " + why.Message
	case lost == 0:
		return nil
	default:
		why.Message = fmt.Sprintf("the changes to files over %s are lost (%d of them: %s), and the rest are saved: %s",
			manifest.Bytes(tree.SalvageLimit), lost, strings.Join(names, ", "), why.Message)
	}
	return why
}

// take makes the blobs durable first and writes the event after, so that the
// record never names a partial checkpoint.
func (s *saver) take(ctx context.Context, trigger event.Trigger, reserve diskspace.Reserve, save func(context.Context, tree.Sink) (box.Files, error)) (receipt, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return receipt{}, err
	}
	writer := s.a.blobs.NewWriter(blob.WriterOptions{Room: reserve.Room})
	// The writer shields its blobs from gc until the event does.
	defer writer.Close(context.WithoutCancel(ctx))
	files, err := save(ctx, writer)
	if err == nil {
		err = writer.Flush(ctx)
	}
	// An event is written under the attempt's context: one given up halfway
	// could still land, behind the back of s.saved.
	if err != nil {
		if ctx.Err() == nil {
			_, _ = s.a.journal.step(s.attempt, func(step event.Step) event.Data { // err says more
				return event.EffectDenied{Step: step, Effect: event.Effect{Kind: event.EffectCheckpoint}, Problem: problem.From(err).Clipped()}
			})
		}
		return receipt{}, err
	}
	if event.Files(files) == s.saved && trigger != event.TriggerProgram {
		return receipt{}, nil
	}
	s.saved = event.Files(files)
	return s.a.journal.step(s.attempt, func(step event.Step) event.Data {
		return event.CheckpointSaved{Step: step, Files: event.Files(files), Trigger: trigger}
	})
}
