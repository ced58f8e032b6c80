package namespace

import (
	"fmt"
	"os"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/cgroup"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/hostbox"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/scratch"
)

// abilities are what this process can enforce on this host.
type abilities struct {
	cgroups cgroup.Host
	limits  host.Enforcements
}

func survey() abilities {
	table, _ := mountinfo.GetMounts(mountinfo.FSTypeFilter("cgroup", "cgroup2")) // Without it, no cgroup is offered.
	return withCgroups(cgroup.Discover(table))
}

func withCgroups(cgroups cgroup.Host) abilities {
	by := func(controller cgroup.Controller, resource string) host.Enforcement {
		if method := cgroups.Method(controller); method != "" {
			return host.Enforcement{Method: method}
		}
		return hostbox.Unenforceable(resource, fmt.Sprintf("Bailey may not make cgroups with the %s controller here", controller), cgroupFix(cgroups))
	}
	can := abilities{cgroups: cgroups, limits: host.Enforcements{
		Memory: by(cgroup.Memory, "memory"),
		CPUs:   by(cgroup.CPU, "CPU"),
		Pids:   by(cgroup.Pids, "process"),
		Disk:   host.Enforcement{Method: host.Polled},
	}}
	// Before 5.14 the count is of all the user's processes on the host.
	if can.limits.Pids.Gap != nil && kernelAtLeast(5, 14) {
		can.limits.Pids = host.Enforcement{Method: host.Rlimit}
	}
	if scratch.CanFix() {
		can.limits.Disk.Method = host.FixedDisk
	}
	return can
}

func cgroupFix(cgroups cgroup.Host) string {
	var root unix.Statfs_t
	switch {
	case os.Geteuid() == 0:
		return "Give Bailey a writable cgroup of its own: `Delegate=yes` in its systemd unit, or in a container a writable /sys/fs/cgroup with Bailey as the only process. Or leave out the limit."
	case cgroups.Unified():
		return "Have systemd delegate the controller: put `[Service]` and `Delegate=cpu memory pids` in /etc/systemd/system/user@.service.d/delegate.conf, run `sudo systemctl daemon-reload` and `bailey down`, and log in again. Or leave out the limit."
	case unix.Statfs("/sys/fs/cgroup", &root) == nil && root.Type == unix.CGROUP2_SUPER_MAGIC:
		return "Bailey needs a systemd user session: run `sudo loginctl enable-linger $USER` and `bailey down`, and log in again. Or run Bailey as root, or leave out the limit."
	default:
		return "Only root can use cgroup v1. Run Bailey as root, or boot with `systemd.unified_cgroup_hierarchy=1`, or leave out the limit."
	}
}

// trialLimits are roomy values for the limits that are claimed, but for the
// disk, whose trial would cost more than all the rest.
func (a *abilities) trialLimits() (limits manifest.Resources) {
	if a.limits.Memory.Gap == nil {
		limits.Memory = 256 << 20
	}
	if a.limits.CPUs.Gap == nil {
		limits.CPUs = 1000
	}
	if a.limits.Pids.Gap == nil {
		limits.Pids = 64
	}
	return limits
}

// disprove tries each limit alone, and turns those that fail into gaps.
func (a *abilities) disprove(try func(manifest.Resources) *problem.Problem) {
	all := a.trialLimits()
	for _, claim := range []struct {
		resource    string
		alone       manifest.Resources
		enforcement *host.Enforcement
	}{
		{"memory", manifest.Resources{Memory: all.Memory}, &a.limits.Memory},
		{"CPU", manifest.Resources{CPUs: all.CPUs}, &a.limits.CPUs},
		{"process", manifest.Resources{Pids: all.Pids}, &a.limits.Pids},
	} {
		if claim.enforcement.Gap != nil {
			continue
		}
		switch failure := try(claim.alone); {
		case failure == nil:
		case failure.Reason == box.ReasonLimitUnenforceable:
			*claim.enforcement = host.Enforcement{Gap: failure}
		default:
			*claim.enforcement = hostbox.Unenforceable(claim.resource, failure.Message, cgroupFix(a.cgroups))
		}
	}
}

// checkKernel wants mount_setattr, the one way to make submounts read-only in one step.
func checkKernel() *problem.Problem {
	if kernelAtLeast(5, 12) {
		return nil
	}
	return problem.Refused(box.ReasonKernelTooOld, "the namespace rung needs Linux 5.12 or later").
		Fix("Upgrade the kernel. To run with no isolation at all, use --simulated.")
}

func kernelAtLeast(major, minor int) bool {
	var name unix.Utsname
	var haveMajor, haveMinor int
	if unix.Uname(&name) != nil {
		return false
	}
	_, _ = fmt.Sscanf(unix.ByteSliceToString(name.Release[:]), "%d.%d", &haveMajor, &haveMinor) // What cannot be read counts as old.
	return haveMajor > major || haveMajor == major && haveMinor >= minor
}
