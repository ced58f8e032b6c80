// Package door carries visits between a client and the perimeter that has a
// run's box. They travel as NATS requests, so no stream stores a keystroke or a
// file, and the chain gets their hashes.
//
// A body is a line of JSON, and then plain bytes. The perimeter signs each answer
// for the very request that it answers.
//
//	knock   an order; nothing happens yet, and the answer names a visit and a hall
//	read    the next batch of output, or the end; the first read starts the visit
//	write   input, from an offset
//	steer   a signal or a new size
//	leave   ends the visit, if it is not over
//	resize  a new size for the terminal of the run's own program
//
// Knock and resize go to the run's porch, and the rest to the hall, which is one
// box's alone. Reads and writes are numbered and may be sent again, so a visit
// outlasts a lost message and never happens twice.
package door

import (
	"bytes"
	"encoding/json"
	"fmt"
	"time"

	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/visit"
)

const (
	// version is raised by a change that an older side would misread.
	version = 1
	porch   = "porch"
	// hold is the longest that the perimeter keeps a request waiting, and patience how long a client gives it.
	hold     = 2 * time.Second
	patience = hold + 3*time.Second
	// batchSize is the most of each stream in one message.
	batchSize = event.MaxChunkSize
)

type verb string

const (
	knock  verb = "knock"
	read   verb = "read"
	write  verb = "write"
	steer  verb = "steer"
	leave  verb = "leave"
	resize verb = "resize"
)

// id names a visit. Its client is attached to it as a reader is to a run, which is how its death is noticed.
type id = event.RunID

type request struct {
	Version int  `json:"version"`
	Verb    verb `json:"verb"`
	// Nonce keeps the answer to one knock from serving another.
	Nonce string       `json:"nonce,omitempty"`
	Order *visit.Order `json:"order,omitempty"`
	Visit id           `json:"visit,omitempty"`
	// Batch is how many the client has had.
	Batch uint64 `json:"batch,omitzero"`
	// Offset is where the bytes of a write belong. With none, it marks the end of input.
	Offset uint64      `json:"offset,omitzero"`
	Steer  visit.Steer `json:"steer,omitzero"`
}

type answer struct {
	Problem *problem.Problem `json:"problem,omitempty"`
	Visit   id               `json:"visit,omitempty"`
	Hall    string           `json:"hall,omitempty"`
	Attempt event.Attempt    `json:"attempt,omitzero"`
	// Later means that the same is to be asked again.
	Later bool `json:"later,omitzero"`
	// Stdout is how many of the bytes are that. The rest are stderr.
	Stdout int  `json:"stdout,omitzero"`
	End    *End `json:"end,omitempty"`
}

// End is how a visit ended.
type End struct {
	// ExitCode is nil if the visit was refused or cut short, and Problem then says why.
	ExitCode *int             `json:"exit_code,omitempty"`
	Problem  *problem.Problem `json:"problem,omitempty"`
	// Denials are what the box was refused meanwhile.
	Denials []event.EffectDenied `json:"denials,omitempty"`
	// Tool is the child run of a tool's call.
	Tool *wire.Report `json:"tool,omitempty"`
}

func encode[Head request | answer](head Head, data ...[]byte) []byte {
	line, _ := json.Marshal(head) // These types always can be.
	return bytes.Join(append([][]byte{line, {'\n'}}, data...), nil)
}

func decode[Head request | answer](body []byte) (head Head, data []byte, err error) {
	line, data, _ := bytes.Cut(body, []byte{'\n'})
	err = json.Unmarshal(line, &head)
	return head, data, err
}

// signedFor is what the signature on an answer binds it to.
func signedFor(subject string, request []byte) string {
	return fmt.Sprintf("%s %s", subject, digest.Of(request))
}
