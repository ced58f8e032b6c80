package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/bailey-runtime/bailey/client"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/visit"
)

// killPatience is how long a command that was killed has to give its status.
const killPatience = 2 * time.Second

var (
	forwarded = map[os.Signal]visit.Signal{syscall.SIGINT: visit.Interrupt, syscall.SIGTERM: visit.Terminate, syscall.SIGQUIT: visit.Quit}
	errUnread = errors.New("nothing reads the output")
)

type execFlags struct {
	client.Exec
	tty       bool
	resultOut string
}

// execution is the data of an exec's envelope.
type execution struct {
	RunID event.RunID `json:"run_id"`
	// ExitCode is nil if the command gave no status.
	ExitCode  *int             `json:"exit_code"`
	Problem   *problem.Problem `json:"problem,omitempty"`
	Denied    []client.Denial  `json:"denied"`
	Stdout    string           `json:"stdout"`
	Stderr    string           `json:"stderr"`
	Truncated bool             `json:"truncated"`
}

func (a *app) execCommand() *cobra.Command {
	var f execFlags
	cmd := &cobra.Command{
		Use: "exec RUN [flags] -- COMMAND...", Short: "Run a command in a box that is open",
		Long: `Run a command in a run's box, under the same grant. It counts as one of the
run's commands, and goes on the record with its variables and its status.

The exit status is the command's own, or 124 if --timeout or a budget ended
it, 125 if the box went away, and 8 if it was refused. Ctrl-C, SIGTERM and
SIGQUIT are passed on, and a second one kills it.`,
		Example: `  bailey run --workspace . --detach
  bailey exec last -- make test
  bailey exec last --tty -- bash`,
		ValidArgsFunction: func(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			if len(args) > 0 {
				return nil, cobra.ShellCompDirectiveNoFileComp // The host's files are not the box's.
			}
			return a.completeRuns(cmd, func(s client.Status) bool { return !s.Ended() })
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := writable("result-file", f.resultOut); err != nil {
				return err
			}
			a.resultFile = f.resultOut
			if cmd.ArgsLenAtDash() != 1 || len(args) < 2 {
				return problem.Invalid("bad_usage", "exec takes a run, then --, then a command").Fix("write it as in: bailey exec last -- ls -l")
			}
			f.Argv = args[1:]
			return a.exec(cmd.Context(), args[0], f)
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&f.Env, "env", nil, "set a variable for the command, as `NAME=VALUE`; it goes on the record (repeatable)")
	flags.StringVar(&f.Dir, "workdir", "", "`directory` in the box to start in, absolute or under the run's own")
	flags.DurationVar(&f.Timeout, "timeout", 0, "kill the command after this `duration`, such as 30s (default: when the run ends)")
	flags.BoolVarP(&f.tty, "tty", "t", false, ttyUsage)
	flags.StringVar(&f.resultOut, "result-file", "", "write the JSON envelope to this `file`")
	for _, name := range []string{"env", "workdir", "timeout"} {
		offer(cmd, name)
	}
	return cmd
}

func (a *app) exec(ctx context.Context, name string, f execFlags) (err error) {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	leave := func() {
		giveUp(problem.Failed(visit.Abandoned, "left without the command's status").Fix("the box kills it; see `bailey show %s`", name))
	}
	if !f.tty {
		f.Stdin = stdin()
	} else if f.Stdin, err = a.openConsole(leave); err != nil {
		return err
	} else {
		f.Terminal, f.Env = a.console.Size(), withTerm(f.Env)
	}
	c, err := a.connect(ctx, true)
	if err != nil {
		return err
	}
	defer c.Close()
	run, err := c.Find(ctx, name)
	if err != nil {
		return err
	}
	a.runID = run.ID()

	out, errs := &tail{limit: envelopeTail}, &tail{limit: envelopeTail}
	f.Stdout, f.Stderr = a.passOn(out, errs, func() error {
		giveUp(errUnread)
		return errUnread
	})
	f.Steering = a.steering(leave)
	if f.tty {
		a.lendConsole()
	}
	exit, err := run.Exec(ctx, f.Exec)
	a.console.Restore()
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return a.concludeExec(execution{
		RunID: run.ID(), Problem: exit.Problem, Denied: exit.Denied(), Stdout: out.String(), Stderr: errs.String(), Truncated: out.cut() || errs.cut(),
	}, exit.Code, err)
}

// steering passes on the first signal, and the terminal's sizes. A second signal
// kills the command, and leave is called if even that gets no answer.
func (a *app) steering(leave func()) <-chan visit.Steer {
	signals, steering := make(chan os.Signal, 2), make(chan visit.Steer, 2)
	for sig := range forwarded {
		signal.Notify(signals, sig)
	}
	go func() {
		defer a.console.RestoreOnPanic()
		first := visit.Steer{Signal: forwarded[<-signals]}
		go func() { steering <- first }()
		<-signals
		go func() { steering <- visit.Steer{Signal: visit.Kill} }()
		time.Sleep(killPatience)
		leave()
		// Only a write to an output that nobody drains outlasts that.
		time.Sleep(killPatience)
		a.exit(client.ExitBailey)
	}()
	if a.console != nil {
		go func() {
			for window := range a.console.Sizes {
				steering <- visit.Steer{Window: &window}
			}
		}()
	}
	return steering
}

func (a *app) concludeExec(data execution, code int, err error) error {
	if errors.Is(err, errUnread) {
		a.status = brokenPipe
		return result(&a.printer, data, nil)
	}
	for _, line := range describeDenials(data.Denied, deniedShown) {
		a.chat("denied: %s", line)
	}
	if err != nil {
		why := problem.From(err)
		switch {
		case why.Reason == visit.TimedOut, why.Reason == visit.Exhausted:
			a.status = client.ExitBudget
		case why.Code == problem.General:
			a.status = client.ExitBailey
		}
		a.partial, _ = encode(data) // It always can be.
		return why
	}
	if a.status, data.ExitCode = code, &code; data.Problem != nil {
		a.chat("%s", data.Problem.Message)
		a.hint(data.Problem)
	}
	return result(&a.printer, data, nil)
}
