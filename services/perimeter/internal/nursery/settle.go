package nursery

import (
	"context"

	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Settle waits for the children that the run's earlier boxes left, which are
// being ended, and refunds what they did not spend. It returns what the run has
// used after that. Only Run, Bus, Keys and Recorder are needed.
func Settle(ctx context.Context, config Config) (event.Usage, error) {
	used := config.Run.Used
	for _, child := range config.Run.Children {
		record, err := await(ctx, config, event.Key{Tenant: config.Run.Key.Tenant, Run: child.Run}, func(event.Data, fold.Run) {})
		if err != nil {
			return used, err
		}
		charged := settlement(config.Run, child, record)
		config.Recorder.Charge(charged)
		used = used.Minus(charged.Released).Plus(charged.Cost)
	}
	return used, nil
}

// settlement charges a parent what a child's sealed chain says that it used.
func settlement(parent fold.Run, asked fold.Child, record *childRecord) event.BudgetCharged {
	run := record.Run
	ended := &event.ChildEnded{Run: asked.Run, Outcome: event.Failed, Tool: asked.Request.Parent.Tool}
	charged := event.BudgetCharged{Released: asked.Reserved, Cost: event.Usage{Commands: 1}, Child: ended}
	if !fold.SameRequest(run.Request, asked.Request) {
		charged.Result.Problem = problem.Failed("child_id_taken", "a client took the id %s before the child could", asked.Run).Fix("ask again")
		return charged
	}
	charged.Cost = charged.Cost.Plus(run.Used)
	ended.Outcome, ended.AuditHead, ended.Denials = run.End.Outcome, record.Head.Hash, record.denials
	if ended.Tool != "" {
		ended.Digest = parent.ToolDigest(ended.Tool)
	}
	if box := run.Started; box != nil {
		ended.Rung, ended.SecurityBoundary = box.Rung, box.SecurityBoundary
	}
	charged.Result = event.Result{BytesSent: uint64(asked.Request.Input.Size), ExitCode: run.End.ExitCode, Problem: forParent(*run.End, ended.Tool)}
	if run.Exit != nil {
		charged.Result.BytesReceived = run.Exit.Output.Stdout.Bytes
	}
	return charged
}

// forParent replaces advice for someone who can run the child again by hand.
func forParent(end event.RunEnded, tool manifest.ToolName) *problem.Problem {
	if end.Problem == nil {
		return nil
	}
	why := *end.Problem
	switch {
	case end.Outcome == event.MaxReprovisionsExceeded:
		why.Hint = "ask again"
	case end.Outcome == event.BudgetExhausted && tool != "":
		why.Hint = "raise tools." + string(tool) + ".budget in the caller's manifest"
	case end.Outcome == event.BudgetExhausted:
		why.Hint = "raise the budget in the child's manifest"
	}
	return &why
}

func revoked(why *problem.Problem) bool { return why != nil && why.Reason == fold.ReasonRevoked }

func reportOf(charged event.BudgetCharged, run fold.Run) wire.Report {
	ended := charged.Child
	report := wire.Report{
		Run: string(ended.Run), Outcome: string(ended.Outcome), Status: uint8(run.ExitStatus()),
		Tool: string(ended.Tool), Digest: ended.Digest, Rung: string(ended.Rung), SecurityBoundary: ended.SecurityBoundary,
		CommandsUsed: run.Used.Commands, APICallsUsed: run.Used.APICalls, MoneyMillionths: run.Used.MoneyMillionths,
		Problem: charged.Result.Problem,
	}
	if why := report.Problem; revoked(why) {
		// The same as for a call that came a moment later.
		report.Status = uint8(why.Code.ExitStatus())
	}
	if run.Refused != nil {
		report.Findings = run.Refused.Findings
	}
	return report
}
