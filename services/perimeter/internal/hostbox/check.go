package hostbox

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

// Unenforceable says why a limit cannot be had here, and what would change that.
func Unenforceable(resource, cause, fix string) host.Enforcement {
	return host.Enforcement{Gap: problem.Refused(box.ReasonLimitUnenforceable, "a %s limit cannot be enforced: %s", resource, cause).Fix("%s", fix)}
}

// CheckLimits returns the gap of the first limit that is asked for and cannot be enforced.
func CheckLimits(asked manifest.Resources, can host.Enforcements) error {
	switch {
	case asked.Memory != 0 && can.Memory.Gap != nil:
		return can.Memory.Gap
	case asked.CPUs != 0 && can.CPUs.Gap != nil:
		return can.CPUs.Gap
	case asked.Pids != 0 && can.Pids.Gap != nil:
		return can.Pids.Gap
	case asked.Disk != 0 && can.Disk.Gap != nil:
		return can.Disk.Gap
	default:
		return nil
	}
}

// Networked reports whether a box has a way out.
func Networked(spec box.Spec) bool { return spec.Grant.Network > grant.NetworkLoopback }

// GrantedPorts returns ports with a Network if spec grants one, and only then.
func GrantedPorts(spec box.Spec, ports box.Ports) (box.Ports, error) {
	if !Networked(spec) {
		ports.Network = nil
	} else if ports.Network == nil {
		return ports, problem.Refused(box.ReasonNetworkUnavailable, "the grant has a network, but the box has no gateway").
			Fix("Set the grant's network to None or Loopback.")
	}
	return ports, nil
}

// FindMount returns the path, with no links in it, of what a mount names.
func FindMount(mount manifest.Mount) (string, error) {
	name := printable.Line(string(mount))
	path, err := RealPath(string(mount))
	switch {
	case err == nil:
		return path, nil
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, unix.ENOTDIR):
		return "", problem.Refused(box.ReasonMountMissing, "the mount %s does not exist on this host", name).
			Fix("Correct the path, or remove the mount.")
	default:
		return "", problem.Refused(box.ReasonMountMissing, "the mount %s cannot be reached: %s", name, printable.Line(err.Error())).
			Fix("Give Bailey's user access to it, or remove the mount.")
	}
}

// CheckCommand refuses a command line or an environment that no program could be given.
func CheckCommand(spec box.Spec) error {
	switch {
	case spec.Idle && (len(spec.Argv) > 0 || spec.Terminal != nil):
		return problem.Invalid(box.ReasonBadCommand, "an idle box has no program, and so no terminal").Fix("Give a command, or ask for a terminal with each later one.")
	case spec.Idle:
	case len(spec.Argv) == 0 || spec.Argv[0] == "":
		return problem.Invalid(box.ReasonBadCommand, "there is no program to run").Fix("Put a command after `--`.")
	case !spec.Capsule.IsZero() && !filepath.IsAbs(spec.Argv[0]) && !filepath.IsLocal(spec.Argv[0]):
		return problem.Invalid(box.ReasonBadCommand, "the entry point %.80q is outside the capsule", spec.Argv[0]).Fix("Name a file of its archive.")
	}
	for _, word := range slices.Concat(spec.Argv, spec.Env) {
		if strings.ContainsRune(word, 0) {
			return problem.Invalid(box.ReasonBadCommand, "%.40q holds a NUL byte, which no argument or variable can", word).
				Fix("Pass binary data on stdin or in a file.")
		}
	}
	for _, setting := range spec.Env {
		if strings.IndexByte(setting, '=') < 1 {
			return problem.Invalid(box.ReasonBadCommand, "%.40q is not a variable", setting).Fix("Write it as NAME=VALUE.")
		}
	}
	return nil
}
