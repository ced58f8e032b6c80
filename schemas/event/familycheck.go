package event

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// validateFamily checks what a request has for tools and for being a child.
// Whether a parent really asked for it is for fold.Family to say.
func (r RunRequested) validateFamily() error {
	return cmp.Or(r.validateInput(), r.Parent.validate(), r.validatePins())
}

func (r RunRequested) validateInput() error {
	switch in := r.Input; {
	case in.Size < 0 || in.Size > MaxInput:
		return problem.Invalid(BadRequest, "input has %d bytes, and the limit is %s", in.Size, manifest.Bytes(MaxInput)).Fix("send it in parts, or as stdin")
	case (in.Size == 0) != in.Ref.IsZero():
		return problem.Invalid(BadRequest, "input has only one of size and ref").Fix("give both, or leave input out")
	case in.Size > 0 && r.Stdin != "":
		return problem.Invalid(BadRequest, "the run has both input and stdin").Fix("leave out one of the two")
	}
	return nil
}

func (p *Parent) validate() error {
	if p == nil {
		return nil
	}
	err := p.Run.Validate()
	if err == nil && p.Tool != "" {
		_, err = manifest.ParseToolName(string(p.Tool))
	}
	const fix = "leave parent out: only `bailey-guest spawn` and `tool` make children"
	switch {
	case err != nil:
		return problem.Invalid(BadRequest, "parent is invalid: %v", err).Fix(fix)
	case p.Attempt < 1:
		return problem.Invalid(BadRequest, "parent names no attempt").Fix(fix)
	}
	return nil
}

func (r RunRequested) validatePins() error {
	pins := map[manifest.ToolName]ToolPin{}
	for _, pin := range r.Tools {
		if _, listed := r.Manifest.Tools[pin.Name]; !listed {
			return problem.Invalid(BadRequest, "tools pins %.80q, which is no tool of the manifest", pin.Name).Fix("leave that pin out")
		}
		if _, twice := pins[pin.Name]; twice {
			return problem.Invalid(BadRequest, "tools pins %s twice", pin.Name).Fix("keep one of the two")
		}
		pins[pin.Name] = pin
	}
	for _, name := range r.Manifest.ToolNames() {
		if err := pins[name].validate(r.Manifest.Tools[name]); err != nil {
			return problem.From(fmt.Errorf("tools.%s: %w", name, err))
		}
	}
	return nil
}

// validate checks that a call of the tool would be a valid request. A missing pin is the zero one.
func (pin ToolPin) validate(tool manifest.Tool) error {
	program := Program{Capsule: pin.Capsule, Env: pin.Env}
	switch {
	case pin.Capsule == nil && tool.Capsule != "":
		return problem.Invalid(BadRequest, "it is a capsule, and the request does not hold that").Fix("pin its contract and archive in tools")
	case pin.Capsule == nil:
		program.Argv = tool.Command
	case tool.Capsule == "":
		return problem.Invalid(BadRequest, "its pin holds a capsule, but the manifest gives it a command").Fix("leave the capsule out")
	case pin.Capsule.InstallOnly || !slices.Equal(pin.Capsule.Words(), CapsuleCall(tool.Command).Words()):
		return problem.Invalid(BadRequest, "its pin calls the capsule otherwise than the manifest does").Fix("take entry and args from the tool's command, and leave out install_only")
	}
	call := RunRequested{Manifest: manifest.Manifest{Image: tool.Image}, ImageDigest: pin.ImageDigest}
	return cmp.Or(call.validateImage(), program.Validate())
}
