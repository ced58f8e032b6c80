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

	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/vm"
)

// ReasonNoSeccomp is the warning about a build of Firecracker whose filter allows everything.
const ReasonNoSeccomp problem.Reason = "seccomp_filter_empty"

type monitor struct {
	kvm string

	mu    sync.Mutex
	known *install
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
	detail := fmt.Sprintf("Firecracker %s, jailed", found.version)
	if program, err := os.ReadFile(found.vmm); err == nil && hasRealFilter(program) {
		return detail, nil
	}
	return detail, []*problem.Problem{
		problem.Refused(ReasonNoSeccomp, "%s has no real seccomp filter, which only release builds for musl have: a guest that took over the VMM could make any system call from its jail", found.vmm).Fix(fixInstall),
	}
}

func needsRoot() *problem.Problem {
	return problem.Refused(box.ReasonNeedsRoot, "Firecracker runs only under its jailer, which needs root").
		Fix("Run Bailey as root, or use the qemu rung, which needs only access to /dev/kvm.")
}
