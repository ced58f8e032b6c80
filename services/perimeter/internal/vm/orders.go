package vm

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/boot"
	"github.com/bailey-runtime/bailey/internal/machine"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/cgroup"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/hostbox"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/seccomp"
)

// rootsPowers let root in a machine install software, and leave it no way to the guest, its disks or its cgroup.
var rootsPowers = []uint8{
	unix.CAP_CHOWN, unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER, unix.CAP_FSETID, unix.CAP_KILL, unix.CAP_SETGID, unix.CAP_SETUID,
}

// build has the guest make the walls of a blank spec.
func (g *guest) build(ctx context.Context, blank box.Spec) (err error) {
	level, user := blank.Grant, hostbox.AccountFor(blank.Grant.Exec)
	order := &machine.Build{
		Now: time.Now(), Seed: Seed(),
		Image: blank.Root != nil, WritableRoot: level.Filesystem == grant.FilesystemFull,
		Workspace: level.Filesystem != grant.FilesystemNone, WritableWorkspace: level.Filesystem >= grant.FilesystemReadWrite,
		ShmBytes: uint64(blank.Resources.Memory),
		Jail:     boot.Jail{ID: user.ID, Direct: true, Alone: level.Exec == grant.ExecNone}, Network: hostbox.Networked(blank),
	}
	if level.Exec == grant.ExecFull {
		order.Jail.Keep = rootsPowers
	}
	for _, file := range hostbox.EtcFiles(blank) {
		order.Etc = append(order.Etc, machine.File(file))
	}
	for name, value := range cgroup.UnifiedFiles(blank.Resources) {
		order.Limits = append(order.Limits, machine.File{Path: name, Text: value})
	}
	if blank.Resources.Pids != 0 {
		order.MaxPids = fmt.Sprint(blank.Resources.Pids)
	}
	if order.Jail.Filter, err = seccomp.Filter(); err != nil {
		return err
	}
	done, err := g.order(ctx, machine.Order{Build: order}, nil)
	return hostbox.ExplainRoom(blank, err, done.DiskFull)
}

// furnish gives the guest the time, and a run's files and certificates.
func (g *guest) furnish(ctx context.Context, spec box.Spec) error {
	order := &machine.Furnish{Files: machine.Files(spec.Files), Capsule: spec.Capsule, MaxBytes: int64(spec.Resources.Disk)}
	bundles, err := hostbox.Bundles(spec, hostbox.ImageDir(spec))
	if err != nil {
		return err
	}
	for _, bundle := range bundles {
		order.Bundles = append(order.Bundles, machine.Bundle(bundle))
	}
	blobs, err := lend(ctx, spec.Blobs, order.Files.Home, order.Files.Workspace, order.Capsule)
	if err != nil {
		return err
	}
	order.Now = time.Now()
	done, err := g.order(ctx, machine.Order{Furnish: order}, blobs)
	return hostbox.ExplainRoom(spec, err, done.DiskFull)
}
