package client

import (
	"time"

	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/lexicon"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Exit statuses that are Bailey's and not the program's.
const (
	ExitBudget = fold.ExitBudget
	ExitBailey = fold.ExitBailey
)

// Status is what a run's chain says about it.
type Status struct {
	RunID  event.RunID  `json:"run_id"`
	Tenant event.Tenant `json:"tenant"`
	Phase  fold.Phase   `json:"phase"`
	// Command is the program's argv, or a Lex program's file, function and arguments.
	Command []string `json:"command"`
	// Idle is true of a box that has no program, and so no Command.
	Idle bool `json:"idle,omitzero"`
	// Outcome is empty until the run has ended.
	Outcome event.Outcome `json:"outcome,omitzero"`
	// ExitCode is the program's own status, if it gave one.
	ExitCode *int `json:"exit_code"`
	// Refused is true if a gate refused the run; Problem then says why.
	Refused bool             `json:"refused,omitzero"`
	Problem *problem.Problem `json:"problem,omitempty"`
	// Findings are what the checker found wrong with a Lex program, less the last FindingsOmitted.
	Findings        []lexicon.Finding `json:"findings,omitempty"`
	FindingsOmitted int               `json:"findings_omitted,omitzero"`
	// StaticCheck is empty until the run is admitted. Effects and Hosts are what a check of Lex found.
	StaticCheck event.Check `json:"static_check,omitzero"`
	Effects     []string    `json:"effects,omitempty"`
	Hosts       []string    `json:"net_hosts,omitempty"`

	ManifestID digest.Digest `json:"manifest_id,omitzero"`
	// Image is the image as the manifest names it, and ImageDigest what that was pinned to.
	Image       manifest.Image `json:"image,omitzero"`
	ImageDigest digest.Digest  `json:"image_digest,omitzero"`
	Host        host.ID        `json:"host,omitzero"`
	// Rung is that of the box which ran the program, and so of its output.
	Rung             manifest.Rung `json:"rung,omitzero"`
	SecurityBoundary bool          `json:"security_boundary"`
	Limits           host.Limits   `json:"limits,omitzero"`
	Reprovisions     uint64        `json:"reprovisions"`
	Checkpoints      uint64        `json:"checkpoints"`

	CommandsUsed uint64 `json:"commands_used"`
	APICallsUsed uint64 `json:"api_calls_used"`
	// MoneySpentCents is MoneySpentMillionths, rounded up.
	MoneySpentCents      uint64 `json:"money_spent_cents"`
	MoneySpentMillionths uint64 `json:"money_spent_millionths"`
	// UnsettledCalls counts the model calls that reported no usage or had no
	// price. Each is charged at its worst case, if it has one.
	UnsettledCalls uint64 `json:"unsettled_calls"`
	// Denied lists what the gateway refused, in the order of its first refusal.
	Denied []Denial `json:"denied"`

	// Parent is set for a run that a box asked for, and Tool if that was a call of a tool.
	Parent event.RunID       `json:"parent,omitzero"`
	Tool   manifest.ToolName `json:"tool,omitzero"`
	// Capsule is the run's program, if that is a capsule which has passed the gates.
	Capsule *event.Installed    `json:"capsule,omitempty"`
	Revoked []manifest.ToolName `json:"revoked,omitempty"`
	Family

	RequestedAt time.Time `json:"requested_at"`
	StartedAt   time.Time `json:"started_at,omitzero"`
	EndedAt     time.Time `json:"ended_at,omitzero"`

	AuditEntries uint64        `json:"audit_entries"`
	AuditHead    digest.Digest `json:"audit_head"`
	// AuditVerified is true if every entry links up to a genuine seal.
	AuditVerified bool `json:"audit_verified"`
	// AuditAuthenticated is true if, as well, the seal's key was known beforehand.
	AuditAuthenticated bool `json:"audit_authenticated"`

	// Run is the whole fold of the chain's accepted events.
	Run fold.Run `json:"-"`
}

// Ended reports whether the run has an outcome.
func (s Status) Ended() bool { return s.Phase == fold.Ended }

// ExitStatus is what `bailey run` exits with for a run that has ended.
func (s Status) ExitStatus() int { return s.Run.ExitStatus() }

func statusOf(run fold.Run) Status {
	const millionthsPerCent = 10_000
	money := run.Used.MoneyMillionths
	s := Status{
		RunID: run.Key.Run, Tenant: run.Key.Tenant, Phase: run.Phase, Command: run.Request.Program.Command(),
		Image: run.Request.Manifest.Image, ImageDigest: run.Request.Image().Pin(),
		Reprovisions: run.Reprovisions, Checkpoints: run.Checkpoints,
		CommandsUsed: run.Used.Commands, APICallsUsed: run.Used.APICalls,
		MoneySpentMillionths: money, MoneySpentCents: money/millionthsPerCent + min(money%millionthsPerCent, 1),
		RequestedAt: run.RequestedAt, StartedAt: run.StartedAt, EndedAt: run.EndedAt, Revoked: run.Revoked, Run: run,
	}
	if s.Idle = run.Request.Program.Idle; s.Idle {
		s.Command = []string{}
	}
	if parent := run.Request.Parent; parent != nil {
		s.Parent, s.Tool = parent.Run, parent.Tool
	}
	if installed, found := run.Installed(""); found {
		s.Capsule = &installed
	}
	if admitted := run.Admission; admitted != nil {
		s.ManifestID, s.StaticCheck, s.Effects, s.Hosts = admitted.ManifestID, admitted.Check, admitted.Effects, admitted.Hosts
	}
	if refused := run.Refused; refused != nil {
		s.Findings, s.FindingsOmitted = refused.Findings, refused.FindingsOmitted
	}
	if box := run.Started; box != nil {
		s.Host, s.Rung, s.SecurityBoundary, s.Limits = box.Holder.Host, box.Rung, box.SecurityBoundary, box.Limits
	}
	if end := run.End; end != nil {
		s.Outcome, s.ExitCode, s.Refused, s.Problem = end.Outcome, end.ExitCode, end.Refused, end.Problem
	}
	return s
}
