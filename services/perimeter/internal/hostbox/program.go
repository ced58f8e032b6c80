package hostbox

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/internal/boot"
	"github.com/bailey-runtime/bailey/internal/hostroot"
	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

// GitConfig lets `git commit` work with no set-up. It is the system's
// configuration, so the user's and the repository's both override it.
const GitConfig = "[user]\n\tname = Bailey\n\temail = bailey@box.invalid\n"

// Program is spec's command in dir, with spec's variables laid over env.
// The last directory of env's PATH is the one that holds bailey-guest.
func Program(spec box.Spec, dir string, env ...string) wire.Program {
	var merged []string
	var own string
	place := map[string]int{}
	for _, setting := range slices.Concat([]string{"LANG=C.UTF-8"}, env, spec.Env) {
		name, value, _ := strings.Cut(setting, "=")
		// An image or --env may set PATH, and bailey-guest must stay on it.
		if name == "PATH" && own == "" {
			own = value[strings.LastIndexByte(value, ':')+1:]
		} else if name == "PATH" && !slices.Contains(strings.Split(value, ":"), own) {
			setting += ":" + own
		}
		if i, seen := place[name]; seen {
			merged[i] = setting
			continue
		}
		place[name] = len(merged)
		merged = append(merged, setting)
	}
	return wire.Program{Argv: wire.Convert[wire.Raw](spec.Argv), Env: wire.Convert[wire.Raw](merged), Dir: wire.Raw(dir), Terminal: spec.Terminal}
}

// WithCapsule points spec's command and variables at its capsule, if it has one, which the box sees in dir.
func WithCapsule(spec box.Spec, dir string) box.Spec {
	if spec.Capsule.IsZero() {
		return spec
	}
	if len(spec.Argv) > 0 && !path.IsAbs(spec.Argv[0]) {
		spec.Argv = slices.Concat([]string{path.Join(dir, spec.Argv[0])}, spec.Argv[1:])
	}
	spec.Env = slices.Concat(spec.Env, []string{boot.CapsuleVariable + "=" + dir})
	return spec
}

// WalledProgram is Program for a box with a root of its own.
func WalledProgram(spec box.Spec) wire.Program {
	user, dir := AccountFor(spec.Grant.Exec), boot.Workspace
	if spec.Grant.Filesystem == grant.FilesystemNone {
		dir = boot.Home
	}
	return Program(WithCapsule(trusting(spec), boot.Capsule), dir, "PATH="+hostroot.Path, "HOME="+boot.Home, "USER="+user.Name, "LOGNAME="+user.Name)
}

// Trial runs `bailey-guest --version` in a box with the rest of spec, and says
// what went wrong, if anything did.
func Trial(ctx context.Context, start func(context.Context, box.Spec, box.Ports) (box.Box, error), spec box.Spec) *problem.Problem {
	if _, bounded := ctx.Deadline(); !bounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, startPatience)
		defer cancel()
	}
	spec.Argv = []string{"bailey-guest", "--version"}
	b, err := start(ctx, spec, box.Ports{})
	if err != nil {
		return problem.From(err)
	}
	defer context.AfterFunc(ctx, b.Kill)()
	end := b.Wait()
	switch err := b.Destroy(); {
	case end.Problem != nil:
		return end.Problem
	case end.Kind != box.Exited || end.Status != 0:
		return problem.Failed(box.ReasonSetupFailed, "a trial program ended with status %d", end.Status).
			Fix("Check that bailey and bailey-guest come from the same build.")
	case err != nil:
		return problem.From(err)
	default:
		return nil
	}
}
