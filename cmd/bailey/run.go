package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/client"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

type runFlags struct {
	manifest            manifestFlags
	pretend             pretence
	workspace, from     string
	include, env        []string
	detach, idle, tty   bool
	auditOut, resultOut string
	// lexFile is set if the arguments are a Lex program's, and is the first of them.
	lexFile string
	// install is set if the program is a capsule.
	install *installFlags
}

func (a *app) runCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run [flags] (-- COMMAND... | PROGRAM.lex [FN [JSON-ARG...]] [-- WORD...] | --detach)",
		Short: "Run a command or a Lex program in a box",
		Long: `Run a command in a box, on a copy of the workspace. It can reach only the
hosts that --allow, --http, --preset or --secret name, and by default none.

A Lex program is first checked against the grant. The box then calls FN, or
main, and prints its result as JSON. WORDs are what io.argv returns.

With --detach and no command, the box runs nothing and stays open for
"bailey exec", until it is stopped or its budget ends.

The exit status is the program's own, or 124 if a budget ended it, 125 if
Bailey did, and 8 if the run was refused. Ctrl-C stops the run; a hang-up
leaves it running.`,
		Example: `  bailey run --workspace . -- sh -c 'make test'
  bailey run --workspace . --secret ANTHROPIC_API_KEY --max-money 5 --timeout 8h -- ./agent
  bailey run --workspace . --preset npm --allow example.com --detach -- npm test
  bailey run --image python:3.13 --workspace . -- python main.py
  bailey run --workspace . --exec none report.lex summarise '"sales.csv"' 10
  bailey run --workspace . --tty -- bash
  bailey run --workspace . --detach
  bailey run --from last --max-money 5`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 && cmd.ArgsLenAtDash() < 0 && strings.HasSuffix(args[0], ".lex") {
				f.lexFile = args[0]
			}
			return a.run(cmd.Context(), f, args)
		},
	}
	f.manifest.register(a, cmd)
	f.registerSession(cmd)
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringVar(&f.from, "from", "", "start with the files that this `run` ended with; with no command, repeat its command and manifest")
	flags.BoolVar(&f.idle, "idle", false, "run nothing, and keep the box open for exec; with --detach and no command this is the default, except beside --from")
	flags.BoolVarP(&f.tty, "tty", "t", false, ttyUsage)
	cmd.MarkFlagsMutuallyExclusive("workspace", "from")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("from", func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		return a.completeRun(cmd, nil, typed)
	}))
	return cmd
}

// registerSession adds the flags that are about neither the manifest nor the program.
func (f *runFlags) registerSession(cmd *cobra.Command) {
	f.pretend.register(cmd)
	f.registerContents(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&f.detach, "detach", false, "print the run's id and return once it has started or is queued")
	flags.StringVar(&f.auditOut, "audit-out", "", "write the run's chain to this `file` when it ends")
	flags.StringVar(&f.resultOut, "result-file", "", "write the JSON envelope to this `file`")
	cmd.MarkFlagsMutuallyExclusive("detach", "audit-out")
}

// registerContents adds the flags that say what goes into the box.
func (f *runFlags) registerContents(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.workspace, "workspace", "", "`directory` to copy into /workspace")
	flags.StringArrayVar(&f.include, "include", nil, "copy files that match this `pattern` although they look like credentials or are ignored")
	flags.StringArrayVar(&f.env, "env", nil, "set a variable in the box, as `NAME=VALUE`; it goes on the record (repeatable)")
	cobra.CheckErr(cmd.MarkFlagDirname("workspace"))
}

func (a *app) run(ctx context.Context, f runFlags, argv []string) error {
	if err := writable("result-file", f.resultOut); err != nil {
		return err
	}
	a.resultFile = f.resultOut
	job, err := f.job(argv)
	if err != nil {
		return err
	}
	// Until the request is out, a signal cancels; from then on it stops the run.
	signals := make(chan os.Signal, 3)
	if f.tty {
		if job.Stdin, err = a.openConsole(func() { signals <- os.Kill }, syscall.SIGQUIT); err != nil {
			return err
		}
		job.Terminal, job.Env = a.console.Size(), withTerm(job.Env)
	}
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	preparing, prepared := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM)
	defer prepared()
	c, err := a.connect(preparing, true)
	if err != nil {
		return err
	}
	defer c.Close()
	run, err := a.submit(preparing, c, f, job)
	if err != nil {
		if preparing.Err() != nil {
			return problem.Failed("interrupted", "interrupted before the run was requested; nothing was started")
		}
		return err
	}
	a.runID = run.ID()
	go a.stopOn(ctx, signals, run)

	s := a.newSession(c, run)
	s.lexFile = f.lexFile
	if f.detach {
		return s.detach(ctx)
	}
	status, err := s.attend(ctx)
	if err == nil && f.auditOut != "" {
		err = a.exportTo(ctx, run, f.auditOut)
	}
	if err != nil {
		return s.lost(status, err)
	}
	return s.conclude(ctx, status)
}

