// Package manifest is the document that holds all of a run's authority.
package manifest

import "github.com/bailey-runtime/bailey/schemas/grant"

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
	// Mounts are host paths that the box sees, read-only, at the same path.
	Mounts []Mount `json:"mounts,omitempty"`
	// AllowNoBoundary lets what runs under this manifest name a rung that is
	// no security boundary.
	AllowNoBoundary bool `json:"allow_no_boundary,omitzero"`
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

// Resources is what a box may hold at one time. Zero means not stated.
type Resources struct {
	Memory Bytes  `json:"memory,omitzero"`
	CPUs   CPUs   `json:"cpus,omitzero"`
	Pids   uint32 `json:"pids,omitzero"`
	Disk   Bytes  `json:"disk,omitzero"`
}

// Bytes is a size.
type Bytes uint64

// CPUs is processor time, in thousandths of a core.
type CPUs uint32

// Recovery is how a run survives the death of its box.
type Recovery struct {
	CheckpointEverySecs *uint64 `json:"checkpoint_every_secs,omitempty"`
	MaxReprovisions     *uint64 `json:"max_reprovisions,omitempty"`
}

// Mount is a clean, absolute path on the host.
type Mount string
