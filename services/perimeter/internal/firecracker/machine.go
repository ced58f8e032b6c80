package firecracker

import (
	"context"
	"io"
	"os"
	"syscall"

	"github.com/bailey-runtime/bailey/services/perimeter/internal/vm"
)

// machine is a vm.Machine. Its Process is the warden: killing that kills the
// VMM, and it is not reaped until the VMM is gone.
type machine struct {
	*vm.Process
	// jailRoot is a path in the warden's mount namespace.
	jailRoot string
	vmm      *os.Process
}

// Pause implements vm.Machine. The warden runs on.
func (m *machine) Pause() error { return m.vmm.Signal(syscall.SIGSTOP) }

// Resume implements vm.Machine.
func (m *machine) Resume() { _ = m.vmm.Signal(syscall.SIGCONT) } // It fails only once the process is gone.

// awaitGuest returns once the guest is waiting for its channel.
func (m *machine) awaitGuest(ctx context.Context) error {
	conn, err := retry(ctx, func() (*socket, error) { return m.dialGuest(ctx, knock) })
	if err != nil {
		return err
	}
	return conn.Close()
}

// Channel implements vm.Machine. If it fails, it kills the machine.
func (m *machine) Channel(ctx context.Context) (io.ReadWriteCloser, error) {
	var conn *socket
	err := m.attempt(ctx, func(ctx context.Context) (err error) {
		conn, err = retry(ctx, func() (*socket, error) { return m.dialGuest(ctx, take) })
		return err
	})
	if err != nil {
		return nil, err
	}
	return conn, nil
}
