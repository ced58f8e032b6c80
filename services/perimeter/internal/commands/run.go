package commands

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/head"
)

const (
	maxOutput = 1 << 20
	maxStderr = 2 << 10
)

// Invocation is one call of a command.
type Invocation struct {
	Run event.Key
	Key string
	// Arguments are the result of Check.
	Arguments []byte
}

// Ran is what a command's program did.
type Ran struct {
	Status int
	Output []byte
	// Stderr is for the operator, and not for the box.
	Stderr string
}

// Run starts the program as the perimeter's user, outside any box. It kills
// the process group at the time-out, or when ctx ends.
func (c Command) Run(ctx context.Context, call Invocation) (Ran, error) {
	if len(c.argv) == 0 {
		return Ran{}, problem.Failed(ReasonNotStarted, "the command %s has no program", c.Name)
	}
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	stdout, stderr := &head.Buffer{Limit: maxOutput, OnCut: cancel}, &head.Buffer{Limit: maxStderr}
	cmd := exec.CommandContext(ctx, c.argv[0], c.argv[1:]...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = c.dir, bytes.NewReader(call.Arguments), stdout, stderr
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME"), "LANG=C.UTF-8", "BAILEY_COMMAND=" + string(c.Name),
		"BAILEY_TENANT=" + string(call.Run.Tenant), "BAILEY_RUN=" + string(call.Run.Run), "BAILEY_IDEMPOTENCY_KEY=" + call.Key,
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	cmd.Cancel, cmd.WaitDelay = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }, time.Second

	// The kernel sends Pdeathsig when the parent thread ends, so this one must not.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cmd.Start(); err != nil {
		return Ran{}, problem.Failed(ReasonNotStarted, "the command %s could not be started: %v", c.Name, err).Fix("the operator must mend its `run`")
	}
	err := cmd.Wait()
	if errors.Is(err, exec.ErrWaitDelay) {
		_ = cmd.Cancel() // What it left behind held its output open.
	}
	ran := Ran{Status: cmd.ProcessState.ExitCode(), Stderr: string(stderr.Data)}
	switch {
	case stdout.Cut:
		return ran, problem.Failed(ReasonCutShort, "the command %s printed over %s, and was killed", c.Name, manifest.Bytes(maxOutput))
	case ran.Status < 0 && errors.Is(ctx.Err(), context.DeadlineExceeded):
		return ran, problem.Failed(ReasonCutShort, "the command %s did not end within %s, and was killed", c.Name, c.timeout).Fix("the operator may raise its `timeout`")
	case ran.Status < 0:
		return ran, problem.Failed(ReasonCutShort, "the command %s was cut short: %v", c.Name, err)
	}
	ran.Output = stdout.Data
	return ran, nil
}
