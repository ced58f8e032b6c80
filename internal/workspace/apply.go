package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// ApplyOptions says what to apply, and where.
type ApplyOptions struct {
	// Bases[0] is the tree that was uploaded. The others are the starting trees
	// of continued runs, which the user may or may not have applied: a file
	// that equals any base counts as unedited. None means the empty tree.
	Bases  []digest.Digest
	Result digest.Digest
	Dir    string
	// Private holds directories that are never written to.
	Private []string
	// DryRun makes every check and the report, and changes nothing.
	DryRun bool
}

// RefChange is a branch, tag or HEAD that an apply moves. An empty side means
// that the ref does not exist.
type RefChange struct {
	Repo string `json:"repo"`
	Name string `json:"name"`
	Old  string `json:"old"`
	New  string `json:"new"`
}

// ApplyReport says what an apply did, or would do.
type ApplyReport struct {
	Files []Change    `json:"files"`
	Refs  []RefChange `json:"refs"`
	// Skipped lists the run's changes that are not applied, and why.
	Skipped []Note `json:"skipped"`
	// Conflicts is all that is set when the apply is refused with [ReasonConflict].
	Conflicts []Note `json:"conflicts,omitempty"`
}

// Apply brings a run's changes into the user's directory, keeping the edits
// made there since. It plans everything first, and changes nothing if there is
// a conflict. Each file is replaced atomically; after an interruption, the
// same call finishes the work, and after that it does nothing.
func Apply(ctx context.Context, src tree.Source, opts ApplyOptions) (ApplyReport, error) {
	d, err := openDisk(opts.Dir)
	if err != nil {
		return ApplyReport{}, err
	}
	defer d.root.Close()
	// Some network file systems have no locks; each step checks its file anyway.
	if err := unix.Flock(int(d.root.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return ApplyReport{}, problem.Refused(ReasonBusy, "another apply is writing to %s", show(opts.Dir)).Fix("Let it finish, then try again.")
	}
	p, err := makePlan(ctx, src, d, opts)
	if err != nil {
		return ApplyReport{}, err
	}
	byPath := func(a, b Note) int { return strings.Compare(a.Path, b.Path) }
	if conflicts := p.report.Conflicts; len(conflicts) > 0 {
		slices.SortStableFunc(conflicts, byPath)
		conflicts = slices.Compact(conflicts)
		return ApplyReport{Conflicts: conflicts}, refusal(conflicts)
	}
	slices.SortStableFunc(p.report.Skipped, byPath)
	p.report.Skipped = slices.Compact(p.report.Skipped)
	slices.SortFunc(p.report.Files, func(a, b Change) int { return strings.Compare(a.Path, b.Path) })
	if err := preflight(ctx, src, d, p.steps); err != nil {
		return ApplyReport{}, err
	}
	if !opts.DryRun {
		if err := execute(ctx, src, d, p.steps); err != nil {
			return ApplyReport{}, err
		}
	}
	return p.report, nil
}

func refusal(conflicts []Note) error {
	const shown = 20
	var list []string
	for _, c := range conflicts[:min(len(conflicts), shown)] {
		list = append(list, fmt.Sprintf("%s (%s)", show(cmp.Or(c.Path, ".")), c.Why))
	}
	if len(conflicts) > shown {
		list = append(list, fmt.Sprintf("and %d more", len(conflicts)-shown))
	}
	return problem.Refused(ReasonConflict, "nothing was applied, because the run's changes conflict with yours: %s", strings.Join(list, "; ")).
		Fix("Set your own changes aside and apply again, or merge by hand from `bailey diff`.")
}

// outcome is the result of comparing one value three ways.
type outcome int

const (
	keep  outcome = iota // the run did not change it, or the user has it already
	take                 // only the run changed it
	clash                // both changed it
)

func threeWay[T comparable](bases []T, ours, theirs T) outcome {
	switch {
	case ours == theirs || !slices.ContainsFunc(bases, func(base T) bool { return base != theirs }):
		return keep
	case slices.Contains(bases, ours):
		return take
	}
	return clash
}

// each maps a slice.
func each[From, To any](from []From, get func(From) To) []To {
	to := make([]To, len(from))
	for i, v := range from {
		to[i] = get(v)
	}
	return to
}
