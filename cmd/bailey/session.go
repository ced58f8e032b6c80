package main

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/bailey-runtime/bailey/client"
	"github.com/bailey-runtime/bailey/cmd/bailey/internal/hint"
	"github.com/bailey-runtime/bailey/internal/hostroot"
	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

const (
	envelopeTail = 64 << 10
	deniedShown  = 10
	// brokenPipe is what a shell reports for a process ended by SIGPIPE.
	brokenPipe = 141
	// patience is how long a run may wait for a service before the user is told which.
	patience = 3 * time.Second
)

// session is the CLI keeping a run company.
type session struct {
	*app
	client         *client.Client
	run            *client.Run
	stdout, stderr tail
	latest         atomic.Pointer[client.Status]
	// lexFile is a Lex program's file as the user named it, if they did.
	lexFile string
	// unread is set when whatever reads our output has gone.
	unread atomic.Bool
	// glanced waits for the check of the log that attend began.
	glanced func() error
}

// report is the data of a run's envelope.
type report struct {
	client.Status
	client.Installation
	Upload client.Upload `json:"upload,omitzero"`
	// ChangedFiles is absent if the files are no longer stored.
	ChangedFiles *int   `json:"changed_files,omitempty"`
	Stdout       string `json:"stdout"`
	Stderr       string `json:"stderr"`
	// Hint holds the flags that would bring in a program that the box lacked.
	Hint string `json:"hint,omitempty"`
	// LogAlarm is set if the log over all chains contradicts the head that this user kept.
	LogAlarm *problem.Problem `json:"log_alarm,omitempty"`
}

func (a *app) newSession(c *client.Client, run *client.Run) *session {
	a.runID = run.ID()
	return &session{app: a, client: c, run: run, stdout: tail{limit: envelopeTail}, stderr: tail{limit: envelopeTail}}
}

// attend passes the program's output through until the run has ended.
func (s *session) attend(ctx context.Context) (client.Status, error) {
	watcher := client.Watcher{Event: s.narrate, Gap: s.gap}
	watcher.Stdout, watcher.Stderr = s.passOn(&s.stdout, &s.stderr, sync.OnceValue(func() error {
		s.unread.Store(true)
		return s.run.Stop(ctx, false)
	}))
	if s.console != nil {
		defer s.console.Restore()
		go s.passSizes(ctx)
	}
	s.glanced = s.glance(ctx)
	defer s.explainWaiting(ctx)()
	return s.run.Follow(ctx, watcher)
}

// passOn returns writers that keep the end of a program's streams and, in text mode, print them.
func (a *app) passOn(keptOut, keptErr *tail, broken func() error) (out, errs io.Writer) {
	if a.json {
		return keptOut, keptErr
	}
	// Otherwise Go would end the process at the first write to a closed pipe.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if out = (pipeline{os.Stdout, broken}); a.console != nil {
		out = a.console.Output(out)
	}
	return io.MultiWriter(keptOut, out), io.MultiWriter(keptErr, pipeline{os.Stderr, broken})
}

// pipeline ends a program when its reader has gone, as SIGPIPE stops a command before `| head`.
type pipeline struct {
	file   *os.File
	broken func() error
}

func (p pipeline) Write(data []byte) (int, error) {
	n, err := p.file.Write(data)
	if errors.Is(err, syscall.EPIPE) {
		return len(data), p.broken()
	}
	return n, err
}

func (a *app) gap(stream event.Stream, bytes uint64) {
	a.note("%s of %s are no longer stored", size(int64(bytes)), stream)
}

func (s *session) narrate(data event.Data, status client.Status) {
	s.latest.Store(&status)
	switch data := data.(type) {
	case event.BoxStarting:
		if data.Attempt > 1 {
			return
		}
		if data.Rung == manifest.RungProcess {
			s.note("WARNING: SIMULATED, NOT A SANDBOX. The program runs as you, with all of your files and your network.")
			s.note("WARNING: not enforced: filesystem, network, exec, mounts, memory, CPU, processes, disk, money spent on the network. Only the clock and mediated commands are.")
		}
		if !data.SecurityBoundary && data.Rung != manifest.RungProcess {
			s.note("WARNING: %s is no security boundary. Do not use it for a program that you distrust.", data.Rung)
		}
		for _, name := range unwalledTools(status.Run.Manifest()) {
			s.note("WARNING: the tool %s runs on %s, which is no security boundary.", name, status.Run.Manifest().Tools[name].Rung)
		}
		s.chat("run %s on %s: %s", status.RunID, data.Rung, describeLimits(status.Run.Manifest(), data.Rung, data.Limits)+describeCommandLimit(status)+describeImage(status)+describeCapsule(status))
		if s.console != nil {
			s.lendConsole()
		}
	case event.RunReprovisioning:
		// The next box has no stdin, so Ctrl-C must again be Bailey's.
		s.console.Restore()
		if status.Run.Planned {
			s.chat("%s; going on from a checkpoint (attempt %d)", status.Run.Death.Message, status.Run.Attempt)
			break
		}
		s.chat("the box died: %s; rebuilding it from the last checkpoint (attempt %d)", status.Run.Death.Message, status.Run.Attempt)
	case event.EffectDenied:
		if data.Effect.Kind == event.EffectCheckpoint && data.Problem != nil {
			s.chat("a checkpoint failed: %s", data.Problem.Message)
		}
	}
}