func (a *app) submit(ctx context.Context, c *client.Client, f runFlags, job client.Job) (*client.Run, error) {
	if f.from != "" {
		if err := f.resume(ctx, c, &job); err != nil {
			return nil, err
		}
	}
	if f.pretend != (pretence{}) {
		if _, err := f.pretend.resolve(ctx, c, hostNeeds(job)); err != nil {
			return nil, err
		}
	}
	draw, wipe := progressBar("unpacking the image")
	notice, err := job.Pin(ctx, draw)
	if wipe(); err != nil {
		return nil, err
	}
	if notice != "" {
		a.chat("%s", notice)
	}
	job.Progress, wipe = progressBar("copying the workspace")
	run, err := c.Submit(ctx, job)
	wipe()
	if err == nil {
		a.uploaded(run.Upload)
		a.tell(run.Notices)
	}
	return run, err
}

func (a *app) uploaded(upload client.Upload) {
	const shown = 5
	var names []string
	for _, file := range upload.LeftOut[:min(len(upload.LeftOut), shown)] {
		names = append(names, file.Path)
	}
	if more := len(upload.LeftOut) - shown; more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	if names != nil {
		a.chat("left out what looks like credentials: %s (--include PATTERN puts a file in)", strings.Join(names, ", "))
	}
	for _, notice := range upload.Notices {
		a.chat("%s", notice)
	}
}

// stopOn turns the first signal into a graceful stop and the second into a
// kill, which os.Kill asks for at once. One more gives up on hearing how the run ends.
func (a *app) stopOn(ctx context.Context, signals <-chan os.Signal, run *client.Run) {
	defer a.console.RestoreOnPanic()
	for _, force := range []bool{false, true} {
		if <-signals == os.Kill {
			force = true
			a.chat("killing run %s; interrupt to stop waiting", run.ID())
		} else if !force {
			a.chat("stopping run %s; interrupt again to kill it", run.ID())
		}
		go func() {
			if err := run.Stop(ctx, force); err != nil {
				a.note("could not stop the run: %v", err)
			}
		}()
		if force {
			break
		}
	}
	<-signals
	a.console.Restore()
	a.note("no longer waiting; see `bailey show %s`", run.ID())
	a.exit(client.ExitBailey)
}

func (s *session) detach(ctx context.Context) error {
	defer s.explainWaiting(ctx)()
	status, err := s.run.Follow(ctx, client.Watcher{Event: s.narrate, Until: func(status client.Status) bool {
		return status.Phase == fold.Queued && !status.Run.Waiting.Probing || status.Phase == fold.Running
	}})
	switch {
	case err != nil:
		return err
	case status.Refused:
		return s.refusal(status)
	case status.Phase == fold.Queued:
		s.chat("run %s is queued: %s", status.RunID, status.Run.Waiting.Why)
	}
	if status.Idle && !status.Ended() {
		s.chat("the box runs nothing%s; use it with `bailey exec %.8s -- COMMAND`, and end it with `bailey stop %.8[2]s`",
			map[bool]string{true: ", not even its image's command"}[status.Image != ""], status.RunID)
	}
	return result(&s.printer, report{Status: status, Installation: status.Installation(), Upload: s.run.Upload}, func(w io.Writer) { fmt.Fprintln(w, status.RunID) })
}

// writable finds out before a run, not after it, that its result has nowhere to go.
func writable(flag, path string) error {
	if path == "" {
		return nil
	}
	err := unix.Access(path, unix.W_OK)
	if errors.Is(err, os.ErrNotExist) {
		err = unix.Access(filepath.Dir(path), unix.W_OK|unix.X_OK)
	} else if info, statErr := os.Stat(path); statErr == nil && info.IsDir() {
		err = syscall.EISDIR
	}
	if err != nil {
		return problem.Invalid("bad_usage", "--%s: cannot write %s: %v", flag, path, err).Fix("name a file in a directory that exists and that you may write")
	}
	return nil
}

func (a *app) exportTo(ctx context.Context, run *client.Run, path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(a.export(ctx, run, file), file.Close())
}
