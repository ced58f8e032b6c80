// Package process is the rung with no walls. The program runs as the
// perimeter's own user, with all of that user's reach, in a copy of the workspace.
package process

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"syscall"

	"github.com/bailey-runtime/bailey/internal/boot"
	"github.com/bailey-runtime/bailey/internal/hostroot"
	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/hostbox"
)

type rung struct{ config box.Config }

// New returns the process rung.
func New(config box.Config) box.Rung { return rung{config} }

// Sweep has only files to remove: a guest ends its program when its perimeter dies.
func (r rung) Sweep(context.Context) error { return hostbox.Sweep(r.config.Dir, nil) }

func (r rung) Probe(ctx context.Context) host.RungOffer {
	return host.RungOffer{Rung: manifest.RungProcess, Gap: hostbox.Trial(ctx, r.Start, box.Spec{}), Limits: limits()}
}

func limits() host.Enforcements {
	gap := func(resource string) host.Enforcement {
		return hostbox.Unenforceable(resource, "the process rung enforces no limit", "Leave out --simulated, or the limit.")
	}
	return host.Enforcements{Memory: gap("memory"), CPUs: gap("CPU"), Pids: gap("process"), Disk: gap("disk")}
}

func (r rung) Check(spec box.Spec) error {
	if err := hostbox.CheckCommand(spec); err != nil {
		return err
	}
	for _, mount := range spec.Mounts {
		if _, err := hostbox.FindMount(mount); err != nil {
			return err
		}
	}
	return hostbox.CheckLimits(spec.Resources, limits())
}

func (r rung) Start(ctx context.Context, spec box.Spec, ports box.Ports) (box.Box, error) {
	if err := r.Check(spec); err != nil {
		return nil, err
	}
	ports.Network = nil // The program has the host's own.
	return hostbox.Build(r.config.Dir, func(site *hostbox.Site) (box.Box, error) {
		binary, err := hostbox.OpenGuest(r.config.Guest)
		if err != nil {
			return nil, err
		}
		defer binary.Close()
		program, err := r.furnish(ctx, site, spec)
		if err != nil {
			return nil, err
		}
		// No Pdeathsig: the guest must outlive its perimeter for long enough to end the program.
		guest, err := hostbox.StartGuest(binary, syscall.SysProcAttr{})
		if err != nil {
			return nil, err
		}
		site.Undo(guest.Close)
		plan := boot.Plan{Socket: wire.Raw(socket(site))}
		waiting, err := hostbox.Instruct(ctx, hostbox.Parts{Spec: spec, Site: site, Guest: guest, Plan: plan, Program: program})
		if err != nil {
			return nil, err
		}
		return waiting.Run(ctx, spec, ports)
	})
}

func socket(site *hostbox.Site) string { return filepath.Join(site.Dir, "guest.sock") }

func (r rung) furnish(ctx context.Context, site *hostbox.Site, spec box.Spec) (func(box.Spec) wire.Program, error) {
	guest, err := filepath.Abs(r.config.Guest)
	if err != nil {
		return nil, err
	}
	bin := filepath.Join(site.Dir, "bin")
	if err := errors.Join(os.Mkdir(bin, 0o700), os.Symlink(guest, filepath.Join(bin, "bailey-guest"))); err != nil {
		return nil, err
	}
	home, dir := filepath.Join(site.Disk, hostbox.HomeDir), filepath.Join(site.Disk, hostbox.WorkspaceDir)
	if spec.Grant.Filesystem == grant.FilesystemNone {
		dir = home
	}
	gitConfig := filepath.Join(site.Dir, "gitconfig")
	if err := os.WriteFile(gitConfig, []byte(hostbox.GitConfig), 0o600); err != nil {
		return nil, err
	}
	return func(spec box.Spec) wire.Program {
		if len(spec.Argv) > 0 && spec.Argv[0] == boot.GuestPath {
			// This box has no root of its own to hold that path.
			spec.Argv = append([]string{guest}, spec.Argv[1:]...)
		}
		spec = hostbox.WithCapsule(spec, filepath.Join(site.Disk, hostbox.CapsuleDir))
		// A search for a repository must not climb out of the copy into one that holds it.
		return hostbox.Program(spec, dir,
			"PATH="+hostroot.Path+":"+bin, "HOME="+home, "TMPDIR="+filepath.Join(site.Disk, hostbox.TempDir),
			"GIT_CONFIG_SYSTEM="+gitConfig, "GIT_CEILING_DIRECTORIES="+site.Disk, boot.SocketVariable+"="+socket(site),
		)
	}, site.Furnish(ctx, spec)
}
