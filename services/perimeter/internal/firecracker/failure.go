package firecracker

import (
	"context"
	"errors"
	"io"
	"strings"
	"syscall"
	"time"

	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/link"
)

const (
	// consoleQuoted is how much of the console's end goes into a message.
	consoleQuoted = 400
	// exitPatience is how long a VMM that dropped a connection gets to say why.
	exitPatience = 2 * time.Second
)

var errExited = errors.New("it exited")

// attempt runs a stage of the boot, and cuts it short if the VMM exits. After
// a failure the machine is dead, and the error has its last words.
func (m *machine) attempt(ctx context.Context, stage func(context.Context) error) error {
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() {
		select {
		case <-m.Exited():
			stop(errExited)
		case <-running.Done():
		}
	}()
	err := stage(running)
	if err == nil {
		return nil
	}
	if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE) {
		select {
		case <-running.Done():
		case <-time.After(exitPatience):
		}
	}
	if errors.Is(context.Cause(running), errExited) {
		err = errExited
	} else if ctx.Err() != nil {
		err = ctx.Err()
	}
	m.Kill()
	<-m.Exited()
	// That the warden was killed just now is no part of the cause.
	return bootProblem(err, strings.TrimSuffix(m.Console(), "\nsignal: killed"))
}

// bootProblem names a failed boot. One that the caller gave up on has not failed.
func bootProblem(err error, console string) error {
	if _, named := errors.AsType[*problem.Problem](err); named || errors.Is(err, context.Canceled) {
		return err
	}
	console = strings.Join(strings.Fields(console), " ")
	console = link.Quote(console[max(len(console)-consoleQuoted, 0):])
	if errors.Is(err, context.DeadlineExceeded) {
		return problem.Failed(box.ReasonBootTimeout, "Firecracker did not boot its guest in time; the console ends: %s", console).
			Fix("Check that this host's KVM can run a stock kernel; some nested hypervisors cannot. `bailey doctor` shows the other rungs.")
	}
	return problem.Failed(box.ReasonBootFailed, "Firecracker could not boot its guest: %s; the console ends: %s", link.Quote(err.Error()), console).
		Fix("Run `bailey doctor`. A kernel of your own must be an ELF vmlinux with virtio-mmio, virtio-blk and virtio-vsock.")
}
