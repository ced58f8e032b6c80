package witness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/bailey-runtime/bailey/internal/home"
	"github.com/bailey-runtime/bailey/internal/merkle"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Unkept is the reason when a head is good and cannot be saved.
const Unkept problem.Reason = "head_not_kept"

// keepTries is how often a check starts again because another process moved the kept head.
const keepTries = 3

var errMoved = errors.New("the kept head has moved")

// Keeper keeps a head for a client, with no key and no clock. Many processes may share its file.
type Keeper struct {
	Source
	// Path is the file, or "" to keep nothing.
	Path string
}

// KeptDir holds the user's heads: $BAILEY_HEADS, or else a directory beside the
// default home and not in it. It is "" if that variable is "off".
func KeptDir() string {
	dir := os.Getenv("BAILEY_HEADS")
	if state := os.Getenv("XDG_STATE_HOME"); dir == "" && filepath.IsAbs(state) {
		dir = filepath.Join(state, "bailey-heads")
	}
	if user, err := os.UserHomeDir(); dir == "" && err == nil {
		dir = filepath.Join(user, ".local", "state", "bailey-heads")
	}
	if dir == "off" {
		return ""
	}
	return dir
}

// KeptPath is the file for a log's head, or "" if none is kept. One home's keys
// may serve several buses, so server tells their logs apart.
func KeptPath(origin merkle.Origin, server string) string {
	dir := KeptDir()
	if dir == "" {
		return ""
	}
	name := filepath.Base(string(origin))
	if name = name[:min(len(name), 32)]; server != "" {
		name += "-" + digest.Of([]byte(server)).Short()
	}
	return filepath.Join(dir, name)
}

// Check holds the log to the kept head, and then keeps the log's. With none kept,
// it believes the log. An alarm is an error of class PreconditionFailed.
func (k Keeper) Check(ctx context.Context, depth Depth) (err error) {
	for try := 0; try < keepTries && k.Path != ""; try++ {
		if _, err = k.check(ctx, inquiry{depth: depth}); !errors.Is(err, errMoved) {
			return err
		}
	}
	return nil
}

// check reads the log without the lock, so that a long check holds up no run.
func (k Keeper) check(ctx context.Context, q inquiry) (f finding, err error) {
	if k.Path != "" {
		if _, q.kept, err = load(k.Path); err != nil {
			return f, err
		}
	}
	switch f, err = k.examine(ctx, q); {
	case err != nil:
		return f, err
	case f.alarm != nil:
		return f, k.sound(f.alarm, q.kept)
	case f.short(q.kept):
		return f, problem.Failed(Behind, "this mirror has yet to show the %d lines of the log that were seen before", q.kept.checkpoint.Size).
			Fix("try again; if the log was restored from a backup, remove %s", k.Path)
	case k.Path == "" || !f.advances(q.kept):
		return f, nil
	}
	if err = k.keep(q.kept, f); err != nil && !errors.Is(err, errMoved) {
		err = problem.Failed(Unkept, "the log's head could not be kept: %v", err).Fix("set BAILEY_HEADS to a directory that you may write, or to off")
	}
	return f, err
}

func (k Keeper) sound(a *alarm, kept *seen) error {
	if k.Path == "" {
		return problem.Refused(a.Reason, "%s", a.Message).Fix("do not trust this log")
	}
	_ = os.MkdirAll(filepath.Dir(k.Path), 0o700) // report says so if it cannot write
	why, fix := a.report(k.Path, kept), "do not trust this log"
	if a.Reason == Contradicted {
		fix = "`bailey audit verify --all` says what happened"
	}
	if kept != nil {
		fix += fmt.Sprintf("; if you know that it was restored from a backup, accept that by removing %s", k.Path)
	}
	return why.Fix("%s", fix)
}

// keep replaces only the head that the finding was checked against.
func (k Keeper) keep(checked *seen, f finding) error {
	if err := os.MkdirAll(filepath.Dir(k.Path), 0o700); err != nil {
		return err
	}
	lock, err := home.Lock(k.Path + ".lock")
	if err != nil {
		return err
	}
	defer lock.Close()
	s, now, err := load(k.Path)
	if err != nil {
		return err
	}
	if now.id() != checked.id() {
		return errMoved
	}
	s.Head, s.First = f.newest, f.first
	return write(k.Path, s)
}
