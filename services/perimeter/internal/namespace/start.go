package namespace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/boot"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/cgroup"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/hostbox"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/scratch"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/seccomp"
)

// The launcher adds the cgroup namespace, once it is in its cgroups.
const namespaces = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS

// defaultShm is the size of /dev/shm in a box with no memory limit.
const defaultShm = 512 << 20

// build is a box on its way up.
type build struct {
	hostbox.Parts
	can    abilities
	tenant Tenant
	walls  boot.Walls
	group  *cgroup.Group
	fixed  *scratch.Fixed
	// guestPath is the bailey-guest that this box runs and sees.
	guestPath string
	// handback brings the files that the guest makes for the host.
	handback *net.UnixConn
	waiting  *hostbox.Waiting
}

func (r *rung) start(ctx context.Context, can abilities, spec box.Spec, ports box.Ports) (box.Box, error) {
	blank, _, _ := hostbox.Blank(spec)
	blank.Mounts = spec.Mounts
	b, err := r.boot(ctx, can, blank)
	if err != nil {
		return nil, err
	}
	return b.run(ctx, spec, ports)
}

// boot returns once the guest has its plan.
func (r *rung) boot(ctx context.Context, can abilities, spec box.Spec) (*build, error) {
	view, err := r.hostView()
	if err != nil {
		return nil, err
	}
	mounts, err := view.mounts(spec.Mounts)
	if err != nil {
		return nil, err
	}
	return hostbox.Build(r.config.Dir, func(site *hostbox.Site) (*build, error) {
		b := &build{Parts: hostbox.Parts{Spec: spec, Site: site}, can: can, tenant: r.tenant}
		defer b.Files.Close()
		// The guest starts early, and boots while its root is planned.
		for _, step := range []func() error{
			site.ClaimOwner,
			b.makeCgroups,
			func() error { return b.makeDisk(ctx) },
			func() error { return b.startGuest(r.config.Guest) },
			func() error { return site.Furnish(ctx, box.Spec{Grant: spec.Grant}) },
			func() error { return b.planRoot(view, mounts) },
			b.planTrust,
			b.planProgram,
			b.planHandback,
		} {
			if err := step(); err != nil {
				return nil, err
			}
		}
		b.Plan = boot.Plan{Socket: boot.Socket, Walls: &b.walls}
		if err := b.admitTenant(); err != nil {
			return nil, err
		}
		b.waiting, err = hostbox.Instruct(ctx, b.Parts)
		return b, err
	})
}

func (b *build) makeCgroups() error {
	limits := b.Spec.Resources
	if b.can.limits.Pids.Method == host.Rlimit || b.tenant != nil {
		b.walls.Jail.Processes, limits.Pids = limits.Pids, 0
	}
	if b.tenant != nil {
		limits = b.tenant.HostLimits(limits)
	}
	b.group = b.can.cgroups.Group(b.Site.Name, limits)
	b.MemoryKills = b.group.MemoryKills
	if b.group.GuestDir() != "" {
		b.Freeze = b.group.Freeze
	}
	if err := b.Site.RecordCgroups(b.group); err != nil {
		return err
	}
	err := b.group.Create(b.Site.Owner, &b.walls.Jail, &b.Files)
	if errors.Is(err, cgroup.ErrSwapUncounted) {
		return hostbox.Unenforceable("memory", cgroup.ErrSwapUncounted.Error(), "Boot with `swapaccount=1`, or run `sudo swapoff -a`, or leave out the limit.").Gap
	}
	return err
}

func (b *build) makeDisk(ctx context.Context) (err error) {
	size := b.Spec.Resources.Disk
	if size == 0 || b.can.limits.Disk.Method != host.FixedDisk {
		b.PollDisk = size != 0
		return nil
	}
	if b.fixed, err = scratch.NewFixed(ctx, b.Site.Dir, uint64(size)); err != nil {
		return fmt.Errorf("making a disk of %s: %w", size, err)
	}
	b.Site.Undo(b.fixed.Close)
	b.Site.Disk, b.DiskFull = b.fixed.Path(), b.fixed.Full
	return nil
}

func (b *build) startGuest(path string) error {
	binary, err := b.openGuest(path)
	if err != nil {
		return err
	}
	defer binary.Close()

	user, group := os.Geteuid(), os.Getegid()
	if owner := b.Site.Owner; owner != nil {
		user, group = owner.UID, owner.GID
	}
	attr := syscall.SysProcAttr{
		Cloneflags:  namespaces,
		UidMappings: []syscall.SysProcIDMap{{HostID: user, Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: group, Size: 1}},
		// Only root may shed its supplementary groups.
		GidMappingsEnableSetgroups: b.Site.Owner != nil,
		Credential:                 &syscall.Credential{NoSetGroups: b.Site.Owner == nil},
		// When the first process of a PID namespace dies, the kernel kills the rest.
		Pdeathsig: syscall.SIGKILL,
	}
	if dir := b.group.GuestDir(); dir != "" {
		leaf, err := os.Open(dir)
		if err != nil {
			return err
		}
		defer leaf.Close()
		attr.UseCgroupFD, attr.CgroupFD = true, int(leaf.Fd())
	}
	if b.Guest, err = hostbox.StartGuest(binary, attr); isBlocked(err) {
		return readBlockers().explain(err)
	}
	if err == nil {
		b.Site.Undo(b.Guest.Close)
	}
	return err
}

// openGuest copies a bailey-guest that the box's user would not be allowed to execute.
func (b *build) openGuest(path string) (*os.File, error) {
	binary, err := hostbox.OpenGuest(path)
	if err != nil {
		return nil, err
	}
	defer binary.Close()
	info, err := binary.Stat()
	if err != nil {
		return nil, err
	}
	if b.Site.Owner != nil && info.Mode()&0o005 != 0o005 {
		path = filepath.Join(b.Site.Dir, "bailey-guest")
		if err := copyExecutable(path, binary); err != nil {
			return nil, err
		}
	}
	if b.guestPath, err = hostbox.RealPath(path); err != nil {
		return nil, err
	}
	return os.Open(b.guestPath)
}

func copyExecutable(path string, content io.Reader) error {
	// A child forked meanwhile would hold the file open for writing, and it could not be executed.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Chmod(0o755), file.Close())
}

func (b *build) planProgram() (err error) {
	level, user := b.Spec.Grant, hostbox.AccountFor(b.Spec.Grant.Exec)
	b.walls.Root.ShmBytes = cmp.Or(uint64(b.Spec.Resources.Memory), defaultShm)
	b.walls.Jail.ID, b.walls.Jail.Alone = user.ID, level.Exec == grant.ExecNone
	b.Program = hostbox.WalledProgram
	b.walls.Jail.Filter, err = seccomp.Filter()
	return err
}
