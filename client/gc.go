package client

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/bailey-runtime/bailey/internal/blob"
	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
)

// GCOptions say what GC removes.
type GCOptions struct {
	// OlderThan is how long ago a run must have ended to lose its output and files.
	OlderThan time.Duration
	DryRun    bool
}

// GCReport says what GC removed, or would remove.
type GCReport struct {
	// OutputRuns counts the runs that lost their output.
	OutputRuns int   `json:"output_runs"`
	BlobBytes  int64 `json:"blob_bytes"`
	// Images and ImageBytes count what left this user's cache of images.
	Images     int   `json:"images"`
	ImageBytes int64 `json:"image_bytes"`
	DryRun     bool  `json:"dry_run"`
	// BrokenTrees are trees that a kept run names and that were already incomplete.
	BrokenTrees []digest.Digest `json:"broken_trees,omitempty"`
}

// GC removes the output and files of runs that ended long enough ago, and the
// checkpoints that later ones replaced, and cached images that were unused for
// as long. It never touches a request, an event
// or a chain, nor anything that an open run needs.
func (c *Client) GC(ctx context.Context, options GCOptions) (GCReport, error) {
	report := GCReport{DryRun: options.DryRun}
	cutoff := time.Now().Add(-options.OlderThan)
	// Output first: removing it takes no space, and rewriting packs does.
	output, input, err := c.staleSubjects(ctx, cutoff)
	report.OutputRuns = len(output)
	for stream, subjects := range map[string][]string{event.OutputStream: output, event.InputStream: input} {
		for _, subject := range subjects {
			if err == nil && !options.DryRun {
				err = c.bus.Purge(ctx, stream, subject, 0)
			}
		}
	}
	if err != nil {
		return report, c.explain(err)
	}
	freed, err := c.blobs.Collect(ctx, blob.CollectOptions{DryRun: options.DryRun, Mark: func(ctx context.Context, live *blob.Marker) error {
		kept, err := c.keptRuns(ctx, cutoff)
		for _, run := range kept {
			if err == nil {
				err = keep(ctx, live, run)
			}
		}
		return err
	}})
	report.BlobBytes, report.BrokenTrees = freed.BytesFreed, freed.BrokenTrees
	if err != nil {
		return report, c.explain(err)
	}
	images, err := c.collectImages(ctx, cutoff, options.DryRun)
	report.Images, report.ImageBytes = images.Images, images.Bytes
	return report, err
}

// staleSubjects returns the output subjects of old runs, and the input subjects of all that are not open.
func (c *Client) staleSubjects(ctx context.Context, cutoff time.Time) (output, input []string, err error) {
	// Listed before the runs are read, so that a run which starts meanwhile is in neither.
	every := c.tenant.Every()
	outputs, outputErr := c.bus.State(ctx, event.OutputStream, every.OutputSubject())
	inputs, inputErr := c.bus.State(ctx, event.InputStream, every.InputSubject())
	kept, err := c.keptRuns(ctx, cutoff)
	stale := func(subjects map[string]uint64, needed func(fold.Run) bool) (found []string) {
		for subject := range subjects {
			// A name that is no run's could be a wildcard to Purge.
			if key, _, err := event.ParseSubject(subject); err == nil && !needed(kept[key]) {
				found = append(found, subject)
			}
		}
		return found
	}
	known := func(run fold.Run) bool { return run.Phase != fold.Unknown }
	return stale(outputs.Subjects, known), stale(inputs.Subjects, fold.Run.Open), cmp.Or(outputErr, inputErr, err)
}

// keep marks all that a run needs, and what its children do that may not have been submitted yet.
func keep(ctx context.Context, live *blob.Marker, run fold.Run) error {
	trees := []digest.Digest{run.Files.Workspace, run.Files.Home}
	if run.Admission != nil {
		for _, installed := range run.Admission.Capsules {
			trees = append(trees, installed.Files)
		}
	}
	err := cmp.Or(live.Trees(ctx, trees...), keepGiven(ctx, live, run.Request))
	for _, child := range run.Children {
		err = cmp.Or(err, keepGiven(ctx, live, child.Request))
	}
	return err
}

func keepGiven(ctx context.Context, live *blob.Marker, request event.RunRequested) error {
	streams := []tree.Content{tree.Content(request.Input)}
	for _, pin := range append(slices.Clip(request.Tools), event.ToolPin{Capsule: request.Program.Capsule}) {
		if pin.Capsule != nil {
			streams = append(streams, tree.Content(pin.Capsule.Archive))
		}
	}
	given := request.Workspace
	return cmp.Or(live.Streams(ctx, streams...), live.Trees(ctx, given.Bases...), live.Trees(ctx, given.Files.Workspace, given.Files.Home))
}

// keptRuns folds the stream of runs itself, because the chains may lag behind
// it, and returns the runs that are open or ended after the cutoff.
func (c *Client) keptRuns(ctx context.Context, cutoff time.Time) (map[event.Key]fold.Run, error) {
	kept, old := map[event.Key]fold.Run{}, map[event.Key]bool{}
	every := c.tenant.Every()
	query := bus.Query{Stream: event.RunsStream, Subjects: []string{every.RequestSubject(), every.EventSubject("*")}}
	err := c.bus.Scan(ctx, query, func(m bus.Message) error {
		key, e, err := m.Open(c.keys)
		if err != nil || old[key] {
			return nil
		}
		run := kept[key]
		run.Key = key
		if run, err = run.Apply(m.Folding(e)); err != nil {
			return nil
		}
		if kept[key] = run; run.Phase == fold.Ended && run.EndedAt.Before(cutoff) {
			old[key] = true
			delete(kept, key)
		}
		return nil
	})
	return kept, err
}
