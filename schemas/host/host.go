package host

import (
	"time"

	"github.com/bailey-runtime/bailey/internal/lazy"
	"github.com/bailey-runtime/bailey/schemas/manifest"
)

// ID names one perimeter's state directory, and so outlives its restarts.
type ID string

var validID = lazy.Regexp(`^[a-z0-9][a-z0-9-]{0,62}$`)

// Valid reports whether id is safe in a subject, a key and a path.
func (id ID) Valid() bool { return validID().MatchString(string(id)) }

// Process names one run of a perimeter's process.
type Process string

// Holder names one process on one host. A restart is a new holder.
type Holder struct {
	Host    ID      `json:"host"`
	Process Process `json:"process"`
}

// LeaseVersion is the version of the Lease format.
const LeaseVersion = 1

// Lease is a perimeter's claim to be alive, with what it offers.
type Lease struct {
	Version int    `json:"version"`
	Holder  Holder `json:"holder"`
	// Renewal counts up, so that an old lease cannot be passed off as new.
	Renewal      uint64 `json:"renewal"`
	PeriodMillis uint32 `json:"period_ms"`
	Offer        Offer  `json:"offer"`
	Activity
	// Released means that the holder has no box and will start none. The offer stays, as what the host had.
	Released bool `json:"released,omitzero"`
}

// Activity is what a holder is doing. It is for people: placement goes by the runs' own events.
type Activity struct {
	// Load counts each box until it has been removed.
	Load Load `json:"load"`
	// Roster is the serial of the operator's latest change that the holder has acted on.
	Roster uint64 `json:"roster_serial,omitzero"`
}

// Period is how long the holder may go unheard before it counts as lost.
func (l Lease) Period() time.Duration { return time.Duration(l.PeriodMillis) * time.Millisecond }

// Offer is what a host can do.
type Offer struct {
	Rungs []RungOffer `json:"rungs"`
	// Network is true if the host can give a box a way out.
	Network  bool     `json:"network"`
	Capacity Capacity `json:"capacity"`
	// BoxMemory, if set, is what a box that states no memory is limited to and counted as.
	// Otherwise such a box may take most of the host's, and counts for none.
	BoxMemory manifest.Bytes  `json:"box_memory,omitzero"`
	Labels    manifest.Labels `json:"labels,omitempty"`
}

// Capacity is what all of a host's boxes may take together.
type Capacity struct {
	Boxes  uint32         `json:"boxes"`
	Memory manifest.Bytes `json:"memory"`
	CPUs   manifest.CPUs  `json:"cpus"`
}

// Limits are the resource limits in force on a box. Zero means none.
type Limits struct {
	Resources manifest.Resources `json:"resources"`
	// By says how each of them is enforced.
	By Enforcements `json:"enforced_by"`
}
