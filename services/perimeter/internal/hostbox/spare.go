package hostbox

import (
	"context"
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/boot"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/link"
)

// startPatience bounds the wait for a guest that neither starts its program nor fails.
const startPatience = 30 * time.Second

// Waiting is a box whose guest has its plan, and no program. After an error the caller clears the site.
type Waiting struct {
	parts Parts
	// link is nil until the guest has built its walls.
	link *link.Link
}

// Instruct gives the guest its plan, and does not wait for it to be carried out. Of parts.Spec it needs only the Blank.
func Instruct(ctx context.Context, parts Parts) (*Waiting, error) {
	if parts.Patience == 0 {
		parts.Patience = startPatience
		parts.Late = problem.Failed(box.ReasonSetupFailed, "bailey-guest did not start the program within %s", startPatience).
			Fix("Check that the host is not overloaded, and that no mounted filesystem hangs.")
	}
	w := &Waiting{parts: parts}
	// A terminal must be there before the process is, and only a run knows its size.
	ahead := !parts.Spec.Idle && parts.Spec.Terminal == nil
	return w, w.patiently(ctx, func(context.Context) error {
		parts.Plan.Ahead = ahead
		if err := boot.Send(parts.Guest.channel, parts.Plan, parts.Files); err != nil {
			return withLastWords(problem.Failed(box.ReasonSetupFailed, "bailey-guest did not take its plan: %v", err), parts.Guest.lastWords())
		}
		if parts.Inner != nil {
			parts.Inner.Ahead = ahead
			// This fails only if the sandbox has died, which the link finds too.
			_ = boot.Send(parts.Guest.channel, *parts.Inner, nil)
		}
		return nil
	})
}

// patiently cuts a step short by closing the channel.
func (w *Waiting) patiently(ctx context.Context, step func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, w.parts.Patience, w.parts.Late)
	defer cancel()
	keep := context.AfterFunc(ctx, func() { w.parts.Guest.channel.Close() })
	err := step(ctx)
	switch {
	case !keep():
		return context.Cause(ctx)
	case problem.Is(err, box.ReasonChannelLost):
		return withLastWords(problem.From(err), w.parts.Guest.lastWords())
	default:
		return err
	}
}

// Built returns once the walls stand. It may be called again.
func (w *Waiting) Built(ctx context.Context) error {
	if w.link != nil {
		return nil
	}
	return w.patiently(ctx, func(context.Context) (err error) {
		w.link, err = link.Dial(w.parts.Guest.channel, w.parts.Plan.Walls != nil && Networked(w.parts.Spec))
		return err
	})
}

var errGuestEnded = errors.New("its guest has ended")

// Alive fails if the guest has been killed while it waited.
func (w *Waiting) Alive() error {
	// The kernel is asked, since the goroutine that waits for the guest may be behind.
	var ended unix.Siginfo
	if err := unix.Waitid(unix.P_PID, w.parts.Guest.PID, &ended, unix.WEXITED|unix.WNOWAIT|unix.WNOHANG, nil); err != nil || ended.Signo == 0 {
		return os.NewSyscallError("waitid", err)
	}
	return errGuestEnded
}

// Run starts the program of spec, whose files must be on the disk.
func (w *Waiting) Run(ctx context.Context, spec box.Spec, ports box.Ports) (box.Box, error) {
	if err := w.Built(ctx); err != nil {
		return nil, err
	}
	w.parts.Spec = spec
	if err := w.patiently(ctx, func(ctx context.Context) error { return w.link.Start(ctx, w.parts.Program(spec), ports) }); err != nil {
		return nil, err
	}
	return newBox(w.parts, w.link), nil
}
