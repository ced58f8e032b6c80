package client

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/bailey-runtime/bailey/internal/home"
	"github.com/bailey-runtime/bailey/internal/image"
	"github.com/bailey-runtime/bailey/internal/retain"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Pin brings the manifest's image into the user's cache, fixes its digest, and
// puts its variables into Env and, unless the job is in Lex, its entry point into Argv. A job that continues a
// run with the same image gets that run's digest. Submit pins a job that is
// not yet; call Pin first to see progress, and any notice for the user.
// The images of its tools are pinned in the same way.
func (job *Job) Pin(ctx context.Context, progress func(done, total int64)) (notice string, err error) {
	roots := &rootFinder{progress: progress, found: map[manifest.Image]root{}}
	if err = job.pinImage(ctx, roots); err == nil {
		err = job.pinTools(ctx, roots)
	}
	return strings.Join(roots.notices, "; "), err
}

func (job *Job) pinImage(ctx context.Context, roots *rootFinder) error {
	ref := job.Manifest.Image
	if ref == "" || ref == manifest.AnyImage || !job.imageDigest.IsZero() {
		return nil
	}
	if err := job.Manifest.Validate(); err != nil {
		return err
	}
	if err := image.CheckRung(job.Manifest.Rung); err != nil {
		return err
	}
	if job.From != nil && job.From.Image == ref {
		ref = job.From.Run.Request.Image()
	}
	found, err := roots.find(ctx, ref)
	if err != nil {
		return err
	}
	isCommand := job.Lex == nil && job.capsule() == nil && !job.Idle
	if !job.Verbatim && isCommand {
		job.Argv = found.config.Command(job.Argv)
	}
	if len(job.Argv) == 0 && isCommand {
		return problem.Invalid(event.BadRequest, "there is no command to run, and the image has none of its own").Fix("name one after --")
	}
	found.config.Env = withoutSecrets(slices.Clone(found.config.Env), job.Manifest)
	job.Env, job.imageDigest = found.config.Environment(job.Env), found.digest
	return nil
}

// root is what a request needs of an image.
type root struct {
	digest digest.Digest
	config image.Config
}

// rootFinder resolves each reference once, so that all who name it get the same image.
type rootFinder struct {
	progress func(done, total int64)
	found    map[manifest.Image]root
	notices  []string
}

func (f *rootFinder) find(ctx context.Context, ref manifest.Image) (root, error) {
	if known, ok := f.found[ref]; ok {
		return known, nil
	}
	dir, err := home.Cache()
	if err != nil {
		return root{}, err
	}
	opened, err := image.NewCache(dir).Resolve(ctx, ref, f.progress)
	if err != nil {
		return root{}, err
	}
	defer opened.Close()
	if opened.Notice != "" {
		f.notices = append(f.notices, opened.Notice)
	}
	found := root{opened.Digest, opened.Config}
	f.found[ref], f.found[ref.Pinned(found.digest)] = found, found
	return found, nil
}

// collectImages spares the images of open runs, which may be between boxes.
func collectImages(ctx context.Context, runs map[event.RunID]*retain.Kept, cutoff time.Time, dryRun bool) (image.Freed, error) {
	keep := map[digest.Digest]bool{}
	for _, kept := range runs {
		run := kept.Run
		keep[run.Request.Image().Pin()] = true
		for _, pin := range run.Request.Tools {
			keep[pin.ImageDigest] = true
		}
		for _, tool := range run.Request.Manifest.Tools {
			keep[tool.Image.Pin()] = true
		}
	}
	dir, err := home.Cache()
	if err != nil {
		return image.Freed{}, nil //nolint:nilerr // A cache that cannot be used holds no image of this user's.
	}
	return image.NewCache(dir).Collect(ctx, cutoff, keep, dryRun)
}
