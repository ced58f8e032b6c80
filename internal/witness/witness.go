package witness

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/bailey-runtime/bailey/internal/home"
	"github.com/bailey-runtime/bailey/internal/merkle"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Config is what a witness is told.
type Config struct {
	// State is the witness's file. The cosigned checkpoint and any evidence go beside it.
	State string
	// Patience is how long a doubt may last before it is an alarm.
	Patience time.Duration
	// Grace is the time that lines with no head get, when a doubt is already that old. They may be new.
	Grace time.Duration
	// Accept names a kept head that may be given up if the log contradicts it.
	Accept string
}

// Report is a check that raised no alarm.
type Report struct {
	// Checkpoint is the kept head. Its size is zero until the log has one.
	merkle.Checkpoint
	// Cosigned is that head as a note, with the witness's cosignature.
	Cosigned string `json:"cosigned,omitempty"`
	// Key verifies the cosignature.
	Key string `json:"witness_key"`
	// Unsigned counts the lines that no head covers yet.
	Unsigned uint64 `json:"unsigned_lines,omitzero"`
	// Accepted is the alarm that Config.Accept overrode.
	Accepted string `json:"accepted,omitempty"`
}

// Witness checks a log and cosigns its heads. It is not safe for concurrent use.
type Witness struct {
	source Source
	config Config
	lock   *os.File
	state  state
	kept   *seen
}

