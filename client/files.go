package client

import (
	"context"
	"io"
	"path/filepath"
	"slices"

	"github.com/bailey-runtime/bailey/internal/blob"
	"github.com/bailey-runtime/bailey/internal/home"
	"github.com/bailey-runtime/bailey/internal/retain"
	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/internal/uploadcache"
	"github.com/bailey-runtime/bailey/internal/witness"
	"github.com/bailey-runtime/bailey/internal/workspace"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/visit"
)

// Paths in these types come from a box or a user's directory, and are raw:
// escape them before they reach a terminal.
type (
	// Note says, in a phrase, what happened to a path.
	Note = workspace.Note
	// Change is one file that was added, modified, deleted or merged.
	Change = workspace.Change
	// Changes is what a run did to its workspace.
	Changes = workspace.ChangeSet
	// RefChange is a Git branch, tag or HEAD that Apply moves.
	RefChange = workspace.RefChange
	// Applied is what Apply did, or would do.
	Applied = workspace.ApplyReport
)

// Upload says what of a directory went into a run.
type Upload struct {
	Files int64 `json:"files"`
	Bytes int64 `json:"bytes"`
	// LeftOut lists the files that look like credentials.
	LeftOut []Note   `json:"left_out,omitempty"`
	Notices []string `json:"notices,omitempty"`
}

// private lists what is never uploaded and never applied to. A run that could
// write to the cache would choose what later boxes boot.
func (c *Client) private() (dirs []string) {
	if c.home != "" {
		dirs = append(dirs, string(c.home))
	}
	if cache, err := home.Cache(); err == nil {
		dirs = append(dirs, cache)
	}
	if heads := witness.KeptDir(); heads != "" {
		dirs = append(dirs, heads)
	}
	return dirs
}

// uploadsDir is empty if this user has no cache.
func uploadsDir() string {
	cache, err := home.Cache()
	if err != nil {
		return ""
	}
	return filepath.Join(cache, "uploads")
}

func (c *Client) upload(ctx context.Context, job Job, writer *blob.Writer) (digest.Digest, Upload, error) {
	known := uploadcache.Load(uploadsDir(), job.Dir)
	writer.Trust(known.Seals)
	report, err := workspace.Upload(ctx, job.Dir, writer, workspace.UploadOptions{
		Include: job.Include, Private: c.private(), Progress: job.Progress, Stamps: &known.Stamps,
		MaxBytes: int64(min(job.Manifest.Resources.Disk, 1<<62)),
	})
	if err == nil {
		err = writer.Flush(ctx)
	}
	if err == nil {
		_ = known.Save(writer.Seals()) // Without it the next upload is only slower.
	}
	return report.ID, Upload{Files: report.Files, Bytes: report.Bytes, LeftOut: report.LeftOut, Notices: report.Notices}, err
}

// holdEarlier keeps gc from the files that a request takes over from an earlier run, until the request does.
func (c *Client) holdEarlier(ctx context.Context, from Status, request event.RunRequested, writer *blob.Writer) error {
	files := request.Workspace.Files
	whole, err := writer.Hold(ctx, func(live *blob.Marker) error { return live.Trees(ctx, files.Workspace, files.Home) })
	if err == nil && !whole {
		return filesGone(from)
	}
	if err == nil {
		// What needs one of the rest says so if it is gone.
		_, err = writer.Hold(ctx, func(live *blob.Marker) error { return retain.Given(ctx, live, request) })
	}
	if err == nil {
		err = writer.Flush(ctx)
	}
	return c.explain(err)
}

// bases are the workspaces with which the run, and those that it continues, started.
func (s Status) bases() []digest.Digest {
	given := s.Run.Request.Workspace
	return append(slices.Clone(given.Bases), given.Files.Workspace)
}

// Current is s with the files as they are now, if it is the status of an idle box that is open.
// Any other box is not disturbed: its files are those of its last checkpoint.
func (r *Run) Current(ctx context.Context, s Status) (Status, error) {
	if !s.Idle || s.Phase != fold.Running {
		return s, nil
	}
	if err := r.Checkpoint(ctx); err != nil && !problem.Is(err, visit.NotRunning) {
		return s, err
	}
	return r.Status(ctx)
}

// Changes lists what differs between the directory that was uploaded and the
// run's last checkpoint. For a continued run that includes the earlier runs' work.
func (c *Client) Changes(ctx context.Context, s Status) (Changes, error) {
	if err := c.notForReaders("read files"); err != nil {
		return Changes{}, err
	}
	changes, err := workspace.Changes(ctx, c.blobs, s.bases()[0], s.Run.Files.Workspace)
	if changes.Files == nil {
		changes.Files = []Change{}
	}
	return changes, c.explainFiles(s, err)
}

// Diff writes the run's Changes as a unified diff.
func (c *Client) Diff(ctx context.Context, s Status, w io.Writer) error {
	if err := c.notForReaders("read files"); err != nil {
		return err
	}
	return c.explainFiles(s, workspace.Diff(ctx, w, c.blobs, s.bases()[0], s.Run.Files.Workspace, workspace.DiffOptions{}))
}

// ApplyOptions say where a run's changes go.
type ApplyOptions struct {
	Dir    string
	DryRun bool
}

// Apply brings the run's Changes into a directory, three-way. If they conflict
// with edits made there since, it changes nothing, and lists the conflicts.
// The run must have ended, or be idle; see Current.
func (c *Client) Apply(ctx context.Context, s Status, options ApplyOptions) (Applied, error) {
	if !s.Ended() && !s.Idle {
		return Applied{}, stillOpen(s)
	}
	if err := c.notForReaders("read files"); err != nil {
		return Applied{}, err
	}
	report, err := workspace.Apply(ctx, c.blobs, workspace.ApplyOptions{
		Bases: s.bases(), Result: s.Run.Files.Workspace, Dir: options.Dir, Private: c.private(), DryRun: options.DryRun,
	})
	return report, c.explainFiles(s, err)
}

// explainFiles says that the files of a run which has ended are gone, and not only which piece was missed first.
func (c *Client) explainFiles(s Status, err error) error {
	if !s.Ended() || !problem.Is(err, tree.ReasonMissing) {
		return c.explain(err)
	}
	return filesGone(s)
}

func filesGone(s Status) error {
	return problem.Missing(tree.ReasonMissing, "the files of run %s are no longer stored, or not whole", s.RunID).
		Fix("`bailey gc` and a tenant's retention remove the files of runs that have ended; the record stays. Start a new run with --workspace")
}

func stillOpen(s Status) error {
	return problem.Refused("run_open", "the run %s has not ended", s.RunID).
		Fix("wait for it with `bailey wait %s`, or end it with `bailey stop %[1]s`", s.RunID)
}
