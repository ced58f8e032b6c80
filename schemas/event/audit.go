package event

import (
	"encoding/json"
	"time"

	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

// ChainVersion is the version of the entry and seal formats.
const ChainVersion = 1

// Verdict is what the fold made of a message.
type Verdict string

// The verdicts. Only an accepted entry is a receipt.
const (
	Accepted Verdict = "accepted"
	// Void is a genuine event that changes nothing: late, stale or repeated.
	Void Verdict = "void"
	// Rejected is a message that is malformed, unsigned or foreign.
	Rejected Verdict = "rejected"
)

// Stored identifies a message in a stream.
type Stored struct {
	Subject  string        `json:"subject"`
	Sequence uint64        `json:"stream_seq"`
	Bytes    int           `json:"bytes"`
	SHA256   digest.Digest `json:"sha256"`
}

// Entry is one link of a run's chain.
type Entry struct {
	Version int `json:"v"`
	Key
	Seq      uint64        `json:"seq"`
	PrevHash digest.Digest `json:"prev_hash"`
	// Time is when the bus stored the message.
	Time    time.Time `json:"time"`
	Message Stored    `json:"message"`
	Verdict Verdict   `json:"verdict"`
	Reason  string    `json:"reason,omitempty"`
	// Event is the CloudEvent on one line. A rejected message is not copied.
	Event json.RawMessage `json:"event,omitempty"`
	// Signature is the one that the event's writer gave it.
	Signature trust.Signature `json:"signature,omitempty"`
	// Hash covers the bytes of all the members above. It is always the last.
	Hash digest.Digest `json:"hash,omitzero"`
}

// Seal closes a chain, so that one with its tail cut off does not verify.
type Seal struct {
	Version int `json:"v"`
	Key
	Entries uint64        `json:"entries"`
	Head    digest.Digest `json:"head"`
	// Signature is the auditor's, over the members above.
	Signature trust.Signature `json:"seal"`
}

// Headers of a message on an audit subject. They let runs be listed without
// reading their chains. They are not signed, so they are only hints.
const (
	// TypeHeader is the type of the event in the body.
	TypeHeader = "Bailey-Type"
	// OpenedHeader is the sequence of the run's request in the stream of runs.
	OpenedHeader = "Bailey-Opened"
	// ChildHeader is set if the run's request names a parent.
	ChildHeader = "Bailey-Child"
)
