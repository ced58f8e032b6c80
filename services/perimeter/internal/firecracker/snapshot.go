package firecracker

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/vm"
)

// setbackPause is how long no snapshot is made after one has failed.
const setbackPause = 10 * time.Minute

// fromSnapshot restores a machine, first making its snapshot if there is none.
// It returns nothing if the machine is to be booted instead.
func (m *monitor) fromSnapshot(ctx context.Context, b berth) (vm.Machine, error) {
	shape, err := b.shape()
	if err != nil {
		return nil, nil // The boot names what is missing.
	}
	kept, err := slotOf(b.plan.Snapshots, shape)
	if err != nil {
		return nil, m.setBack(ctx, err)
	}
	if !kept.use() {
		if m.recentSetback() != nil {
			return nil, nil
		}
		switch err := kept.fill(*b.site.Owner, func(files []boundFile) error { return b.template(ctx, files) }); {
		case errors.Is(err, errBusy):
			return nil, nil
		case errors.As(err, new(unbootable)):
			return nil, err
		case err != nil:
			return nil, m.setBack(ctx, err)
		}
	}
	restored, err := b.restore(ctx, kept.files(asShared))
	if err != nil {
		if ctx.Err() == nil {
			kept.drop()
		}
		return nil, m.setBack(ctx, err)
	}
	return restored, nil
}

// shape names all that a machine holds or has seen when it is waiting for its channel.
func (b berth) shape() (digest.Digest, error) {
	var scratch syscall.Stat_t
	err := syscall.Stat(b.plan.Scratch, &scratch)
	text := fmt.Sprintf("%s %q %q %d %d %d", b.install.stamp, machineArgs, b.plan.Args, b.plan.MemoryMiB, b.plan.VCPUs, scratch.Size)
	for _, path := range []string{b.plan.Kernel, b.plan.Initramfs, b.plan.Root} {
		var info syscall.Stat_t
		if path != "" {
			err = errors.Join(err, syscall.Stat(path, &info))
		}
		text += " " + stamp(path, &info)
	}
	return digest.Of([]byte(text)), err
}

// unbootable is a failure that a machine with no snapshot would meet too.
type unbootable struct{ error }

func (u unbootable) Unwrap() error { return u.error }

// template boots a machine that is given no seed, no channel and no run, and
// does not mount the scratch disk. It writes its snapshot, and is gone on return.
func (b berth) template(ctx context.Context, files []boundFile) error {
	m, err := b.boot(ctx, files)
	if err == nil {
		err = m.attempt(ctx, m.awaitGuest)
	}
	if err != nil {
		return unbootable{err}
	}
	ctx, cancel := halve(ctx)
	defer cancel()
	return errors.Join(m.attempt(ctx, m.dump), m.Close())
}

// restore returns once the guest has shown that it runs.
func (b berth) restore(ctx context.Context, files []boundFile) (*machine, error) {
	ctx, cancel := halve(ctx)
	defer cancel()
	return b.start(ctx, files, func(ctx context.Context, m *machine) error {
		if err := m.load(ctx); err != nil {
			return err
		}
		return m.awaitGuest(ctx)
	})
}

// halve leaves time for a boot. ctx must have a deadline.
func halve(ctx context.Context) (context.Context, context.CancelFunc) {
	deadline, _ := ctx.Deadline()
	return context.WithTimeout(ctx, time.Until(deadline)/2)
}

// setBack notes why a snapshot failed, and returns an error only if no boot can follow.
func (m *monitor) setBack(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return bootProblem(ctx.Err(), "")
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.setback, m.setbackAt = err, time.Now()
	return nil
}

func (m *monitor) recentSetback() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if time.Since(m.setbackAt) > setbackPause {
		return nil
	}
	return m.setback
}