// Open takes the state for this process alone. A new state gets a new key.
func Open(source Source, config Config) (*Witness, error) {
	lock, err := home.TryLock(config.State + ".lock")
	if errors.Is(err, home.ErrLocked) {
		return nil, problem.Refused("state_in_use", "another witness is using %s", config.State).Fix("give each witness a file of its own")
	} else if err != nil {
		return nil, problem.Invalid("bad_usage", "--state: %v", err).Fix("name a file in a directory that exists and that you may write")
	}
	w := &Witness{source: source, config: config, lock: lock}
	if w.state, w.kept, err = load(config.State); err == nil && w.state.Seed.IsZero() {
		err = w.save(rekeyed(w.state))
	}
	if err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

// Close releases the state.
func (w *Witness) Close() { w.lock.Close() }

func rekeyed(s state) state {
	_, _ = rand.Read(s.Seed[:]) // never fails
	return s
}

func (w *Witness) save(next state) error {
	if next == w.state {
		return nil
	}
	kept, err := next.seen()
	if err == nil {
		err = write(w.config.State, next)
	}
	if err != nil {
		return problem.Failed("state_unwritable", "saving the witness's state: %v", err).Fix("check the disk, and the directory of --state")
	}
	w.state, w.kept = next, kept
	return nil
}

// Check examines the log once. An error with the reason Behind is a doubt, and
// the check may be repeated; an alarm is of class PreconditionFailed.
func (w *Witness) Check(ctx context.Context, depth Depth, now time.Time) (Report, error) {
	return w.check(ctx, depth, now, w.config.Grace)
}

func (w *Witness) check(ctx context.Context, depth Depth, now time.Time, grace time.Duration) (Report, error) {
	if w.kept == nil {
		depth = Whole
	}
	f, err := w.source.examine(ctx, inquiry{depth: depth, kept: w.kept})
	switch {
	case ctx.Err() != nil:
		return Report{}, context.Cause(ctx)
	case err != nil:
		return Report{}, w.doubt(now, fmt.Sprintf("the log cannot be read (%v)", err))
	case f.alarm != nil:
		return w.sound(ctx, f.alarm, now)
	case f.short(w.kept):
		why := fmt.Sprintf("the mirror has %d of the %d lines that were seen before", f.tree.Size(), w.kept.checkpoint.Size)
		if w.config.Accept == w.kept.id() {
			return w.sound(ctx, raise(Silent, w.kept, f.newest, "%s", why), now)
		}
		return Report{}, w.doubt(now, why)
	}
	next, report := w.state, Report{Checkpoint: merkle.Checkpoint{Origin: f.origin}, Unsigned: f.tree.Size()}
	if f.advances(w.kept) {
		next.Head, next.First, next.Doubted = f.newest, f.first, time.Time{}
	}
	if next.Head != nil {
		report.Unsigned -= next.Head.Index + 1
	}
	if report.Unsigned == 0 && !f.cutOff {
		next.Doubted = time.Time{}
	}
	// Before the cosignature, so that no crash can lead to one for a head that conflicts.
	if err := w.save(next); err != nil {
		return Report{}, err
	}
	if f.cutOff {
		return Report{}, w.doubt(now, "the mirror does not hear from the log")
	}
	if since := w.state.Doubted; report.Unsigned > 0 && grace > 0 && !since.IsZero() && now.Sub(since) >= w.config.Patience {
		select {
		case <-ctx.Done():
		case <-time.After(grace):
		}
		return w.check(ctx, depth, now.Add(grace), 0)
	}
	// A busy log always has such lines. Each new head starts the clock again.
	if report.Unsigned > 0 {
		if err := w.doubt(now, fmt.Sprintf("no head covers the log's last %d lines", report.Unsigned)); !problem.Is(err, Behind) {
			return Report{}, err
		}
	}
	return w.cosign(report, now, depth == Whole || f.newest == next.Head)
}

func (w *Witness) cosign(report Report, now time.Time, store bool) (Report, error) {
	cosigner := merkle.NewCosigner(w.state.Seed)
	if report.Key = cosigner.VerifierKey(); w.kept == nil {
		return report, nil
	}
	report.Checkpoint, report.Cosigned = w.kept.checkpoint, cosigner.Cosign(w.kept.head.Checkpoint, now)
	if !store {
		return report, nil
	}
	return report, home.WriteFile(w.config.State+".checkpoint", []byte(report.Cosigned))
}

// doubt notes when a doubt began, so that no restart makes it young again.
func (w *Witness) doubt(now time.Time, why string) error {
	next := w.state
	if next.Doubted.IsZero() || next.Doubted.After(now) {
		next.Doubted = now.UTC()
	}
	if err := w.save(next); err != nil {
		return err
	}
	if now.Sub(next.Doubted) < w.config.Patience {
		return problem.Failed(Behind, "%s", why).Fix("try again; if it lasts until %s it is an alarm", next.Doubted.Add(w.config.Patience).Format(time.RFC3339))
	}
	a := raise(Silent, w.kept, nil, "the log has given no good answer since %s: %s", next.Doubted.Format(time.RFC3339), why)
	return a.report(w.config.State, w.kept).
		Fix("check the auditor and the bus; if you know that the log was restored from a backup, run again with --accept %s", w.kept.id())
}

// sound raises an alarm, unless the user has accepted the loss of this very head.
func (w *Witness) sound(ctx context.Context, a *alarm, now time.Time) (Report, error) {
	why := a.report(w.config.State, w.kept)
	if a.Reason == EntriesMissing {
		return Report{}, why.Fix("do not trust this log until the lines are back; restore it from a backup")
	}
	if w.config.Accept != w.kept.id() {
		return Report{}, why.Fix("do not trust this log; if you know that it was restored from a backup, run again with --accept %s", w.kept.id())
	}
	return w.startOver(ctx, why.Message, now)
}

// startOver takes a new key, since the old one has vouched for a history that is gone.
func (w *Witness) startOver(ctx context.Context, accepted string, now time.Time) (Report, error) {
	if err := w.save(rekeyed(state{Version: version})); err != nil {
		return Report{}, err
	}
	if err := os.Remove(w.config.State + ".checkpoint"); err != nil && !errors.Is(err, os.ErrNotExist) {
		return Report{}, err
	}
	report, err := w.Check(ctx, Whole, now)
	report.Accepted = accepted
	return report, err
}
