package client

import (
	"context"
	"fmt"
	"slices"

	"github.com/bailey-runtime/bailey/internal/chain"
	"github.com/bailey-runtime/bailey/internal/trail"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/route"
)

const (
	// MaxChildrenListed is how many children a Status lists: all that are open, and the latest others.
	MaxChildrenListed = 100
	// maxTreeChains is how many chains Report reads below the run's own.
	maxTreeChains = 200
	maxChildWords = 16
)

// Family is the children of a run, of which a tool call is one.
type Family struct {
	// Children are in the order in which they were asked for, less the ChildrenOmitted that ended earliest.
	Children        []Child `json:"children,omitempty"`
	ChildrenOmitted uint64  `json:"children_omitted,omitzero"`
	// Spawns and ToolCalls count all that there were.
	Spawns    uint64 `json:"spawns,omitzero"`
	ToolCalls uint64 `json:"tool_calls,omitzero"`
	// DeniedBelow counts what the settled ones, and theirs, were denied.
	DeniedBelow uint64 `json:"denied_below,omitzero"`
}

// Child is what its parent's chain says of a child.
type Child struct {
	RunID event.RunID       `json:"run_id"`
	Tool  manifest.ToolName `json:"tool,omitempty"`
	// Command is the first words of a spawned child's.
	Command []string `json:"command,omitempty"`
	// Outcome, and all that follows, is empty until the parent has settled for the child.
	Outcome          event.Outcome    `json:"outcome,omitzero"`
	ExitCode         *int             `json:"exit_code,omitempty"`
	Problem          *problem.Problem `json:"problem,omitempty"`
	Digest           digest.Digest    `json:"digest,omitzero"`
	Rung             manifest.Rung    `json:"rung,omitzero"`
	SecurityBoundary bool             `json:"security_boundary"`
	// Cost includes the command that asked for the child.
	Cost      event.Usage   `json:"cost,omitzero"`
	AuditHead digest.Digest `json:"audit_head,omitzero"`
	Denials   uint64        `json:"denials,omitzero"`
	// Irreversible counts the child's irreversible actions, and Family is its own. Only Report fills them in.
	Irreversible uint64 `json:"irreversible,omitzero"`
	Family

	// unread is true if Report had no chain left to spend on it, and broken is what was wrong with the one that it read.
	unread bool
	broken error
}

// with leaves f's list as it is, since an earlier Status holds it.
func (f Family) with(data event.Data) Family {
	switch data := data.(type) {
	case event.EffectAllowed:
		if data.Child != nil {
			return f.withAsked(*data.Child)
		}
	case event.BudgetCharged:
		if data.Child != nil {
			return f.withSettled(data)
		}
	}
	return f
}

func (f Family) withAsked(asked event.Child) Family {
	child := Child{RunID: asked.Run}
	if parent := asked.Request.Parent; parent != nil && parent.Tool != "" {
		child.Tool = parent.Tool
		f.ToolCalls++
	} else {
		words := asked.Request.Program.Command()
		child.Command = slices.Clone(words[:min(len(words), maxChildWords)])
		f.Spawns++
	}
	f.Children = append(slices.Clone(f.Children), child)
	if len(f.Children) > MaxChildrenListed {
		// The fold allows far fewer open children than that.
		oldest := slices.IndexFunc(f.Children, func(c Child) bool { return c.Outcome != "" })
		f.Children = slices.Delete(f.Children, max(oldest, 0), max(oldest, 0)+1)
		f.ChildrenOmitted++
	}
	return f
}

func (f Family) withSettled(charged event.BudgetCharged) Family {
	ended := charged.Child
	f.DeniedBelow += ended.Denials
	if at := slices.IndexFunc(f.Children, func(c Child) bool { return c.RunID == ended.Run && c.Outcome == "" }); at >= 0 {
		f.Children = slices.Clone(f.Children)
		c := &f.Children[at]
		c.Outcome, c.Digest, c.Rung, c.SecurityBoundary, c.AuditHead = ended.Outcome, ended.Digest, ended.Rung, ended.SecurityBoundary, ended.AuditHead
		c.Cost, c.ExitCode, c.Problem, c.Denials = charged.Cost, charged.Result.ExitCode, charged.Result.Problem, ended.Denials
	}
	return f
}

// descend fills in the children's own children, from their chains. It reads a bounded number of those, and the rest stay leaves.
func (c *Client) descend(ctx context.Context, parent event.RunID, children []Child, chains *int) error {
	// The latest first, as those are the ones on show.
	for i, child := range slices.Backward(children) {
		// Any child or action of its own would have cost it a command or an API call.
		if idle := child.Outcome != "" && child.Cost.Commands <= 1 && child.Cost.APICalls == 0; idle || *chains == 0 {
			children[i].unread = !idle
			continue
		}
		*chains--
		var irreversible uint64
		rec, err := c.Run(child.RunID).read(ctx, func(l trail.Line) error {
			if allowed, ok := l.Event.(event.EffectAllowed); ok && allowed.Effect.Class != route.ReversibleCheap {
				irreversible++
			}
			return nil
		})
		s := rec.status()
		if read := err == nil || problem.Is(err, RunNotFound); read && !child.AuditHead.IsZero() && s.AuditHead != child.AuditHead {
			err = untrusted("its chain is missing, or is not the one that its parent recorded")
		}
		switch {
		case problem.Is(err, RunNotFound), err == nil && s.Parent != parent:
			continue
		case problem.Is(err, chain.Broken):
			children[i].Problem, children[i].broken = problem.From(err), err
			continue
		case err != nil:
			return err
		}
		children[i].Family, children[i].Irreversible = s.Family, irreversible
		if err := c.descend(ctx, child.RunID, s.Children, chains); err != nil {
			return err
		}
	}
	return nil
}

// verifyFamily checks the run's chain, and below it each chain whose head it holds.
// want is the head that the run's parent recorded, or zero for the top one.
func (r *Run) verifyFamily(ctx context.Context, want digest.Digest, count *Descendants) (chain.Head, error) {
	var settled []event.ChildEnded
	rec, err := r.read(ctx, func(l trail.Line) error {
		if charged, ok := l.Event.(event.BudgetCharged); ok && charged.Child != nil && !charged.Child.AuditHead.IsZero() {
			settled = append(settled, *charged.Child)
		}
		return nil
	})
	if err == nil {
		err = rec.Head.Complete()
	}
	if err != nil {
		return rec.Head, err
	}
	if !want.IsZero() && rec.Head.Hash != want {
		return rec.Head, untrusted("its chain has the head %s, but its parent recorded %s", rec.Head.Hash.Short(), want.Short())
	}
	count.Unlinked += rec.Run.Spawned - uint64(len(settled))
	for _, child := range settled {
		_, err := r.c.Run(child.Run).verifyFamily(ctx, child.AuditHead, count)
		if problem.Is(err, RunNotFound) {
			err = untrusted("its chain is missing")
		}
		if err != nil {
			return rec.Head, fmt.Errorf("child %s: %w", child.Run, err)
		}
		count.Verified++
	}
	return rec.Head, nil
}

func untrusted(format string, args ...any) error {
	return problem.Refused(chain.Broken, format, args...).Fix("do not trust this server's record of the child; the parent's own chain is whole")
}

// Descendants counts the runs below one, at any depth.
type Descendants struct {
	// Verified have a sealed chain with the head that their parent recorded.
	Verified uint64 `json:"children_verified,omitzero"`
	// Unlinked had a parent that ended without recording their head, as after a crash.
	Unlinked uint64 `json:"children_unlinked,omitzero"`
}
