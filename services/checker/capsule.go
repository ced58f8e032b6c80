package checker

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/bailey-runtime/bailey/internal/capsule"
	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/lexicon"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

func hasCapsules(r event.RunRequested) bool {
	return r.Program.Capsule != nil || slices.ContainsFunc(r.Tools, func(pin event.ToolPin) bool { return pin.Capsule != nil })
}

// isSlow reports whether the verdict needs a Lex check or an archive. A child's archives are already unpacked.
func isSlow(r event.RunRequested) bool {
	return r.Program.Lex != nil || r.Program.Capsule != nil && r.Program.Capsule.IsLex() || hasCapsules(r) && r.Parent == nil
}

// admitCapsules completes an admission with the run's own capsule, and those of its tools.
func (c *checker) admitCapsules(ctx context.Context, run, parent *fold.Run, given event.RunAdmitted) (admitted event.RunAdmitted, err error) {
	if !isSlow(run.Request) {
		return inherit(run.Request, parent, given)
	}
	err = c.stores.with(ctx, run.Key.Tenant, func(ctx context.Context, s shelf) (err error) {
		if parent == nil {
			admitted, err = installAll(ctx, s, run.Request, given)
			return err
		}
		admitted, err = inherit(run.Request, parent, given)
		if own := run.Request.Program.Capsule; err == nil && own != nil {
			admitted, err = checkEntry(ctx, s, *own, admitted)
		}
		return err
	})
	return admitted, err
}

func installAll(ctx context.Context, s shelf, request event.RunRequested, admitted event.RunAdmitted) (_ event.RunAdmitted, err error) {
	if own := request.Program.Capsule; own != nil {
		if admitted, err = install(ctx, s, *own, admitted); err != nil {
			return admitted, err
		}
		// The box would have no workspace, and its checkpoint would say that it deleted every file.
		if admitted.Effective.Grant.Filesystem == grant.FilesystemNone && !request.Workspace.Files.Workspace.IsZero() {
			return admitted, problem.Refused(event.BadRequest, "the run has a workspace, but its capsule needs filesystem None and so cannot be given one").
				Fix("leave out --workspace, and send the input on stdin")
		}
	}
	for _, pin := range request.Tools {
		// A capsule is not given a tool that has more than it needs itself.
		if _, kept := admitted.Effective.Tools[pin.Name]; !kept || pin.Capsule == nil {
			continue
		}
		var call event.RunAdmitted
		if call.Effective, err = admitted.Effective.ForTool(pin.Name); err == nil {
			call, err = install(ctx, s, *pin.Capsule, call)
		}
		if err != nil {
			return admitted, fmt.Errorf("the tool %s: %w", pin.Name, err)
		}
		call.Capsules[0].Tool = pin.Name
		admitted.Capsules = append(admitted.Capsules, call.Capsules[0])
	}
	return admitted, nil
}

// install turns the admission of a giver into that of the capsule which it is to run.
func install(ctx context.Context, s shelf, c event.Capsule, admitted event.RunAdmitted) (event.RunAdmitted, error) {
	installed, effective, err := capsule.Install(ctx, s, s, c, admitted.Effective)
	if err == nil {
		err = s.Flush(ctx)
	}
	if err != nil {
		return admitted, err
	}
	admitted.Effective, admitted.Capsules = effective, []event.Installed{installed}
	return checkEntry(ctx, s, c, admitted)
}

// checkEntry takes an admission whose first capsule is c.
func checkEntry(ctx context.Context, src tree.Source, c event.Capsule, admitted event.RunAdmitted) (event.RunAdmitted, error) {
	program, err := capsule.Program(ctx, src, admitted.Capsules[0].Files, c)
	if err != nil {
		return admitted, err
	}
	admitted, err = checkLex(admitted, program.Lex, purpose(!c.InstallOnly))
	if found, ok := errors.AsType[*unsound](err); ok && found.Reason == lexicon.ReasonRefused {
		found.Problem = found.Fix("the program does more than its contract declares, and no consumer can allow that: its publisher must declare it, and sign again")
	}
	return admitted, err
}

// inherit takes a child's capsules from its parent's admission. That the
// request holds the parent's own contracts and archives is what was vouched for.
func inherit(request event.RunRequested, parent *fold.Run, admitted event.RunAdmitted) (_ event.RunAdmitted, err error) {
	take := func(from, as manifest.ToolName) error {
		installed, found := parent.Installed(from)
		if !found || from == "" {
			return problem.Refused(fold.ReasonNotItsChild, "run %s was admitted with no capsule as its tool %q", parent.Key.Run, from).
				Fix("name the capsule under tools in the manifest of the first run")
		}
		installed.Tool = as
		admitted.Capsules = append(admitted.Capsules, installed)
		return nil
	}
	if own := request.Program.Capsule; own != nil {
		if admitted.Effective, err = capsule.Confine(*own, admitted.Effective); err == nil {
			err = take(request.Parent.Tool, "")
		}
	}
	for _, pin := range request.Tools {
		if err == nil && pin.Capsule != nil {
			err = take(pin.Name, pin.Name)
		}
	}
	return admitted, err
}
