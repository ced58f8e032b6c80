package namespace

import (
	"fmt"

	"github.com/bailey-runtime/bailey/internal/boot"
	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/hostbox"
)

// Tenant is a sandbox that runs inside this rung's walls, and runs the program
// on a kernel of its own. That kernel counts the program's processes.
type Tenant interface {
	// Binary is the host's path, with no links in it, of the sandbox's static
	// executable. It is shown at TenantPath.
	Binary() (string, error)
	// HostLimits returns what the host holds the sandbox and its program to, together.
	HostLimits(program manifest.Resources) manifest.Resources
	// Admit changes a box that is ready to run its program into one that runs the sandbox.
	Admit(parts *hostbox.Parts) error
	// Explain returns a failure to start as the sandbox would have it said.
	Explain(err error) error
}

// TenantPath is where a box's root has its tenant's executable.
const TenantPath = boot.OwnDir + "/sandbox"

// Around returns a rung with this one's namespaces, root, cgroups and disk, and tenant inside them.
func Around(config box.Config, tenant Tenant) box.Poolable {
	return &rung{config: config, tenant: tenant}
}

func (r *rung) survey() abilities { return r.adapt(survey()) }

func (r *rung) adapt(can abilities) abilities {
	if r.tenant != nil {
		can.limits.Pids = host.Enforcement{Method: host.InGuest}
	}
	return can
}

func (b *build) admitTenant() error {
	if b.tenant == nil {
		return nil
	}
	path, err := b.tenant.Binary()
	if err != nil {
		return err
	}
	node := boot.Node{Kind: boot.Bind, Path: TenantPath, Source: boot.Source{Path: wire.Raw(path)}}
	if _, err := b.lend(&node.Source, true); err != nil {
		return err
	}
	b.walls.Root.Nodes = append(b.walls.Root.Nodes, node)
	return b.tenant.Admit(&b.Parts)
}

// ApparentLimits says how the host appears to enforce each limit, without booting a box.
func ApparentLimits() string {
	can := survey().limits
	return fmt.Sprintf("memory=%s cpus=%s disk=%s", can.Memory.Method, can.CPUs.Method, can.Disk.Method)
}
