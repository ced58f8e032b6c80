package client

import (
	"github.com/bailey-runtime/bailey/schemas/capsule"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/manifest"
)

// Installation is what the checker found of a run's own capsule. It is zero
// unless the run has one that passed every gate. The names in JSON are lex-os's.
type Installation struct {
	Installed bool `json:"installed,omitzero"`
	// Ran is true once a box has been started for it.
	Ran bool `json:"ran,omitzero"`
	// Artifact is NAME@VERSION.
	Artifact    string          `json:"artifact,omitzero"`
	ContentHash digest.Digest   `json:"content_hash,omitzero"`
	ContractID  digest.Digest   `json:"contract_id,omitzero"`
	Signer      manifest.Signer `json:"signer,omitzero"`
	// The grants are written like "fs=read-only net=allowlist exec=none".
	ConsumerGrant   string         `json:"consumer_grant,omitzero"`
	EffectiveGrant  string         `json:"effective_grant,omitzero"`
	EffectiveEgress []egress.Entry `json:"effective_egress,omitzero"`
	Floor           manifest.Floor `json:"isolation_floor,omitzero"`
}

// Installation says what the run's capsule is, and what it was given.
func (s Status) Installation() Installation {
	run, installed := s.Run, s.Capsule
	if installed == nil {
		return Installation{}
	}
	effective := run.Manifest()
	return Installation{
		Installed: true, Ran: run.Started != nil, Artifact: capsule.Artifact{Name: installed.Name, Version: installed.Version}.String(),
		ContentHash: installed.ContentHash, ContractID: installed.ContractID, Signer: installed.Signer,
		ConsumerGrant: run.Request.Manifest.Grant.String(), EffectiveGrant: effective.Grant.String(),
		EffectiveEgress: append([]egress.Entry{}, effective.Egress...), Floor: effective.Floor,
	}
}
