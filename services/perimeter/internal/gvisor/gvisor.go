// Package gvisor is the rung whose program runs on gVisor's kernel and makes no
// system call of the host's.
//
// runsc itself runs inside the walls of the namespace rung. It therefore sees
// only the box's own files, has the box's user on the host, keeps its state in
// memory that no other process sees, and dies with the perimeter. A second
// bailey-guest is the first process inside it.
package gvisor

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/hostbox"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/namespace"
)

type rung struct {
	config box.Config
	walls  box.Poolable
}

// New returns the gvisor rung, which is box.Costly and box.Poolable. It uses the runsc on PATH.
func New(config box.Config) box.Rung {
	config.BootTimeout = cmp.Or(config.BootTimeout, box.DefaultBootTimeout)
	return &rung{config: config, walls: namespace.Around(config, tenant{bootTimeout: config.BootTimeout})}
}

var _ box.Costly = (*rung)(nil)

func (r *rung) Sweep(ctx context.Context) error { return r.walls.Sweep(ctx) }

// Survey names both executables, the user, and what decides which limits can be had.
func (r *rung) Survey() (fingerprint string, gap *problem.Problem) {
	runsc, gap := findRunsc()
	if gap != nil {
		return "", gap
	}
	guest, err := hostbox.OpenGuest(r.config.Guest)
	if err != nil {
		return "", problem.From(err)
	}
	guest.Close()
	var text strings.Builder
	for _, path := range []string{runsc, r.config.Guest} {
		var stat unix.Stat_t
		_ = unix.Stat(path, &stat) // A file that has just gone gives another text, as it should.
		fmt.Fprintf(&text, "%q %d %d %d\n", path, stat.Ino, stat.Size, stat.Ctim.Nano())
	}
	for _, name := range []string{
		"kernel/random/boot_id", "user/max_user_namespaces", "kernel/unprivileged_userns_clone",
		"kernel/apparmor_restrict_unprivileged_userns", "kernel/yama/ptrace_scope",
	} {
		value, _ := os.ReadFile("/proc/sys/" + name) // Not every kernel has each.
		fmt.Fprintf(&text, "%s %q\n", name, value)
	}
	fmt.Fprintf(&text, "uid %d\n%s", os.Geteuid(), namespace.ApparentLimits())
	return text.String(), nil
}

func (r *rung) Probe(ctx context.Context) host.RungOffer {
	runsc, gap := findRunsc()
	if gap != nil {
		return host.RungOffer{Rung: manifest.RungGvisor, Gap: gap}
	}
	// Each boot has its own time-out. A failure makes the walls try each limit alone.
	const mostBoots = 6
	ctx, cancel := context.WithTimeout(ctx, mostBoots*r.config.BootTimeout+box.DefaultBootTimeout)
	defer cancel()
	offer := r.walls.Probe(ctx)
	offer.Rung = manifest.RungGvisor
	if offer.Gap != nil {
		return offer
	}
	offer.Detail = describe(ctx, runsc, r.config.BootTimeout)
	return offer
}

func (r *rung) Check(spec box.Spec) error {
	if _, gap := findRunsc(); gap != nil {
		return gap
	}
	return r.walls.Check(spec)
}

func (r *rung) Start(ctx context.Context, spec box.Spec, ports box.Ports) (box.Box, error) {
	if _, gap := findRunsc(); gap != nil {
		return nil, gap
	}
	return r.walls.Start(ctx, spec, ports)
}

func (r *rung) Blank(spec box.Spec) (box.Spec, box.Shape, bool) { return r.walls.Blank(spec) }

func (r *rung) Boot(ctx context.Context, blank box.Spec) (box.Spare, error) {
	return r.walls.Boot(ctx, blank)
}