// explainWaiting says what a run that makes no progress is waiting for.
func (s *session) explainWaiting(ctx context.Context) (stop func()) {
	ctx, stop = context.WithCancel(ctx)
	go func() {
		var before, told *client.Status
		for first := true; ; first = false {
			select {
			case <-ctx.Done():
				return
			case <-time.After(patience / 2):
			}
			now := s.latest.Load()
			if now == nil {
				s.latest.CompareAndSwap(nil, &client.Status{})
				now = s.latest.Load()
			}
			if why := waitingFor(now.Run); why != "" && now != told && (now == before || first && now.Phase == fold.Queued) {
				s.chat("run %s is waiting: %s", s.run.ID(), why)
				told = now
			}
			before = now
		}
	}()
	return stop
}

func waitingFor(run fold.Run) string {
	return map[fold.Phase]string{
		fold.Unknown:   "the auditor has not recorded it",
		fold.Requested: "the checker has not answered, or the auditor is behind",
		fold.Admitted:  "the resolver has not answered, or the auditor is behind",
		fold.Queued:    run.Waiting.Why,
		fold.Placed:    "the perimeter has not started it, or the auditor is behind",
		fold.Ending:    "the supervisor has not given its outcome, or the auditor is behind",
	}[run.Phase]
}

// lost reports that the CLI cannot see a run to its end.
func (s *session) lost(status client.Status, err error) error {
	why := problem.From(err)
	if why.Hint == "" {
		why = why.Fix("the run is not affected; see `bailey show %s` and `bailey logs %[1]s`", s.run.ID())
	}
	if status.Run.Started != nil && why.Code == problem.General {
		s.status = client.ExitBailey
	}
	return why
}

// conclude says how a run ended, and sets the exit status.
func (s *session) conclude(ctx context.Context, status client.Status) error {
	if status.Refused {
		return s.refusal(status)
	}
	if c := status.Run.Request.Program.Capsule; c != nil && c.InstallOnly {
		return s.installed(status)
	}
	if s.status = status.ExitStatus(); s.unread.Load() && status.Outcome == event.Stopped {
		s.status = brokenPipe
	}
	data := report{Status: status, Installation: status.Installation(), Upload: s.run.Upload, Stdout: s.stdout.String(), Stderr: s.stderr.String()}
	for _, line := range describeDenials(status.Denied, deniedShown) {
		s.chat("denied: %s", line)
	}
	if why := status.Problem; why != nil {
		s.chat("%s", why.Message)
		if exit := status.Run.Exit; exit != nil && exit.Unsaved != nil && *exit.Unsaved != *why {
			s.chat("%s", exit.Unsaved.Message)
		}
	}
	if data.Hint = missingProgram(status, data.Stderr); data.Hint != "" {
		s.chat("hint: %s", data.Hint)
	} else if status.Problem != nil {
		s.hint(status.Problem)
	}
	changes, err := s.client.Changes(ctx, status)
	if err == nil {
		data.ChangedFiles = new(len(changes.Files))
	}
	s.chat("%s; %s; %s", strings.TrimSuffix(describeOutcome(status)+"; "+describeUse(status), "; "), describeChanges(status, changes, err), describeAudit(status))
	data.LogAlarm = s.logAlarm()
	return result(&s.printer, data, nil)
}

// seesHost reports whether a box on this rung can be given mounts.
func seesHost(rung manifest.Rung) bool {
	return rung == manifest.RungNamespace || rung == manifest.RungGvisor
}

// missingProgram returns advice if the box lacked a program that the host has.
func missingProgram(status client.Status, stderr string) string {
	if status.Outcome != event.Failed || status.Run.Exit == nil || status.Image != "" || !seesHost(status.Rung) {
		return ""
	}
	program, found := hint.MissingProgram(stderr)
	if status.Run.Exit.Cause == event.CauseNotStarted && len(status.Run.Request.Program.Argv) > 0 {
		program, found = status.Command[0], true
	}
	if !found || status.Run.Manifest().Grant.Exec == grant.ExecNone && status.Run.Exit.Cause != event.CauseNotStarted {
		return ""
	}
	user, _ := os.UserHomeDir() // without one, nothing is under it
	host := hint.Host{Path: os.Getenv("PATH"), Home: user, BoxPath: hostroot.Path, Visible: slices.Clone(hostroot.Dirs), Getenv: os.Getenv}
	host.Dir = status.Run.Request.Workspace.Origin
	for _, pair := range status.Run.Request.Program.Env {
		if path, ok := strings.CutPrefix(pair, "PATH="); ok {
			host.BoxPath = path
		}
	}
	for _, mount := range status.Run.Manifest().Mounts {
		host.Visible = append(host.Visible, string(mount))
	}
	flags, ok := hint.Flags(program, host)
	if !ok {
		return ""
	}
	return program + " is on this machine but not in the box; add " + printable.Shell(flags...)
}
