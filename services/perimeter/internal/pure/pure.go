// Package pure runs a tool that is one C function from bytes to bytes. It takes
// two boxes: one compiles the tool with a runner, and a fresh one for each call
// runs what came of that. The host parses nothing of either but the runner's frames.
package pure

import (
	"cmp"
	"context"
	"embed"
	"io"
	"io/fs"
	"time"

	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

// Limit is the most input of one call, and the most output, in bytes.
const Limit = 1 << 20

// The reasons why a call fails, beside box.ReasonBootFailed and box.ReasonBootTimeout.
const (
	ReasonBuildFailed   problem.Reason = "tool_build_failed"
	ReasonFaulted       problem.Reason = "tool_faulted"
	ReasonOverran       problem.Reason = "tool_overran"
	ReasonNoResult      problem.Reason = "tool_gave_no_result"
	ReasonInputTooLarge problem.Reason = "input_too_large"
)

//go:embed c
var sources embed.FS

// Target is a kind of runner.
type Target struct {
	// Identity changes with all that a build depends on, beside the capsule and the box's root.
	Identity string
	// Sources, in a directory named c, and Script make the file "built". See c/prelude.sh.
	Sources fs.FS
	Script  string
	Env     []string
	Mounts  []manifest.Mount
	// Argv runs that file, which is in the capsule under the same name.
	Argv []string
}

// Is reports whether spec's program is a pure tool.
func Is(spec box.Spec) bool {
	return !spec.Capsule.IsZero() && len(spec.Argv) == 1 && event.IsPure(spec.Argv[0])
}

// Caller calls pure tools in the boxes of one rung. It is safe for concurrent use.
type Caller struct {
	box.Rung
	bootTimeout time.Duration
	builds      builds
}

// NewCaller returns a rung whose Start takes a spec that Is a pure tool's.
func NewCaller(walls box.Rung, bootTimeout time.Duration) *Caller {
	return &Caller{Rung: walls, bootTimeout: cmp.Or(bootTimeout, box.DefaultBootTimeout)}
}

// Start calls the tool as a Linux process.
func (c *Caller) Start(ctx context.Context, spec box.Spec, ports box.Ports) (box.Box, error) {
	return c.Call(ctx, Target{Script: "hosted.sh", Argv: []string{Built}}, spec, ports)
}

// Call is Start for another target.
func (c *Caller) Call(ctx context.Context, target Target, spec box.Spec, ports box.Ports) (box.Box, error) {
	input, err := readInput(ctx, ports.Stdin)
	if err != nil {
		return nil, err
	}
	product, err := c.build(ctx, target, spec)
	if err != nil {
		return nil, err
	}
	// Whatever the run may do, the tool gets nothing.
	runner := box.Spec{Grant: grant.Grant{}, Resources: spec.Resources, Root: spec.Root, Argv: target.Argv, Capsule: product.id, Blobs: product.blobs}
	return c.call(ctx, runner, spec.Files, input, ports.Stdout)
}

func readInput(ctx context.Context, stdin io.Reader) (input []byte, err error) {
	if stdin == nil {
		return nil, nil
	}
	type whole struct {
		input []byte
		err   error
	}
	read := make(chan whole, 1)
	go func() {
		input, err := io.ReadAll(io.LimitReader(stdin, Limit+1))
		read <- whole{input, err}
	}()
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case got := <-read:
		if len(got.input) > Limit {
			return nil, problem.Refused(ReasonInputTooLarge, "the input is over %s, which is the limit for a pure tool", manifest.Bytes(Limit)).Fix("send it in parts")
		}
		return got.input, got.err
	}
}
