// Package manifest is the document that holds all of a run's authority.
//
// Parse reads one, Narrow checks it against a ceiling, and Inherit fills in what
// it omitted. What runs, and what is the parent of anything further, is the
// result of Inherit.
package manifest

import (
	"math"
	"time"

	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/grant"
)

// Manifest is a run's goal, grant, budget and isolation floor. A nil or empty
// field was omitted; Inherit fills those in.
type Manifest struct {
	Goal      Goal        `json:"goal,omitzero"`
	Grant     grant.Grant `json:"grant"`
	Budget    Budget      `json:"budget,omitzero"`
	Floor     Floor       `json:"isolation_floor,omitzero"`
	Rung      Rung        `json:"rung,omitzero"`
	Resources Resources   `json:"resources,omitzero"`
	Recovery  Recovery    `json:"recovery,omitzero"`
	// Labels are those that the box's host must have.
	Labels Labels `json:"labels,omitempty"`
	// Egress is where the box may connect under network Allowlist. Under
	// network Full it adds addresses that are not public.
	Egress []egress.Entry `json:"egress,omitempty"`
	Edge
	// Image is the box's root. Without one, that is the rung's own.
	Image Image `json:"image,omitempty"`
	// Mounts are host paths that the box sees, read-only, at the same path.
	Mounts []Mount `json:"mounts,omitempty"`
	// AllowNoBoundary lets what runs under this manifest name a rung that is
	// no security boundary.
	AllowNoBoundary bool `json:"allow_no_boundary,omitzero"`
	// Tools are what the box may call, each with no more authority than the box has.
	Tools map[ToolName]Tool `json:"tools,omitempty"`
	// Signers are those whose capsules the run trusts.
	Signers []Signer `json:"signers,omitempty"`
	// Actuation is nil if no actuator may be driven.
	Actuation *Actuation `json:"actuation,omitempty"`
}

// EgressPolicy is everywhere outside the box that m lets a program connect.
func (m Manifest) EgressPolicy() egress.Policy {
	switch m.Grant.Network {
	case grant.NetworkAllowlist:
		return egress.Policy{Entries: m.Egress}
	case grant.NetworkFull:
		return egress.Policy{Public: true, Entries: m.Egress}
	default:
		return egress.Policy{}
	}
}

// Goal is what the run is for.
type Goal struct {
	Description string `json:"description"`
	// DoneSignal, if set, must appear on stdout for the goal to count as met.
	DoneSignal *string `json:"done_signal,omitempty"`
}

// Budget is what a run may use up. Zero means that none is allowed.
type Budget struct {
	WallClockSecs *uint64 `json:"wall_clock_secs,omitempty"`
	MaxCommands   *uint64 `json:"max_commands,omitempty"`
	MaxMoneyCents *uint64 `json:"max_money_cents,omitempty"`
	MaxAPICalls   *uint64 `json:"max_api_calls,omitempty"`
}

// Unlimited is the value of a budget field that nothing bounds.
const Unlimited uint64 = math.MaxUint64

// WallClock is the time that a run may take: an hour if that is not stated.
func (b Budget) WallClock() time.Duration {
	return duration(valueOr(b.WallClockSecs, defaultWallClockSecs))
}

// Resources is what a box may hold at one time. Zero means not stated.
type Resources struct {
	Memory Bytes  `json:"memory,omitzero"`
	CPUs   CPUs   `json:"cpus,omitzero"`
	Pids   uint32 `json:"pids,omitzero"`
	Disk   Bytes  `json:"disk,omitzero"`
}

// Recovery is how a run survives the death of its box.
type Recovery struct {
	CheckpointEverySecs *uint64 `json:"checkpoint_every_secs,omitempty"`
	MaxReprovisions     *uint64 `json:"max_reprovisions,omitempty"`
}

// CheckpointEvery is the time between periodic checkpoints, or zero for none.
func (r Recovery) CheckpointEvery() time.Duration {
	return duration(valueOr(r.CheckpointEverySecs, defaultCheckpointEverySecs))
}

// duration saturates at a century, which leaves room to add it to a date.
func duration(secs uint64) time.Duration {
	const century = 100 * 365 * 24 * 60 * 60
	return time.Duration(min(secs, century)) * time.Second
}

// Mount is a clean, absolute path on the host.
type Mount string
