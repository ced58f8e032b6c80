package event

import (
	"time"

	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/lexicon"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Attempt counts a run's boxes from 1. Every service's event names one, and
// the fold voids an event whose attempt is not the current one.
type Attempt uint32

// RunAdmitted is the checker's verdict that a request may run.
type RunAdmitted struct {
	Attempt Attempt       `json:"attempt"`
	Request digest.Digest `json:"request_digest"`
	// ManifestID is the id of the manifest as it was requested.
	ManifestID digest.Digest `json:"manifest_id"`
	// Effective is that manifest with what it omitted filled in.
	Effective manifest.Manifest `json:"effective_manifest"`
	Check     Check             `json:"static_check"`
	// Effects are those that a Lex program can reach, and Hosts those of its literal URLs, up to 256.
	Effects []string `json:"effects,omitempty"`
	Hosts   []string `json:"net_hosts,omitempty"`
	// Capsules are the run's own, if its program is one, and those of its tools.
	Capsules []Installed `json:"capsules,omitempty"`
}

// Check says what the checker could tell about the program itself.
type Check string

// The checks.
const (
	// CheckNone means that the program was not analysed: only the perimeter holds it.
	CheckNone Check = "none"
	// CheckLex means that the program's types are sound, and its effects within the grant.
	CheckLex Check = "lex"
)

// RunRefused is the checker's or the resolver's verdict that a run may not go on.
type RunRefused struct {
	Attempt Attempt          `json:"attempt"`
	Request digest.Digest    `json:"request_digest"`
	Problem *problem.Problem `json:"problem"`
	// Findings are what is wrong with a Lex program. FindingsOmitted counts the later ones that did not fit.
	Findings        []lexicon.Finding `json:"findings,omitempty"`
	FindingsOmitted int               `json:"findings_omitted,omitzero"`
}

// Wait is what a queued run waits for.
type Wait string

// The waits.
const (
	// WaitProbe is for the hosts to say what they can do.
	WaitProbe Wait = "probing"
	// WaitHost is for any host to be alive.
	WaitHost Wait = "no_host"
	// WaitReturn is for a host that could run it, and is draining, stopped or lost.
	WaitReturn Wait = "hosts_away"
	WaitRoom   Wait = "at_capacity"
	WaitQuota  Wait = "at_quota"
)

// RunQueued says that a run waits for a host. One wait gives each reason at most once.
type RunQueued struct {
	Attempt Attempt `json:"attempt"`
	Reason  Wait    `json:"reason"`
	Why     string  `json:"why"`
	// Probing means that the wait is for a host to try a rung, and may end in a refusal.
	Probing bool `json:"probing,omitzero"`
}

// RunPlaced is the resolver's verdict: this process runs this attempt on this rung.
type RunPlaced struct {
	Attempt Attempt       `json:"attempt"`
	Request digest.Digest `json:"request_digest"`
	Holder  host.Holder   `json:"holder"`
	Rung    manifest.Rung `json:"rung"`
}

// BoxLost says that a box's perimeter has not been heard of for a full lease.
type BoxLost struct {
	Box
	Problem *problem.Problem `json:"problem"`
}

// RunReprovisioning ends an attempt whose box died, and opens the next one.
type RunReprovisioning struct {
	// Attempt is the one that ended.
	Attempt Attempt `json:"attempt"`
	// Files is the checkpoint that the next box starts with.
	Files Files `json:"files"`
}

// Outcome is how a run ended.
type Outcome string

// The outcomes.
const (
	GoalMet                 Outcome = "GoalMet"
	Failed                  Outcome = "Failed"
	BudgetExhausted         Outcome = "BudgetExhausted"
	Stopped                 Outcome = "Stopped"
	MaxReprovisionsExceeded Outcome = "MaxReprovisionsExceeded"
)

// RunEnded is every run's last event.
type RunEnded struct {
	Attempt Attempt `json:"attempt"`
	Outcome Outcome `json:"outcome"`
	// ExitCode is the program's own status, if it gave one.
	ExitCode *int `json:"exit_code,omitempty"`
	// Refused is true if the run failed because a gate refused it.
	Refused bool `json:"refused,omitzero"`
	// Problem explains what the outcome and the status do not.
	Problem *problem.Problem `json:"problem,omitempty"`
}

// Box names the box that an event is about.
type Box struct {
	Attempt Attempt     `json:"attempt"`
	Holder  host.Holder `json:"holder"`
}

// Speaker is the host that an event about the box speaks for.
func (b Box) Speaker() host.ID { return b.Holder.Host }

// Step places an event among those of one box, so that none counts twice.
type Step struct {
	Box
	// Number rises with each event, from 1.
	Number uint64 `json:"step"`
}

// BoxStarting announces a box. It starts only once this is in the chain.
type BoxStarting struct {
	Box
	Request          digest.Digest `json:"request_digest"`
	Rung             manifest.Rung `json:"rung"`
	SecurityBoundary bool          `json:"security_boundary"`
	Limits           host.Limits   `json:"limits"`
	Files            Files         `json:"files"`
	// ImageDigest is that of the box's root, if it is an image.
	ImageDigest digest.Digest `json:"image_digest,omitzero"`
}

// CheckpointSaved says that these files are durable, whole.
type CheckpointSaved struct {
	Step
	Files   Files   `json:"files"`
	Trigger Trigger `json:"trigger"`
}

// Trigger is why a checkpoint was taken.
type Trigger string

// The triggers.
const (
	TriggerProgram Trigger = "program"
	TriggerTimer   Trigger = "timer"
	TriggerEnd     Trigger = "end"
)

// Cause is what ended a program.
type Cause string

// The causes.
const (
	CauseExited      Cause = "exited"
	CauseNotStarted  Cause = "not_started"
	CauseOutOfMemory Cause = "out_of_memory"
	CauseOutOfDisk   Cause = "out_of_disk"
	CauseBudget      Cause = "budget"
	CauseStopped     Cause = "stopped"
)

// BoxExited says that the program is over. It is not started again.
type BoxExited struct {
	Box
	Cause Cause `json:"cause"`
	// ExitCode is the program's own status. It has none if Bailey killed it.
	ExitCode *int             `json:"exit_code,omitempty"`
	Problem  *problem.Problem `json:"problem,omitempty"`
	// Unsaved says what the last checkpoint lacks, and why.
	Unsaved *problem.Problem `json:"unsaved,omitempty"`
	// DoneSignal is true if the goal's done_signal appeared on stdout.
	DoneSignal bool   `json:"done_signal_seen,omitzero"`
	Output     Output `json:"output"`
}

// BoxDied says that a box is gone and its program gave no status.
type BoxDied struct {
	Box
	Problem *problem.Problem `json:"problem"`
	// Planned is true if the perimeter was drained or shut down in good order,
	// or gave back a run that it had no room for. That does not count against the run's reprovisions.
	Planned bool `json:"planned,omitzero"`
	// Output is omitted if the perimeter died with the box.
	Output Output `json:"output,omitzero"`
}

// Output commits the chain to all that one box printed.
type Output struct {
	Stdout Printed `json:"stdout"`
	Stderr Printed `json:"stderr"`
}

// Printed is the size and hash of one of a box's output streams.
type Printed struct {
	Bytes  uint64        `json:"bytes"`
	SHA256 digest.Digest `json:"sha256"`
}

// MessageIgnored records a message that has no place in any chain.
type MessageIgnored struct {
	Stream  string    `json:"stream"`
	Time    time.Time `json:"time"`
	Message Stored    `json:"message"`
	Reason  string    `json:"reason"`
}
