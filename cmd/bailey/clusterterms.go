package main

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/bailey-runtime/bailey/internal/ceiling"
	"github.com/bailey-runtime/bailey/internal/cluster"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

const privilegesHelp = `A tenant may run any image, and reach any public address. --grant adds:
  host-root        the worker's own system directories as a box's root
  secrets          secrets that the tenant has stored
  mount=PATH       a path on the worker, read-only
  host-mappings    --add-host, to any address
  private-network  any address, the worker's own and its cloud's metadata service included
  commands         the commands that the worker's operator has registered
  no-boundary      rungs that are no security boundary; "process" gives away the worker`

// termFlags are a tenant's terms on the command line.
type termFlags struct {
	cmd              *cobra.Command
	names            []string
	ceiling, storage string
	grant, withhold  []string
	maxRuns          uint32
	queue, retain    time.Duration
}

func newTermFlags(cmd *cobra.Command) *termFlags {
	f := &termFlags{cmd: cmd, names: []string{"ceiling", "grant", "withhold", "max-runs", "queue-deadline", "retain", "storage"}}
	flags := cmd.Flags()
	flags.StringVar(&f.ceiling, "ceiling", "", "manifest `file` that replaces the tenant's whole ceiling; only --grant gives the host's root")
	flags.StringArrayVar(&f.grant, "grant", nil, "add a `privilege` to the ceiling")
	flags.StringArrayVar(&f.withhold, "withhold", nil, "take a `privilege` out of the ceiling")
	flags.Uint32Var(&f.maxRuns, "max-runs", 0, "how many of its runs may hold a box at once, with up to 4 times as many children; 0 for no quota")
	flags.Var((*days)(&f.queue), "queue-deadline", "how long a run may wait for its first box; 0 for 1h")
	flags.Var((*days)(&f.retain), "retain", "how long output and files outlast their run; 0 for until gc")
	flags.StringVar(&f.storage, "storage", "", "`size` that its files, output and input may take on each node (10G for a new tenant)")
	return f
}

func (f *termFlags) given() bool { return slices.ContainsFunc(f.names, f.cmd.Flags().Changed) }

// over returns the terms with what the flags say.
func (f *termFlags) over(terms cluster.Terms) (_ cluster.Terms, err error) {
	given := f.cmd.Flags().Changed
	if given("max-runs") {
		terms.MaxRuns = f.maxRuns
	}
	if given("queue-deadline") {
		if terms.QueueSecs, err = termSeconds("--queue-deadline", f.queue); err != nil {
			return terms, err
		}
	}
	if given("retain") {
		if terms.RetainSecs, err = termSeconds("--retain", f.retain); err != nil {
			return terms, err
		}
	}
	if given("storage") {
		if terms.Storage, err = manifest.ParseBytes(f.storage); err != nil {
			return terms, fmt.Errorf("--storage: %w", err)
		}
	}
	terms.Ceiling, err = f.ceilingOver(terms.Ceiling)
	return terms, err
}

func (f *termFlags) ceilingOver(limit manifest.Manifest) (_ manifest.Manifest, err error) {
	if f.cmd.Flags().Changed("ceiling") {
		if limit, err = ceiling.Read(f.ceiling); err != nil {
			return limit, problem.Invalid("bad_ceiling", "the ceiling in %q cannot be read: %v", f.ceiling, err).Fix("write it as a manifest; `bailey manifest sample` prints one")
		}
		// A manifest that names no image allows the host's root, which nobody should grant by omission.
		limit.Image = cmp.Or(limit.Image, manifest.AnyImage)
	}
	for _, p := range f.grant {
		if slices.Contains(f.withhold, p) {
			return limit, problem.Invalid("bad_usage", "%.80q is both granted and withheld", p).Fix("leave out one of them")
		}
		if limit, err = ceiling.Privilege(p).Grant(limit); err != nil {
			return limit, err
		}
	}
	for _, p := range f.withhold {
		if limit, err = ceiling.Privilege(p).Withhold(limit); err != nil {
			return limit, err
		}
	}
	return limit, nil
}

func termSeconds(flag string, d time.Duration) (uint32, error) {
	const longest = 10 * 365 * 24 * time.Hour
	if d < 0 || d > longest || d%time.Second != 0 {
		return 0, problem.Invalid("bad_usage", "%s cannot be %s", flag, d).Fix("give whole seconds, up to ten years, such as 90s or 720h")
	}
	return uint32(d / time.Second), nil
}

// days is a flag's duration that may be written in days.
type days time.Duration

func (d *days) String() string { return time.Duration(*d).String() }
func (*days) Type() string     { return "duration" }

func (d *days) Set(text string) error {
	parsed, err := duration(text)
	*d = days(parsed)
	return err
}
