// Package firecracker is the vm.Monitor that runs Firecracker under its jailer.
//
// A machine is two processes. The warden is this program, run again as the
// first process of new PID, mount, network, IPC and UTS namespaces. It builds
// the jail and runs the jailer, which becomes the VMM. The kernel kills the
// warden when the perimeter dies, and the VMM when the warden does.
package firecracker

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/link"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/vm"
)

// The warnings.
const (
	// ReasonNoSeccomp is about a build of Firecracker whose filter allows everything.
	ReasonNoSeccomp problem.Reason = "seccomp_filter_empty"
	// ReasonNoSnapshot says that a snapshot could not be made or restored.
	ReasonNoSnapshot problem.Reason = "snapshot_failed"
)

type monitor struct {
	kvm string

	mu    sync.Mutex
	known *install
	// setback is the last reason for which a machine was booted and not restored.
	setback   error
	setbackAt time.Time
}

// New returns the monitor that uses the firecracker and jailer on PATH.
func New() vm.Monitor { return &monitor{kvm: "/dev/kvm"} }

// Survey implements vm.Monitor.
func (m *monitor) Survey() (string, *problem.Problem) {
	if os.Geteuid() != 0 {
		return "", needsRoot()
	}
	found, gap := m.install(context.Background())
	if gap != nil {
		return "", gap
	}
	return found.version + " " + found.stamp, vm.CheckKVM(m.kvm)
}

// Describe implements vm.Monitor.
func (m *monitor) Describe(ctx context.Context) (string, []*problem.Problem) {
	found, gap := m.install(ctx)
	if gap != nil {
		return "", nil // Survey reports it.
	}
	var warnings []*problem.Problem
	if program, err := os.ReadFile(found.vmm); err != nil || !hasRealFilter(program) {
		warnings = append(warnings, problem.Refused(ReasonNoSeccomp, "%s has no real seccomp filter, which only release builds for musl have: a guest that took over the VMM could make any system call from its jail", found.vmm).Fix(fixInstall))
	}
	if err := m.recentSetback(); err != nil {
		warnings = append(warnings, problem.Failed(ReasonNoSnapshot, "machines are booted, which is slower than a snapshot: %s", link.Quote(err.Error())).
			Fix("Check that the cache has free space, or set BAILEY_SNAPSHOTS=0."))
	}
	return fmt.Sprintf("Firecracker %s, jailed", found.version), warnings
}

func needsRoot() *problem.Problem {
	return problem.Refused(box.ReasonNeedsRoot, "Firecracker runs only under its jailer, which needs root").
		Fix("Run Bailey as root, or use the qemu rung, which needs only access to /dev/kvm.")
}
