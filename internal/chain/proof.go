package chain

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/bailey-runtime/bailey/internal/merkle"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

const proofMember = `,"proof":`

// Placed says where in the log a seal is, and on whose word.
type Placed struct {
	merkle.Checkpoint
	Index  uint64          `json:"index"`
	Signer trust.PublicKey `json:"signer"`
	// Note is the checkpoint as it was signed.
	Note string `json:"checkpoint"`
}

// Place checks the proof of a seal's line.
func Place(seal []byte, proof event.Inclusion) (*Placed, error) {
	checkpoint, err := merkle.Check(proof, merkle.LeafHash(seal))
	if err != nil {
		return nil, fmt.Errorf("the seal's proof does not hold: %w", err)
	}
	return &Placed{Checkpoint: checkpoint, Index: proof.Index, Signer: proof.Key, Note: proof.Checkpoint}, nil
}

// WithProof returns a seal's line as an export has it.
func WithProof(seal []byte, proof event.Inclusion) ([]byte, error) {
	text, err := event.Marshal(event.SealProved{Inclusion: proof})
	return slices.Concat(bytes.TrimSuffix(seal, []byte("}")), []byte(proofMember), text, []byte("}")), err
}

// nextExported is Next for a line of an export, where the seal may carry a proof.
func (h Head) nextExported(line []byte) (Head, error) {
	// Only a seal can follow the run's end. An entry may hold these bytes in its event.
	at := -1
	if h.Ended {
		at = bytes.Index(line, []byte(proofMember))
	}
	if at < 0 {
		next, _, err := h.Next(line)
		return next, err
	}
	seal := slices.Concat(line[:at], []byte("}"))
	next, _, err := h.Next(seal)
	if err != nil {
		return h, err
	}
	var carried struct{ Proof event.Inclusion }
	if err := json.Unmarshal(line, &carried); err != nil {
		return h, fmt.Errorf("the seal's proof cannot be read: %w", err)
	}
	if want, err := WithProof(seal, carried.Proof); err != nil || !bytes.Equal(line, want) {
		return h, errors.New("the seal's line holds something other than the seal and its proof")
	}
	if next.Placed, err = Place(seal, carried.Proof); err != nil {
		return h, err
	}
	return next, nil
}
