package firecracker

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/hostbox"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/link"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/vm"
)

// bootPatience bounds a Boot whose context does not.
const bootPatience = 5 * time.Minute

// Boot implements vm.Monitor.
func (m *monitor) Boot(ctx context.Context, site *hostbox.Site, plan vm.Plan) (vm.Machine, error) {
	if os.Geteuid() != 0 {
		return nil, needsRoot()
	}
	if site.Owner == nil || site.Owner.UID == 0 || site.Owner.GID == 0 || plan.Confine == nil {
		return nil, problem.Failed(box.ReasonSetupFailed, "Firecracker was not given an unprivileged user and cgroups of its own").
			Fix("This is a fault in Bailey. Please report it.")
	}
	ctx, cancel := context.WithTimeout(ctx, bootPatience)
	defer cancel()
	found, gap := m.install(ctx)
	if ctx.Err() != nil {
		return nil, bootProblem(ctx.Err(), "")
	}
	if gap != nil {
		return nil, gap
	}
	b := berth{found, site, plan}
	if plan.Snapshots != "" {
		if restored, err := m.fromSnapshot(ctx, b); restored != nil || err != nil {
			return restored, err
		}
	}
	booted, err := b.boot(ctx, nil)
	if err != nil {
		return nil, err
	}
	return booted, nil
}

// berth is a place for one VMM at a time.
type berth struct {
	install *install
	site    *hostbox.Site
	plan    vm.Plan
}

// boot starts the kernel. A machine that is given files to write a snapshot to is a template.
func (b berth) boot(ctx context.Context, snapshot []boundFile) (*machine, error) {
	return b.start(ctx, snapshot, func(ctx context.Context, m *machine) error { return m.launch(ctx, b.plan, snapshot != nil) })
}

// start runs a VMM in a new jail, and has begin give it its machine.
func (b berth) start(ctx context.Context, snapshot []boundFile, begin func(context.Context, *machine) error) (*machine, error) {
	site, plan := b.site, b.plan
	j, err := planJail(b.install, site, plan, snapshot)
	if err != nil {
		return nil, problem.Failed(box.ReasonSetupFailed, "preparing Firecracker's jail: %s", link.Quote(err.Error())).
			Fix("Check that Bailey's home is on a local filesystem with free space.")
	}
	warden, orders, err := startWarden(site)
	if err != nil {
		return nil, problem.Refused(box.ReasonSetupFailed, "making namespaces for Firecracker's jail: %s", link.Quote(err.Error())).
			Fix("Run Bailey as root on the host, or in a container with --privileged.")
	}
	started := &machine{Process: warden, jailRoot: j.Root}
	err = started.attempt(ctx, func(ctx context.Context) error {
		if err := gob.NewEncoder(orders).Encode(j); err != nil {
			return err
		}
		if err := started.adopt(ctx, site); err != nil {
			return err
		}
		// The VMM has no guest memory yet, so all of that is charged to the box.
		if err := plan.Confine(started.vmm.Pid); err != nil {
			return fmt.Errorf("moving it into its cgroups: %w", err)
		}
		return begin(ctx, started)
	})
	if err != nil {
		return nil, err
	}
	return started, nil
}

// adopt waits for the VMM to listen, and has the kernel say which process and user it is.
func (m *machine) adopt(ctx context.Context, site *hostbox.Site) error {
	conn, err := retry(ctx, func() (*socket, error) { return m.dial(ctx, apiSocket) })
	if err != nil {
		return fmt.Errorf("waiting for its API: %w", err)
	}
	defer conn.Close()
	peer, err := peerOf(conn)
	if err != nil {
		return err
	}
	if got := (tree.Owner{UID: int(peer.Uid), GID: int(peer.Gid)}); got != *site.Owner {
		return fmt.Errorf("the jailer left it running as %d:%d, not %d:%d", got.UID, got.GID, site.Owner.UID, site.Owner.GID)
	}
	if peer.Pid <= 0 {
		return errors.New("its process is not visible")
	}
	if m.vmm, err = os.FindProcess(int(peer.Pid)); err == nil {
		site.Undo(m.vmm.Release)
	}
	return err
}
