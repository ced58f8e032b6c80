package client

import (
	"context"
	"slices"
	"time"

	"github.com/bailey-runtime/bailey/internal/blob"
	"github.com/bailey-runtime/bailey/internal/bus"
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
	DryRun     bool  `json:"dry_run"`
	// BrokenTrees are trees that a kept run names and that were already incomplete.
	BrokenTrees []digest.Digest `json:"broken_trees,omitempty"`
}

// GC removes the output and files of runs that ended long enough ago, and the
// checkpoints that later ones replaced. It never touches a request, an event
// or a chain, nor anything that an open run needs.
func (c *Client) GC(ctx context.Context, options GCOptions) (GCReport, error) {
	report := GCReport{DryRun: options.DryRun}
	// Listed before the runs are read, so that a run which starts meanwhile is in neither.
	subjects := map[string][]string{}
	every := c.tenant.Every()
	for stream, filter := range map[string]string{event.OutputStream: every.OutputSubject(), event.InputStream: every.InputSubject()} {
		state, err := c.bus.State(ctx, stream, filter)
		if err != nil {
			return report, c.explain(err)
		}
		for subject := range state.Subjects {
			subjects[stream] = append(subjects[stream], subject)
		}
	}
	cutoff := time.Now().Add(-options.OlderThan)
	kept, err := c.keptRuns(ctx, cutoff)
	if err != nil {
		return report, c.explain(err)
	}
	// Output first: removing it takes no space, and rewriting packs does.
	for stream, names := range subjects {
		for _, subject := range names {
			key, _, err := event.ParseSubject(subject)
			if err != nil {
				continue // its name could be a wildcard to Purge
			}
			if run, ok := kept[key]; ok && (stream == event.OutputStream || run.Open()) {
				continue
			}
			if stream == event.OutputStream {
				report.OutputRuns++
			}
			if !options.DryRun {
				if err := c.bus.Purge(ctx, stream, subject, 0); err != nil {
					return report, c.explain(err)
				}
			}
		}
	}
	freed, err := c.blobs.Collect(ctx, blob.CollectOptions{DryRun: options.DryRun, Mark: func(ctx context.Context, live *blob.Marker) error {
		kept, err := c.keptRuns(ctx, cutoff)
		for _, run := range kept {
			if err == nil {
				err = live.Trees(ctx, roots(run)...)
			}
		}
		return err
	}})
	report.BlobBytes, report.BrokenTrees = freed.BytesFreed, freed.BrokenTrees
	return report, c.explain(err)
}

func roots(run fold.Run) []digest.Digest {
	given := run.Request.Workspace
	return slices.Concat(given.Bases, []digest.Digest{given.Files.Workspace, given.Files.Home, run.Files.Workspace, run.Files.Home})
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
