package perimeter

import (
	"context"
	"time"

	"github.com/bailey-runtime/bailey/internal/blob"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/nursery"
)

// recallLimit is how long a box that has ended waits for its children's chains to be sealed.
const recallLimit = 30 * time.Second

// lineage is what the runs above an attempt's own mean for it.
type lineage struct {
	// root is the run that a client asked for, and may have lent secrets to.
	root       event.Key
	generation int
	// disowned is why the run may not start.
	disowned error
}

// lineageOf is the second gate for a child.
func lineageOf(family *fold.Family, run *fold.Run) lineage {
	parent, err := family.Vouch(run)
	if parent == nil {
		return lineage{root: run.Key, disowned: err}
	}
	above := family.Ancestors(run)
	return lineage{root: above[len(above)-1].Key, generation: len(above)}
}

func (a *attempt) nurseryConfig(ctx context.Context) nursery.Config {
	return nursery.Config{
		Run: a.run, Generation: a.lineage.generation, Bus: a.p.env.Bus, Keys: a.p.env.Roster, Recorder: recorder{ctx, a.journal},
		NewWriter: func() *blob.Writer { return a.blobs.NewWriter(blob.WriterOptions{Room: a.p.config.Reserve.Room}) },
		Revoked:   func() []manifest.ToolName { return *a.revoked.Load() },
	}
}

func (a *attempt) openNursery(ctx context.Context, saver *saver) *nursery.Nursery {
	config := a.nurseryConfig(ctx)
	config.Books, config.Workspace = a.gateway, saver.workspace
	return nursery.New(config)
}

// closeNursery does not wait at a shutdown, when the other services may be gone. The next box settles.
func closeNursery(ctx context.Context, children *nursery.Nursery, h *halt) {
	limit := recallLimit
	if h != nil && h.planned {
		limit = 0
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	children.Close(ctx)
}
