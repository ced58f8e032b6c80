package mcpserver

import (
	"context"
	"time"

	"github.com/bailey-runtime/bailey/client"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/money"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/visit"
)

type changed struct {
	Files        []change `json:"files"`
	FilesOmitted int      `json:"files_omitted,omitzero"`
	Diff         string   `json:"diff"`
	DiffOmitted  int64    `json:"diff_omitted,omitzero" jsonschema:"Bytes cut from the middle of diff"`
	RefsMoved    bool     `json:"refs_moved,omitzero" jsonschema:"A Git branch, tag or HEAD has changed"`
	verdict
}

type change struct {
	Path   string `json:"path"`
	Action string `json:"action"`
}

// diff shows the last checkpoint even if it could not make another, and then fails too.
func (s *server) diff(ctx context.Context, _ struct{}) (*changed, error) {
	unsaved := s.Run.Checkpoint(ctx)
	if problem.Is(unsaved, visit.NotRunning) || problem.Is(unsaved, visit.Exhausted) {
		// A run that is ending has yet to save its files.
		select {
		case <-s.ended:
			unsaved = nil
		case <-ctx.Done():
		}
	}
	status, err := s.Run.Status(ctx)
	if err != nil {
		return nil, err
	}
	if exit := status.Run.Exit; exit != nil && exit.Unsaved != nil {
		unsaved = exit.Unsaved
	}
	changes, err := s.Client.Changes(ctx, status)
	if err != nil {
		return nil, err
	}
	var text excerpt
	if err := s.Client.Diff(ctx, status, &text); err != nil {
		return nil, err
	}
	shown := changes.Files[:min(len(changes.Files), maxListed)]
	out := &changed{Files: []change{}, FilesOmitted: len(changes.Files) - len(shown), RefsMoved: changes.RefsMoved}
	for _, file := range shown {
		out.Files = append(out.Files, change{file.Path, string(file.Action)})
	}
	out.Diff, out.DiffOmitted, _ = text.text()
	return out, unsaved
}

type remaining struct {
	RunID    event.RunID   `json:"run_id"`
	Phase    string        `json:"phase"`
	Outcome  event.Outcome `json:"outcome,omitempty" jsonschema:"Set once the run has ended"`
	Why      string        `json:"why,omitempty" jsonschema:"What ended it"`
	Commands allowance     `json:"commands"`
	Calls    allowance     `json:"api_calls"`
	Dollars  allowance     `json:"dollars"`
	Seconds  allowance     `json:"seconds"`
	verdict
}

type allowance struct {
	Used      float64  `json:"used"`
	Limit     *float64 `json:"limit,omitempty" jsonschema:"Absent if there is none"`
	Remaining *float64 `json:"remaining,omitempty"`
}

func (s *server) budget(ctx context.Context, _ struct{}) (*remaining, error) {
	status, err := s.Run.Status(ctx)
	if err != nil {
		return nil, err
	}
	return remainingOf(status, time.Now()), nil
}

func remainingOf(status client.Status, now time.Time) *remaining {
	budget := status.Run.Manifest().Budget
	var elapsed time.Duration
	if status.Ended() {
		now = status.EndedAt
	}
	if !status.StartedAt.IsZero() {
		elapsed = max(now.Sub(status.StartedAt), 0)
	}
	var millionths *uint64
	if limit, capped := budget.Money(); capped {
		millionths = new(uint64(limit))
	}
	out := &remaining{
		RunID: status.RunID, Phase: string(status.Phase), Outcome: status.Outcome,
		Commands: allow(status.CommandsUsed, budget.MaxCommands, 1),
		Calls:    allow(status.APICallsUsed, budget.MaxAPICalls, 1),
		Dollars:  allow(status.MoneySpentMillionths, millionths, float64(money.Dollar)),
		Seconds:  allow(uint64(elapsed/time.Second), budget.WallClockSecs, 1),
	}
	if status.Problem != nil {
		out.Why = status.Problem.Message
	}
	return out
}

// allow subtracts before it divides, so that sums of money stay exact.
func allow(used uint64, limit *uint64, unit float64) allowance {
	a := allowance{Used: float64(used) / unit}
	if limit != nil && *limit != manifest.Unlimited {
		a.Limit, a.Remaining = new(float64(*limit)/unit), new(float64(*limit-min(used, *limit))/unit)
	}
	return a
}
