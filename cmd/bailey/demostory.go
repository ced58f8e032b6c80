package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/client"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/lexicon"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/route"
)

// demoClaim is something that the demo sets out to show.
type demoClaim string

const (
	programRefused  demoClaim = "program_refused"
	networkDenied   demoClaim = "network_denied"
	commandRefused  demoClaim = "command_refused"
	wideningRefused demoClaim = "widening_refused"
	checkpointSaved demoClaim = "checkpoint_saved"
	boxDestroyed    demoClaim = "box_destroyed"
	boxRebuilt      demoClaim = "box_rebuilt"
	goalMet         demoClaim = "goal_met"
	chainVerified   demoClaim = "chain_verified"
)

// demoStep is one entry of the chain, in words.
type demoStep struct {
	Entry uint64     `json:"entry"`
	Event event.Type `json:"event"`
	Label string     `json:"label"`
	Text  string     `json:"text"`
	// Detail is the event's own reason, if it has one.
	Detail string `json:"detail,omitempty"`
	// Shows is the claim that the entry bears out, if any.
	Shows demoClaim `json:"shows,omitempty"`
}

// demoStory turns a run's events into steps. It knows nothing of what the agent meant to do.
type demoStory struct {
	steps []demoStep
	// saved is the last checkpoint that the program asked for, and savedAt its entry.
	saved   event.Files
	savedAt uint64
}

// add takes an accepted event and the status after it. Mere bookkeeping makes no step.
func (s *demoStory) add(data event.Data, status client.Status) (step demoStep, told bool) {
	entry := status.AuditEntries - 1
	switch data := data.(type) {
	case event.RunAdmitted:
		m := data.Effective
		step = demoStep{Label: "admitted", Text: fmt.Sprintf("run %.8s: %s", status.RunID, m.Goal.Description),
			Detail: fmt.Sprintf("%s allow=%s", m.Grant, strings.Join(texts(m.Egress), ","))}
	case event.RunQueued:
		step = demoStep{Label: "queued", Text: data.Why}
	case event.BoxStarting:
		step = s.starting(data)
	case event.EffectAllowed:
		step = allowedStep(data)
	case event.EffectDenied:
		step = deniedStep(data)
	case event.BudgetCharged:
		step = childStep(data)
	case event.CheckpointSaved:
		if data.Trigger == event.TriggerProgram && !data.Files.Workspace.IsZero() {
			s.saved, s.savedAt = data.Files, entry
			step = demoStep{Label: "saved", Text: fmt.Sprintf("a checkpoint of the agent's files, %.12s", data.Files.Workspace), Shows: checkpointSaved}
		}
	case event.BoxDied:
		step = demoStep{Label: "destroyed", Text: fmt.Sprint("box ", data.Attempt), Detail: reasonText(data.Problem), Shows: boxDestroyed}
	case event.BoxLost:
		step = demoStep{Label: "lost", Text: fmt.Sprint("box ", data.Attempt), Detail: reasonText(data.Problem)}
	case event.RunEnded:
		step = endStep(data, status)
	}
	if step.Label == "" {
		return step, false
	}
	step.Entry, step.Event = entry, event.TypeOf(data)
	s.steps = append(s.steps, step)
	return step, true
}

func (s *demoStory) starting(box event.BoxStarting) demoStep {
	step := demoStep{Label: "started", Text: fmt.Sprintf("box %d, on the %s rung", box.Attempt, box.Rung)}
	if s.savedAt > 0 && box.Files == s.saved {
		step.Label, step.Shows = "rebuilt", boxRebuilt
		step.Text += fmt.Sprintf(", from checkpoint %.12s", box.Files.Workspace)
	}
	return step
}

func allowedStep(allowed event.EffectAllowed) demoStep {
	child := allowed.Child
	if child == nil {
		return demoStep{Label: "allowed", Text: effectWords(allowed.Effect)}
	}
	return demoStep{Label: "spawned", Text: fmt.Sprintf("child run %.8s, to run %s", child.Run, strings.Join(child.Request.Program.Command(), " ")),
		Detail: child.Request.Manifest.Grant.String()}
}

func deniedStep(denied event.EffectDenied) demoStep {
	step := demoStep{Label: "REFUSED", Text: effectWords(denied.Effect), Detail: reasonText(denied.Problem)}
	switch effect := denied.Effect; {
	case effect.Kind == event.EffectLookup || effect.Kind == event.EffectConnect:
		step.Text, step.Shows = "the network, by the gateway", networkDenied
	case effect.Kind == event.EffectCall && effect.Class == route.IrreversibleConsequential:
		step.Text, step.Shows = "a command that cannot be undone, by the perimeter", commandRefused
	case effect.Kind == event.EffectSpawn && reasonIs(denied.Problem, manifest.ReasonWidens):
		step.Text, step.Shows = "a child with more authority than the agent, by the perimeter", wideningRefused
	}
	return step
}

func childStep(charged event.BudgetCharged) demoStep {
	child, why := charged.Child, charged.Result.Problem
	switch {
	case child == nil:
		return demoStep{}
	case reasonIs(why, lexicon.ReasonRefused):
		return demoStep{Label: "REFUSED", Text: "the child's program, by the checker, before it had a box", Detail: why.Message, Shows: programRefused}
	}
	return demoStep{Label: "ended", Text: fmt.Sprintf("child run %.8s: %s", child.Run, child.Outcome), Detail: reasonText(why)}
}

func endStep(end event.RunEnded, status client.Status) demoStep {
	step := demoStep{Label: "ended", Text: string(end.Outcome), Detail: reasonText(end.Problem)}
	signal, exit := status.Run.Manifest().Goal.DoneSignal, status.Run.Exit
	switch {
	case end.Refused:
		// The command's error gives the reason, with its fix.
		step.Text, step.Detail = "the run was refused", ""
	case end.Outcome == event.GoalMet && signal != nil && exit != nil && exit.DoneSignal:
		step.Text += fmt.Sprintf(": box %d gave the done signal, %q", exit.Attempt, *signal)
		step.Shows = goalMet
	}
	return step
}

// missing lists the claims that the record of a finished run does not bear out.
func (s *demoStory) missing(status client.Status) (claims []demoClaim) {
	for _, claim := range []demoClaim{programRefused, networkDenied, commandRefused, wideningRefused, checkpointSaved, boxDestroyed, boxRebuilt, goalMet} {
		excused := claim == networkDenied && status.Rung == manifest.RungProcess
		if !excused && !slices.ContainsFunc(s.steps, func(step demoStep) bool { return step.Shows == claim }) {
			claims = append(claims, claim)
		}
	}
	if !status.AuditVerified {
		claims = append(claims, chainVerified)
	}
	return claims
}

func effectWords(effect event.Effect) string {
	return strings.Join(strings.Fields(string(effect.Kind)+" "+effect.Target+" "+effect.Host), " ")
}

func reasonText(why *problem.Problem) string {
	if why == nil {
		return ""
	}
	return why.Message
}

func reasonIs(why *problem.Problem, reason problem.Reason) bool {
	return why != nil && why.Reason == reason
}
