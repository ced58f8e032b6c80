package client

import (
	"context"
	"time"

	"github.com/bailey-runtime/bailey/internal/home"
	"github.com/bailey-runtime/bailey/internal/image"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Pin brings the manifest's image into the user's cache, fixes its digest, and
// puts its variables into Env and, unless the job is in Lex, its entry point into Argv. A job that continues a
// run with the same image gets that run's digest. Submit pins a job that is
// not yet; call Pin first to see progress, and any notice for the user.
func (job *Job) Pin(ctx context.Context, progress func(done, total int64)) (notice string, err error) {
	ref := job.Manifest.Image
	if ref == "" || ref == manifest.AnyImage || !job.imageDigest.IsZero() {
		return "", nil
	}
	if err := job.Manifest.Validate(); err != nil {
		return "", err
	}
	if err := image.CheckRung(job.Manifest.Rung); err != nil {
		return "", err
	}
	if job.From != nil && job.From.Image == ref {
		ref = job.From.Run.Request.Image()
	}
	dir, err := home.Cache()
	if err != nil {
		return "", err
	}
	found, err := image.NewCache(dir).Resolve(ctx, ref, progress)
	if err != nil {
		return "", err
	}
	defer found.Close()
	if !job.Verbatim && job.Lex == nil {
		job.Argv = found.Config.Command(job.Argv)
	}
	if len(job.Argv) == 0 && job.Lex == nil {
		return "", problem.Invalid(event.BadRequest, "there is no command to run, and the image has none of its own").Fix("name one after --")
	}
	found.Config.Env = withoutSecrets(found.Config.Env, job.Manifest)
	job.Env, job.imageDigest = found.Config.Environment(job.Env), found.Digest
	return found.Notice, nil
}

// collectImages spares the images of open runs, which may be between boxes.
func (c *Client) collectImages(ctx context.Context, cutoff time.Time, dryRun bool) (image.Freed, error) {
	runs, err := c.keptRuns(ctx, cutoff)
	if err != nil {
		return image.Freed{}, c.explain(err)
	}
	keep := map[digest.Digest]bool{}
	for _, run := range runs {
		keep[run.Request.Image().Pin()] = true
	}
	dir, err := home.Cache()
	if err != nil {
		return image.Freed{}, nil //nolint:nilerr // A cache that cannot be used holds no image of this user's.
	}
	return image.NewCache(dir).Collect(ctx, cutoff, keep, dryRun)
}
