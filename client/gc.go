package client

import (
	"context"
	"time"

	"github.com/bailey-runtime/bailey/internal/retain"
	"github.com/bailey-runtime/bailey/internal/uploadcache"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/problem"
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

// GC removes the output and files of the tenant's runs that ended long enough
// ago, the checkpoints that later ones replaced, and cached images and notes of
// uploads that were unused for as long. It never touches a request, an event or a chain, nor
// anything that an open run needs. It removes nothing unless an auditor answers.
func (c *Client) GC(ctx context.Context, options GCOptions) (GCReport, error) {
	if err := c.forOneTenant("remove output and files"); err != nil {
		return GCReport{}, err
	}
	if options.OlderThan < 0 {
		return GCReport{}, problem.Invalid("bad_usage", "the age %v is negative", options.OlderThan).Fix("give zero for all runs that have ended")
	}
	// Not c.keys: a chain that a pinned key makes us disbelieve still has files.
	freed, err := retain.Pass{Bus: c.bus, Keys: c.roster, Tenant: c.tenant, OlderThan: options.OlderThan, DryRun: options.DryRun}.Run(ctx)
	report := GCReport{OutputRuns: freed.OutputRuns, BlobBytes: freed.Blobs.BytesFreed, BrokenTrees: freed.Blobs.BrokenTrees, DryRun: options.DryRun}
	if err != nil {
		return report, c.explain(err)
	}
	cutoff := time.Now().Add(-options.OlderThan)
	images, err := collectImages(ctx, freed.Kept, cutoff, options.DryRun)
	if err == nil && !options.DryRun {
		err = uploadcache.Collect(uploadsDir(), cutoff)
	}
	report.Images, report.ImageBytes = images.Images, images.Bytes
	return report, err
}
