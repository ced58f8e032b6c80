package retain

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/bailey-runtime/bailey/internal/blob"
	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
)

// spawnGrace is how long a checkpoint that an open run asked for outlasts the
// next one. It may be the workspace of a child whose input is still being read.
const spawnGrace = time.Hour

// Kept is a run whose output and files stay.
type Kept struct {
	Run fold.Run
	// Open is true also of a run that has ended since the mark.
	Open bool

	// children are all that it ever had. A parent reads the last of a child's output after settling for it.
	children []event.RunID
	asked    []digest.Digest
}

func (k *Kept) note(data event.Data, age time.Duration) {
	switch data := data.(type) {
	case event.EffectAllowed:
		if data.Child != nil {
			k.children = append(k.children, data.Child.Run)
		}
	case event.CheckpointSaved:
		if data.Trigger == event.TriggerProgram && age < spawnGrace {
			k.asked = append(k.asked, data.Files.Workspace)
		}
	}
}

// mark names all that the run needs, and what its children do that may not have been submitted yet.
func (k *Kept) mark(ctx context.Context, live *blob.Marker) error {
	run := k.Run
	trees := []digest.Digest{run.Files.Workspace, run.Files.Home}
	if k.Open {
		trees = append(trees, k.asked...)
	}
	if run.Admission != nil {
		for _, installed := range run.Admission.Capsules {
			trees = append(trees, installed.Files)
		}
	}
	err := cmp.Or(live.Trees(ctx, trees...), Given(ctx, live, run.Request))
	for _, child := range run.Children {
		err = cmp.Or(err, Given(ctx, live, child.Request))
	}
	return err
}

// Given marks all that a request names.
func Given(ctx context.Context, live *blob.Marker, request event.RunRequested) error {
	streams := []tree.Content{tree.Content(request.Input)}
	for _, pin := range append(slices.Clip(request.Tools), event.ToolPin{Capsule: request.Program.Capsule}) {
		if pin.Capsule != nil {
			streams = append(streams, tree.Content(pin.Capsule.Archive))
		}
	}
	given := request.Workspace
	return cmp.Or(live.Streams(ctx, streams...), live.Trees(ctx, given.Bases...), live.Trees(ctx, given.Files.Workspace, given.Files.Home))
}
