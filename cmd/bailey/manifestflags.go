package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bailey-runtime/bailey/cmd/bailey/internal/compose"
	"github.com/bailey-runtime/bailey/internal/ceiling"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// manifestFlags are the flags that make a manifest, or narrow one.
type manifestFlags struct {
	app   *app
	path  string
	edits []func(*draft) error
}

// draft is a manifest, and the flags that are applied together once all are known.
type draft struct {
	manifest.Manifest
	flags compose.Flags
	// flagged are the labels that came from flags.
	flagged manifest.Labels
}

// edit is a flag that changes one field. It is parsed once there is a manifest to change.
type edit struct {
	flags *manifestFlags
	name  string
	kind  string
	apply func(m *draft, text string) error
}

func (e edit) String() string { return "" }
func (e edit) Type() string   { return e.kind }

func (e edit) Set(text string) error {
	e.flags.edits = append(e.flags.edits, func(m *draft) error {
		if err := e.apply(m, text); err != nil {
			return problem.Invalid("bad_usage", "--%s: %v", e.name, err).Fix("%s", problem.From(err).Hint)
		}
		return nil
	})
	return nil
}

func (f *manifestFlags) adder(cmd *cobra.Command) func(name, kind, usage string, apply func(m *draft, text string) error) {
	return func(name, kind, usage string, apply func(m *draft, text string) error) {
		cmd.Flags().Var(edit{flags: f, name: name, kind: kind, apply: apply}, name, usage)
	}
}

func (f *manifestFlags) register(a *app, cmd *cobra.Command) {
	f.app = a
	f.registerEdge(cmd)
	cmd.Flags().StringVar(&f.path, "manifest", "", "manifest `file`, JSON or YAML; other flags may only narrow it or name the rung")
	add := f.adder(cmd)
	type M = draft
	add("fs", "level", "filesystem level: none, read-only, read-write (default) or full",
		func(m *M, s string) (err error) { m.Grant.Filesystem, err = grant.ParseFilesystem(s); return })
	add("exec", "level", "exec level: none, sandboxed (default) or full",
		func(m *M, s string) (err error) { m.Grant.Exec, err = grant.ParseExec(s); return })
	f.registerLadder(cmd)
	add("image", "reference", "the box's root: a registry reference, oci:DIR, docker-archive:FILE or ./DIR", setImage)
	add("mount-ro", "path", "show a host path in the box, read-only, at the same path (repeatable)", mount)
	add("timeout", "duration", "wall clock, such as 90s or 8h (default 1h)",
		func(m *M, s string) (err error) { m.Budget.WallClockSecs, err = seconds(s); return })
	add("memory", "size", "memory limit, such as 512M",
		func(m *M, s string) (err error) { m.Resources.Memory, err = limit(s); return })
	add("cpus", "number", "CPU limit, in cores",
		func(m *M, s string) (err error) { m.Resources.CPUs, err = manifest.ParseCPUs(s); return })
	add("pids", "number", "limit on processes and threads",
		func(m *M, s string) (err error) { m.Resources.Pids, err = manifest.ParsePids(s); return })
	add("disk", "size", "limit on all that the box writes, such as 2G",
		func(m *M, s string) (err error) { m.Resources.Disk, err = limit(s); return })
	add("checkpoint-every", "duration", "time between checkpoints, or 0 for none (default 5m)",
		func(m *M, s string) (err error) { m.Recovery.CheckpointEverySecs, err = seconds(s); return })
	add("max-reprovisions", "number", "how often a dead box is rebuilt (default 3)",
		func(m *M, s string) (err error) { m.Recovery.MaxReprovisions, err = count(s); return })
	offer(cmd, "fs", "none", "read-only", "read-write", "full")
	offer(cmd, "exec", "none", "sandboxed", "full")
}

// registerLadder adds the flags that choose a rung and a host.
func (f *manifestFlags) registerLadder(cmd *cobra.Command) {
	add := f.adder(cmd)
	add("floor", "floor", "weakest isolation to accept: namespace, gvisor or microvm",
		func(m *draft, s string) (err error) { m.Floor, err = manifest.ParseFloor(s); return })
	add("rung", "name", "run on exactly this rung",
		func(m *draft, s string) (err error) { m.Rung, err = manifest.ParseRung(s); return })
	add("simulated", "bool", "run as a plain process, with NO isolation (the same as --rung process)", simulate)
	add("label", "name=value", "run only on a host with this label (repeatable)", label)
	cmd.Flags().Lookup("simulated").NoOptDefVal = "true"
	cmd.MarkFlagsMutuallyExclusive("simulated", "rung")
	offer(cmd, "floor", "namespace", "gvisor", "microvm")
	offer(cmd, "rung", "namespace", "gvisor", "firecracker", "qemu", "qemu-emulated", "sel4", "process")
}

// parse reads each flag by itself, and changes the fields that need no more than that.
func (f *manifestFlags) parse(base manifest.Manifest) (draft, error) {
	d := draft{Manifest: base, flags: compose.Flags{BesideFile: f.path != ""}}
	d.Mounts = slices.Clone(d.Mounts)
	for _, edit := range f.edits {
		if err := edit(&d); err != nil {
			return d, err
		}
	}
	return d, nil
}

