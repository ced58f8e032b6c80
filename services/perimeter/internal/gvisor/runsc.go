package gvisor

import (
	"context"
	"debug/elf"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/hostbox"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/link"
)

const installFix = "Install runsc on PATH: `sudo apt install runsc`, or a release from https://gvisor.dev/docs/user_guide/install/. Then run `bailey down`."

// findRunsc returns the path, with no links in it, of a runsc that can run in an empty root.
func findRunsc() (string, *problem.Problem) {
	path, err := exec.LookPath("runsc")
	if err == nil {
		path, err = hostbox.RealPath(path)
	}
	if err != nil {
		return "", problem.Refused(box.ReasonToolMissing, "the gvisor rung needs runsc, which is not on PATH").Fix(installFix)
	}
	if !isStatic(path) {
		return "", problem.Refused(box.ReasonToolMissing, "%s is not a readable, statically linked program, as runsc is", printable.Line(path)).
			Fix("A script that wraps runsc cannot be used. " + installFix)
	}
	return path, nil
}

func isStatic(path string) bool {
	file, err := elf.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	return !slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
}

// describe returns the version that runsc gives for itself, and its path.
func describe(ctx context.Context, runsc string, patience time.Duration) string {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, runsc, "--version")
	cmd.Env, cmd.WaitDelay, cmd.SysProcAttr = []string{}, time.Second, &syscall.SysProcAttr{Setsid: true}
	output, err := cmd.Output()
	version, _, _ := strings.Cut(string(output), "\n")
	if err != nil || version == "" {
		version = "runsc of an unknown version"
	}
	return link.Quote(version + " at " + runsc)
}
