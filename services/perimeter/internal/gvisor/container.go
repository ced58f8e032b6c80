package gvisor

import (
	"fmt"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bailey-runtime/bailey/internal/boot"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/hostbox"
)

// guestCapabilities let the guest stand apart from its program, map that a user and signal it.
var guestCapabilities = []string{"CAP_SETUID", "CAP_SETGID", "CAP_SETFCAP", "CAP_KILL", "CAP_DAC_OVERRIDE"}

// container describes the sandbox to runsc. What the program may write is
// decided by the host's mounts under the root, not by anything here.
func container(spec box.Spec, shmBytes uint64) specs.Spec {
	const openFiles = 1 << 16
	level, powers := spec.Grant.Filesystem, guestCapabilities
	if hostbox.Networked(spec) {
		powers = append([]string{"CAP_NET_ADMIN"}, powers...)
	}
	// Unlike the root, these are not cached in the sandbox, so the host can save them at any time.
	shared := func(path string, options ...string) specs.Mount {
		return specs.Mount{Destination: path, Type: "bind", Source: boot.SandboxRoot + path, Options: append(options, "rbind", "nosuid", "nodev")}
	}
	mounts := []specs.Mount{
		{Destination: "/proc", Type: "proc"},
		{Destination: "/dev/shm", Type: "tmpfs", Options: []string{"mode=1777", fmt.Sprintf("size=%d", shmBytes)}},
		// Only the guest can write here, and it puts its socket in it.
		{Destination: boot.OwnDir, Type: "tmpfs", Options: []string{"mode=755", fmt.Sprintf("uid=%d", boot.SandboxGuestID)}},
		shared(boot.BinDir, "ro"),
		shared(boot.Home),
		shared("/tmp"),
	}
	switch level {
	case grant.FilesystemNone:
	case grant.FilesystemReadOnly:
		mounts = append(mounts, shared(boot.Workspace, "ro"))
	default:
		mounts = append(mounts, shared(boot.Workspace))
	}
	if !spec.Capsule.IsZero() {
		mounts = append(mounts, shared(boot.Capsule, "ro"))
	}
	return specs.Spec{
		Version:  "1.0.2",
		Hostname: "bailey",
		Root:     &specs.Root{Path: boot.SandboxRoot, Readonly: level != grant.FilesystemFull},
		Mounts:   mounts,
		Process: &specs.Process{
			Args:            []string{"bailey-guest", boot.Command},
			Env:             []string{"PATH=" + boot.BinDir, "HOME=/", "GOMAXPROCS=2", boot.StdinVariable + "=1"},
			Cwd:             "/",
			NoNewPrivileges: true,
			Capabilities:    &specs.LinuxCapabilities{Bounding: powers, Effective: powers, Permitted: powers},
			Rlimits:         []specs.POSIXRlimit{{Type: "RLIMIT_NOFILE", Soft: openFiles, Hard: openFiles}},
		},
		Linux: &specs.Linux{Namespaces: []specs.LinuxNamespace{
			{Type: specs.PIDNamespace}, {Type: specs.NetworkNamespace}, {Type: specs.IPCNamespace},
			{Type: specs.UTSNamespace}, {Type: specs.MountNamespace},
		}},
	}
}
