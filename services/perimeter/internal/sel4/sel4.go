// Package sel4 is the rung on which a pure tool is a Microkit protection domain
// on seL4. The kernel runs in QEMU's emulator, in a box of the namespace rung.
// No proof covers this kernel's configuration, this code or the emulator.
package sel4

import (
	"bytes"
	"context"
	"embed"
	"fmt"
	"path"
	"strings"

	"github.com/bailey-runtime/bailey/internal/boot"
	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/namespace"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/pure"
)

// emulatorPids is the least that QEMU's threads are given, however few the tool asks for.
const emulatorPids = 32

//go:embed c
var sources embed.FS

type rung struct {
	named  box.Microkit
	walls  box.Rung
	caller *pure.Caller
}

// New returns the rung, which is a box.Costly.
func New(config box.Config) box.Rung {
	walls := namespace.New(config)
	return &rung{named: config.Microkit, walls: walls, caller: pure.NewCaller(walls, config.BootTimeout)}
}

var _ box.Costly = (*rung)(nil)

func (r *rung) Sweep(ctx context.Context) error { return r.walls.Sweep(ctx) }

func (r *rung) Survey() (fingerprint string, gap *problem.Problem) {
	tools, gap := findToolchain(r.named)
	return tools.identity + namespace.ApparentLimits(), gap
}

func (r *rung) Check(spec box.Spec) error {
	_, err := r.admit(spec)
	return err
}

func (r *rung) admit(spec box.Spec) (toolchain, error) {
	if err := manifest.CheckPure(spec.Grant, spec.Root != nil || len(spec.Mounts) > 0); err != nil {
		return toolchain{}, err
	}
	if !pure.Is(spec) {
		return toolchain{}, problem.Refused(manifest.ReasonNotPure, "the %s rung runs only a capsule whose entry point is a .c or .o file", manifest.RungSeL4).
			Fix("make the program a pure tool, or name another rung")
	}
	tools, gap := findToolchain(r.named)
	if gap != nil {
		return toolchain{}, gap
	}
	return tools, r.walls.Check(spec)
}

func (r *rung) Start(ctx context.Context, spec box.Spec, ports box.Ports) (box.Box, error) {
	tools, err := r.admit(spec)
	if err != nil {
		return nil, err
	}
	if pids := &spec.Resources.Pids; *pids != 0 {
		*pids = max(*pids, emulatorPids)
	}
	return r.caller.Call(ctx, pure.Target{
		Identity: tools.identity, Sources: sources, Script: "build.sh", Mounts: []manifest.Mount{manifest.Mount(tools.sdk)},
		Env: []string{"MICROKIT_SDK=" + tools.sdk, "MICROKIT_CONFIG=" + tools.kernel, "CC=" + tools.cc},
		// The kernel is built for exactly this machine. The host pays only for the memory that it touches.
		Argv: []string{
			tools.qemu, "-machine", "virt,virtualization=on", "-cpu", "cortex-a53", "-m", "2G", "-accel", "tcg,tb-size=32",
			"-nodefaults", "-no-user-config", "-nic", "none", "-display", "none", "-no-reboot",
			// The emulated UART sends ten times as fast as it receives.
			"-fw_cfg", "name=opt/bailey,file=/dev/stdin", "-serial", "file:/dev/stdout",
			"-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny",
			"-device", "loader,addr=0x70000000,cpu-num=0,force-raw=on,file=" + path.Join(boot.Capsule, pure.Built),
		},
	}, spec, ports)
}

// reverser is the probe's tool.
const reverser = `long bailey_tool(const unsigned char *in, unsigned long n, unsigned char *out, unsigned long max)
{ for (unsigned long i = 0; i < n; i++) out[i] = in[n - 1 - i]; return n; }`

// Probe builds a tool, boots it and checks its answer.
func (r *rung) Probe(ctx context.Context) host.RungOffer {
	tools, gap := findToolchain(r.named)
	if gap != nil {
		return host.RungOffer{Rung: manifest.RungSeL4, Gap: gap}
	}
	offer := r.walls.Probe(ctx)
	if offer.Rung = manifest.RungSeL4; offer.Gap != nil {
		return offer
	}
	if err := r.trial(ctx); err != nil {
		offer.Gap = problem.From(err).Fix("Check that the SDK is whole, of Microkit 2.0, and readable by every user.")
		return offer
	}
	offer.Detail = fmt.Sprintf("Microkit %s, %s kernel, emulated; pure tools only", tools.version, tools.kernel)
	return offer
}

func (r *rung) trial(ctx context.Context) (err error) {
	spec := box.Spec{Argv: []string{"probe.c"}}
	blobs := new(tree.Memory)
	if spec.Capsule, err = pure.Capsule(ctx, blobs, spec.Argv[0], []byte(reverser)); err != nil {
		return err
	}
	spec.Blobs = blobs
	var out bytes.Buffer
	b, err := r.Start(ctx, spec, box.Ports{Stdin: strings.NewReader("\x00\xff\n\r\x03"), Stdout: &out})
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, b.Kill)()
	end := b.Wait()
	switch err := b.Destroy(); {
	case end.Problem != nil:
		return end.Problem
	case out.String() != "\x03\r\n\xff\x00":
		return problem.Failed(box.ReasonBootFailed, "a trial tool answered %.40q", out.String())
	default:
		return err
	}
}
