package main

import (
	"context"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/client"
	"github.com/bailey-runtime/bailey/internal/preset"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// job checks all that can be checked before a daemon is started.
func (f runFlags) job(argv []string) (job client.Job, err error) {
	job = client.Job{Argv: argv, Env: f.env, Dir: f.workspace, Include: f.include, Attach: !f.detach}
	job.Trace = event.ParseTrace(os.Getenv("TRACEPARENT"))
	if len(f.include) > 0 && f.workspace == "" {
		return job, problem.Invalid("bad_usage", "--include picks files of a workspace, and there is none").Fix("add --workspace DIR")
	}
	if job.Idle, err = f.idles(argv); err != nil {
		return job, err
	}
	if f.tty && f.detach {
		return job, problem.Invalid("bad_usage", "--tty needs this terminal, and --detach leaves it").
			Fix("leave out one of them, or open a box with --detach alone and enter it with `bailey exec RUN --tty -- sh`")
	}
	if !f.detach {
		job.Stdin = stdin()
	}
	if err := writable("audit-out", f.auditOut); err != nil {
		return job, err
	}
	if f.lexFile != "" {
		job.Argv = nil
		if job.Lex, err = loadLex(argv); err != nil {
			return job, err
		}
	}
	if f.repeats(argv) {
		_, err = f.manifest.parse(manifest.Default())
		return job, err
	}
	err = f.plan(&job, manifest.Default())
	if err == nil && f.install != nil {
		err = f.install.complete(&job)
		return job, err
	}
	if err == nil && len(argv) == 0 && f.from == "" && job.Manifest.Image == "" && !job.Idle {
		err = errNoCommand
	}
	return job, err
}

var errNoCommand = problem.Invalid("bad_usage", "there is no command to run").
	Fix("name one, as in `bailey run --workspace . -- make test`, or add --detach to open a box for `bailey exec`")

// idles reports whether the command line asks for a box with no program.
func (f runFlags) idles(argv []string) (bool, error) {
	switch {
	case f.idle && len(argv) > 0:
		return false, problem.Invalid("bad_usage", "--idle runs nothing, and there is a command").Fix("leave out one of them")
	case f.idle && !f.detach:
		return false, problem.Invalid("bad_usage", "an idle box prints nothing to wait for").Fix("add --detach")
	}
	return f.idle || f.detach && len(argv) == 0 && f.from == "" && f.install == nil, nil
}

// repeats reports whether the flags change an earlier run's manifest.
func (f runFlags) repeats(argv []string) bool {
	return f.from != "" && len(argv) == 0 && f.lexFile == ""
}

func (f runFlags) plan(job *client.Job, base manifest.Manifest) error {
	plan, err := f.manifest.build(base, toRun)
	if err != nil {
		return err
	}
	f.manifest.app.tell(plan.Notices)
	job.Manifest = plan.Manifest
	// A variable that an earlier run set gives way to a secret of that name.
	job.Env = slices.DeleteFunc(job.Env, func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return slices.Contains(plan.Manifest.Secrets, manifest.SecretName(name)) && !slices.Contains(f.env, pair)
	})
	job.Env = preset.WithDefaults(job.Env, plan.Env)
	return nil
}

func (f runFlags) resume(ctx context.Context, c *client.Client, job *client.Job) error {
	run, err := c.Find(ctx, f.from)
	if err != nil {
		return err
	}
	from, err := run.Status(ctx)
	if job.From = &from; err != nil {
		return err
	}
	before := from.Run.Request
	if !f.repeats(job.Argv) {
		// Only a manifest file can say that the next run has no image.
		if job.Manifest.Image == "" && f.manifest.path == "" {
			job.Manifest.Image = before.Manifest.Image
		}
		if before.Manifest.Grant.Network >= grant.NetworkAllowlist && job.Manifest.Grant.Network == grant.NetworkNone {
			f.manifest.app.note("this run has no network: with a command of its own, --from repeats no --allow, --preset or --secret")
		}
		if len(before.Manifest.Tools) > 0 && f.manifest.path == "" {
			f.manifest.app.note("this run has no tools: with a command of its own, --from repeats none; add --manifest")
		}
		return nil
	}
	job.Verbatim = true
	job.Env = slices.Concat(before.Program.Env, job.Env)
	switch job.Idle = job.Idle || before.Program.Idle; {
	case job.Idle && !f.detach:
		return errNoCommand
	case !job.Idle:
		job.Argv, job.Lex = before.Program.Argv, before.Program.Lex
		if before.Program.Terminal != nil && !f.tty {
			f.manifest.app.note("this run has no terminal: --from repeats no --tty")
		}
	}
	// To run with no boundary must be asked for by name each time.
	if !before.Manifest.Rung.SecurityBoundary() {
		before.Manifest.Rung = ""
	}
	if job.SameCapsules = f.manifest.path == ""; job.SameCapsules {
		before.Manifest.Tools = maps.Clone(before.Manifest.Tools)
		for _, name := range unwalledTools(before.Manifest) {
			tool := before.Manifest.Tools[name]
			f.manifest.app.note("the tool %s is no longer on %s: --from repeats no rung that is no boundary; add --manifest for that", name, tool.Rung)
			tool.Rung = ""
			before.Manifest.Tools[name] = tool
		}
	}
	return f.plan(job, before.Manifest)
}