// purpose says whether a manifest is about to run, and so must have its secrets.
type purpose bool

const toRun, toLookAt purpose = true, false

// build applies the flags to the manifest file, or to base if there is none.
func (f *manifestFlags) build(base manifest.Manifest, why purpose) (plan compose.Plan, err error) {
	if f.path != "" {
		if base, err = readManifest(f.path); err != nil {
			return plan, err
		}
	}
	d, err := f.parse(base)
	if err != nil {
		return plan, err
	}
	keys, err := f.app.keys(why == toLookAt)
	if err != nil {
		return plan, err
	}
	if plan, err = d.flags.Apply(d.Manifest, keys); err != nil {
		return plan, err
	}
	if err = plan.Manifest.Validate(); err == nil && f.path != "" {
		err = f.holdTo(base, &plan.Manifest)
	}
	if err == nil && why == toRun {
		err = plan.Manifest.CheckRunnable()
	}
	return plan, err
}

// holdTo binds m by what the file implies as well as what it states. Any rung may be named.
func (f *manifestFlags) holdTo(file manifest.Manifest, m *manifest.Manifest) error {
	file = manifest.Inherit(file, manifest.Unrestricted())
	file.Rung = m.Rung
	if m.Floor == 0 && m.EffectiveFloor() < file.Floor {
		m.Floor = file.Floor
	}
	// Narrow judges m with the file's rules and prices filled in, so m must run with them.
	m.Edge = manifest.Inherit(*m, file).Edge
	if err := manifest.Narrow(file, *m); err != nil {
		return problem.Refused(problem.From(err).Reason, "flags may only narrow %s: %v", f.path, err).Fix("change the manifest, or leave out the flag")
	}
	return nil
}

func readManifest(path string) (manifest.Manifest, error) {
	m, err := ceiling.Read(path)
	if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
		return m, problem.Invalid("manifest_unreadable", "cannot read the manifest: %v", err).Fix("check the path; `bailey manifest sample` prints one to start from")
	}
	if err != nil {
		return m, fmt.Errorf("%s: %w", path, err)
	}
	return m, nil
}

func simulate(m *draft, text string) error {
	on, err := strconv.ParseBool(text)
	if err != nil {
		return problem.Invalid("bad_usage", "%q is neither true nor false", text).Fix("give the flag no value")
	}
	if on {
		m.Rung = manifest.RungProcess
	}
	return nil
}

func label(m *draft, text string) error {
	labels, err := manifest.ParseLabels(text)
	for name, value := range labels {
		if other := m.flagged[name]; other != "" && other != value {
			return problem.Invalid("bad_usage", "%s is both %s and %s, and no host can be", name, other, value).Fix("keep one of the two")
		}
	}
	m.Labels, m.flagged = labels.Over(m.Labels), labels.Over(m.flagged)
	return err
}

func setImage(m *draft, text string) error {
	if text == "" {
		return problem.Invalid("bad_usage", "the reference is empty").Fix("name an image, or leave out the flag")
	}
	m.Image = manifest.Image(text)
	return nil
}

func mount(m *draft, path string) error {
	if path == "" {
		return problem.Invalid("bad_usage", "the path is empty").Fix("name a file or directory")
	}
	// A shell does not expand the ~ of --mount-ro=~/x.
	if user, err := os.UserHomeDir(); err == nil && strings.HasPrefix(path, "~/") {
		path = user + path[1:]
	}
	path, err := filepath.Abs(path)
	if err == nil && !slices.Contains(m.Mounts, manifest.Mount(path)) {
		m.Mounts = append(m.Mounts, manifest.Mount(path))
	}
	return err
}

// limit refuses zero, which a manifest's field would take for "not stated".
func limit(text string) (manifest.Bytes, error) {
	bytes, err := manifest.ParseBytes(text)
	if err == nil && bytes == 0 {
		err = problem.Invalid("bad_usage", "no box can start with none").Fix("give a size such as 512M, or leave out the flag")
	}
	return bytes, err
}

func count(text string) (*uint64, error) {
	n, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		return nil, problem.Invalid("bad_usage", "%q is not a whole number", text).Fix("give one from 0 up")
	}
	return &n, nil
}

func seconds(text string) (*uint64, error) {
	d, err := duration(text)
	if err == nil && d%time.Second != 0 {
		err = problem.Invalid("bad_usage", "%q is not a whole number of seconds", text).Fix("round it, as in %s", d.Truncate(time.Second)+time.Second)
	}
	return new(uint64(d / time.Second)), err
}

// duration is time.ParseDuration with days, and no way back in time.
func duration(text string) (time.Duration, error) {
	const day, maxDays = 24 * time.Hour, 36500
	if days, ok := strings.CutSuffix(text, "d"); ok {
		if n, err := strconv.ParseUint(days, 10, 32); err == nil && n <= maxDays {
			return time.Duration(n) * day, nil
		}
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 {
		return 0, problem.Invalid("bad_usage", "%q is not a duration", text).Fix("give a number and a unit, such as 90s, 15m, 8h or 7d")
	}
	return d, nil
}
