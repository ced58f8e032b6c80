package client

import (
	"context"
	"fmt"
	"slices"

	"github.com/bailey-runtime/bailey/internal/blob"
	"github.com/bailey-runtime/bailey/internal/image"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// pinTools fixes the image of each tool. A capsule's files follow in uploadTools.
func (job *Job) pinTools(ctx context.Context, roots *rootFinder) error {
	if len(job.Manifest.Tools) == 0 || job.tools != nil {
		return nil
	}
	if err := job.Manifest.Validate(); err != nil {
		return err
	}
	pins := []event.ToolPin{}
	for _, name := range job.Manifest.ToolNames() {
		pin, err := job.pinTool(ctx, name, roots)
		if err != nil {
			return fmt.Errorf("tools.%s: %w", name, err)
		}
		if pin.Capsule != nil || pin.Env != nil || !pin.ImageDigest.IsZero() {
			pins = append(pins, pin)
		}
	}
	job.tools = pins
	return nil
}

func (job *Job) pinTool(ctx context.Context, name manifest.ToolName, roots *rootFinder) (event.ToolPin, error) {
	tool, pin := job.Manifest.Tools[name], event.ToolPin{Name: name}
	before, earlier := job.earlierTool(name)
	if tool.Capsule != "" {
		pin.Capsule = new(event.CapsuleCall(tool.Command))
		if job.SameCapsules && earlier.Capsule != nil {
			pin.Capsule.Contract, pin.Capsule.Archive = earlier.Capsule.Contract, earlier.Capsule.Archive
		}
	}
	call, err := manifest.Inherit(job.Manifest, manifest.Unrestricted()).ForTool(name)
	if err != nil || call.Image == "" || call.Image == manifest.AnyImage {
		return pin, err
	}
	if err := image.CheckRung(call.Rung); err != nil {
		return pin, problem.From(err).Fix("leave out the image, or give the tool another rung")
	}
	ref := call.Image
	switch {
	case tool.Image == "":
		ref = ref.Pinned(job.imageDigest)
	case tool.Image == before.Image && !earlier.ImageDigest.IsZero():
		ref = ref.Pinned(earlier.ImageDigest)
	}
	found, err := roots.find(ctx, ref)
	if pin.Env = found.config.Environment(nil); tool.Image != "" {
		pin.ImageDigest = found.digest
	}
	return pin, err
}

// earlierTool is the tool of this name in the run that the job continues, or zero.
func (job *Job) earlierTool(name manifest.ToolName) (manifest.Tool, event.ToolPin) {
	if job.From != nil {
		request := job.From.Run.Request
		for _, pin := range request.Tools {
			if pin.Name == name {
				return request.Manifest.Tools[name], pin
			}
		}
	}
	return manifest.Tool{}, event.ToolPin{}
}

// uploadTools reads the tools that are capsules into the request. Until release
// is called, which it must be, their archives are shielded from gc.
func (c *Client) uploadTools(ctx context.Context, request *event.RunRequested, options blob.WriterOptions) (release func(), err error) {
	unread := func(pin event.ToolPin) bool { return pin.Capsule != nil && pin.Capsule.Contract == "" }
	if !slices.ContainsFunc(request.Tools, unread) {
		return func() {}, nil
	}
	writer := c.blobs.NewWriter(options)
	release = func() { _ = writer.Close(context.WithoutCancel(ctx)) } // Its lock lapses by itself.
	request.Tools = slices.Clone(request.Tools)
	for i, pin := range request.Tools {
		if !unread(pin) {
			continue
		}
		tool := request.Manifest.Tools[pin.Name]
		files := Capsule{Contract: tool.Capsule, Archive: tool.Archive, Entry: pin.Capsule.Entry, Args: pin.Capsule.Args}
		if request.Tools[i].Capsule, err = files.upload(ctx, writer); err != nil {
			return release, fmt.Errorf("tools.%s: %w", pin.Name, c.explain(err))
		}
	}
	return release, c.explain(writer.Flush(ctx))
}

// RunEnded is the reason given when only an open run can do what is asked.
const RunEnded problem.Reason = "run_ended"

// Revoke takes a tool away from the run and from all its children, for good,
// and has the calls in flight killed. It returns once the chain has accepted
// that. To revoke a tool again changes nothing.
func (r *Run) Revoke(ctx context.Context, tool manifest.ToolName) (Status, error) {
	revoked := func(s Status) bool { return slices.Contains(s.Revoked, tool) }
	s, err := r.Status(ctx)
	if problem.Is(err, RunNotFound) || problem.Is(err, RecordBehind) {
		// The auditor may be behind a run that has only just been submitted.
		if found, _ := r.exists(ctx); found {
			s, err = r.c.Run(r.ID()).Follow(ctx, Watcher{Until: func(s Status) bool { return s.AuditEntries > 0 }})
		}
	}
	if err != nil || revoked(s) {
		return s, err
	}
	if _, err := s.Run.Request.Manifest.Tool(tool); err != nil {
		return s, problem.Missing(manifest.ReasonNoSuchTool, "run %s has no tool named %.80q", s.RunID, tool).Fix("%s", problem.From(err).Hint)
	}
	if !s.Ended() {
		if err := r.ask(ctx, event.ToolRevoke{Tool: tool}); err != nil {
			return s, err
		}
		// On a handle of its own, since the caller may be following this one.
		if s, err = r.c.Run(r.ID()).Follow(ctx, Watcher{Until: revoked}); err != nil || revoked(s) {
			return s, err
		}
	}
	return s, problem.Refused(RunEnded, "run %s has ended, and its handles with it", s.RunID).Fix("to keep the tool from the next run, take it out of the manifest")
}
