// Package delegate gets a daemon a cgroup of its own from systemd. On cgroup
// version 2, that is how an ordinary user's boxes come to have memory and CPU limits.
package delegate

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// patience bounds the wait for a service manager that does not answer.
const patience = 3 * time.Second

// Wrap returns a command line that runs argv in a delegated cgroup, or argv
// itself where systemd cannot give one. The wrapper executes argv in its own
// process, so the process id and the descriptors carry over. It needs this
// process's XDG_RUNTIME_DIR and DBUS_SESSION_BUS_ADDRESS.
//
// Wrap proves the wrapper by running it once. Without systemd it runs nothing.
func Wrap(argv []string) []string {
	prefix := wrapper()
	if prefix == nil {
		return argv
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if exec.CommandContext(ctx, prefix[0], slices.Concat(prefix[1:], []string{"true"})...).Run() != nil {
		return argv
	}
	return slices.Concat(prefix, argv)
}

func wrapper() []string {
	var cgroups unix.Statfs_t
	if unix.Statfs("/sys/fs/cgroup", &cgroups) != nil || cgroups.Type != unix.CGROUP2_SUPER_MAGIC {
		return nil
	}
	manager, marker := "--system", "/run/systemd/system"
	if os.Geteuid() != 0 {
		manager, marker = "--user", filepath.Join("/", os.Getenv("XDG_RUNTIME_DIR"), "systemd")
	}
	program, err := exec.LookPath("systemd-run")
	if err != nil || unix.Access(marker, unix.F_OK) != nil {
		return nil
	}
	return []string{program, manager, "--scope", "--quiet", "--collect", "--description=Bailey", "--property=Delegate=yes", "--"}
}
