package gvisor

import (
	"encoding/json"
	"math"
	"time"

	"github.com/bailey-runtime/bailey/internal/boot"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/hostbox"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/namespace"
)

// MemoryAllowance is added to a memory limit, for runsc's own processes and the guest in them.
const MemoryAllowance = 64 << 20

// tenant is runsc, as the walls around it see it.
type tenant struct{ bootTimeout time.Duration }

func (tenant) Binary() (string, error) {
	path, gap := findRunsc()
	if gap != nil {
		return "", gap
	}
	return path, nil
}

func (tenant) HostLimits(limits manifest.Resources) manifest.Resources {
	if limits.Memory != 0 && limits.Memory < math.MaxInt64-MemoryAllowance {
		limits.Memory += MemoryAllowance
	}
	return limits
}

// Admit moves all of the jail but its cgroups into the sandbox.
func (t tenant) Admit(parts *hostbox.Parts) error {
	walls := parts.Plan.Walls
	config, err := json.Marshal(container(parts.Spec, walls.Root.ShmBytes))
	if err != nil {
		return err
	}
	jail := walls.Jail
	jail.Emulated, jail.Cgroup, jail.Writes = true, 0, nil
	parts.Inner = &boot.Plan{Socket: boot.Socket, Walls: &boot.Walls{Built: true, Jail: jail}}
	if hostbox.Networked(parts.Spec) {
		parts.Inner.Walls.Device = boot.SandboxTun
	}
	walls.Sandbox = &boot.Sandbox{Config: string(config), Argv: []string{
		boot.SandboxRoot + namespace.TenantPath,
		"--root=" + boot.SandboxBundle + "/state",
		// The walls give runsc one user, and have already put it in its cgroups.
		"--rootless", "--ignore-cgroups",
		// Systrap, the default of later releases, is faster, but its programs
		// crash once the host has frozen and thawed it.
		"--platform=ptrace",
		"--network=none", "--host-uds=none", "--host-fifo=none",
		// A layer of runsc's own would be outside the box's disk.
		"--overlay2=none",
		"run", "--bundle=" + boot.SandboxBundle, "box",
	}}
	parts.Patience = t.bootTimeout
	parts.Late = problem.Failed(box.ReasonBootTimeout, "runsc did not start the program within %s", t.bootTimeout).
		Fix("Check that the host is not overloaded, that --cpus is not tiny, and that `runsc --rootless --platform=ptrace --network=none do true` works here.")
	return nil
}

// Explain names the failure of a box that went away before its program started.
func (tenant) Explain(err error) error {
	if !problem.Is(err, box.ReasonChannelLost) {
		return err
	}
	return problem.Failed(box.ReasonBootFailed, "runsc ended before it started the program: %s", problem.From(err).Message).
		Fix("Check that `runsc --rootless --platform=ptrace --network=none do true` works here, and that bailey and bailey-guest come from the same build.")
}
