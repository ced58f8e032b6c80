package event

import (
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

// HeadSubject carries the signed heads of the Merkle log over all chains.
const HeadSubject = "bailey.audit._fleet.head"

// Inclusion proves that a leaf is in the log.
type Inclusion struct {
	// Index is the leaf's place in the log, from 0.
	Index uint64 `json:"index"`
	// Hashes is the audit path of RFC 6962, from the leaf's sibling up.
	Hashes []digest.Digest `json:"hashes"`
	// Checkpoint is the tree's head, as a signed note in the C2SP checkpoint format.
	Checkpoint string `json:"checkpoint"`
	// Key signed the checkpoint. After a takeover it is not the key that made the seal.
	Key trust.PublicKey `json:"key"`
}

// SealProved follows a seal, and places it in the log. It is no line of the chain.
type SealProved struct {
	Inclusion
}

// LogSigned is a head of the log, with the proof of its newest leaf. That is all that it takes to extend the tree.
type LogSigned struct {
	Inclusion
	// Leaf is the newest leaf's hash, and Sequence its place in the audit stream.
	Leaf     digest.Digest `json:"leaf_hash"`
	Sequence uint64        `json:"stream_seq"`
}

func (SealProved) kind() Kind { return kindOf[SealProved]("seal.proved", trust.Auditor) }
func (LogSigned) kind() Kind  { return kindOf[LogSigned]("log.signed", trust.Auditor) }

// Sealed reports whether a chain is sealed if the last message on its subject has this type.
func (t Type) Sealed() bool { return t == TypeOf(Seal{}) || t == TypeOf(SealProved{}) }
