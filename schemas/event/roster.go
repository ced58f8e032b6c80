package event

import (
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

// No tenant can be named _fleet, so these belong to no run.
const (
	// RosterSubject carries the operator's changes, in order with the runs' events.
	RosterSubject = "bailey.event._fleet.roster.operator"
	// KeysSubject carries the auditor's copies of the changes that name a key,
	// for readers of the audit stream. Their signatures stay those made for RosterSubject.
	KeysSubject = "bailey.audit._fleet.keys"
)

// RosterChanged replaces all that is known of one tenant, member or host.
type RosterChanged struct {
	// Serial rises with each change, so that an old one cannot be published again.
	Serial uint64       `json:"serial"`
	Tenant *TenantTerms `json:"tenant,omitempty"`
	Member *Member      `json:"member,omitempty"`
	Host   *HostState   `json:"host,omitempty"`
}

// TenantTerms are what the operator allows a tenant.
type TenantTerms struct {
	Name    Tenant            `json:"name"`
	Ceiling manifest.Manifest `json:"ceiling"`
	// MaxRuns is how many of its runs may hold a box at one time. Zero means no quota.
	MaxRuns uint32 `json:"max_runs,omitzero"`
	// QueueSecs is how long a run may wait for its first box. Zero means the resolver's default.
	QueueSecs uint32 `json:"queue_secs,omitzero"`
	// RetainSecs is how long a run's output and files outlast it. Zero means until gc.
	RetainSecs uint32 `json:"retain_secs,omitzero"`
	// Revoked stops its runs and refuses new ones.
	Revoked bool `json:"revoked,omitzero"`
}

// Member is one signing key of a service.
type Member struct {
	Service trust.Service `json:"service"`
	// Name is, for a perimeter, the only host that the key may speak for.
	Name string          `json:"name"`
	Key  trust.PublicKey `json:"key"`
	// Revoked is for good. What the key signed before still counts.
	Revoked bool `json:"revoked,omitzero"`
}

// HostState is what the operator wants of a host.
type HostState struct {
	ID host.ID `json:"id"`
	// Draining moves its runs elsewhere, and gives it no new ones.
	Draining bool `json:"draining,omitzero"`
}
