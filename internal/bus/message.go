package bus

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

// Message is a message as a stream holds it. Anyone may have written it.
type Message struct {
	Subject string
	Seq     uint64
	Time    time.Time
	Header  nats.Header
	Data    []byte
}

// Signature is what the message claims to be signed with.
func (m Message) Signature() trust.Signature { return trust.Signature(m.Header.Get(trust.Header)) }

// Stored identifies the message for the record.
func (m Message) Stored() event.Stored {
	return event.Stored{Subject: printable.Clip(m.Subject, 256), Sequence: m.Seq, Bytes: len(m.Data), SHA256: digest.Of(m.Data)}
}

// SignedBy checks that the service signed the message for its subject, with a key that counts at this position.
func (m Message) SignedBy(keys trust.Verifier, service trust.Service, at trust.Position) error {
	signer, err := m.Signer()
	if err != nil {
		return err
	}
	return keys.Vouch(trust.Claim{Service: service, Key: signer, At: at})
}

// Open authenticates and decodes an event about a run. The key is set, even
// with an error, if the subject names a run. The event is shared, as Decode's is.
func (m Message) Open(keys trust.Verifier) (event.Key, event.Event, error) {
	key, writer, err := event.ParseSubject(m.Subject)
	if err != nil {
		return key, event.Event{}, err
	}
	read := m.reading()
	if writer == "" {
		e, err := read.decode(m)
		return key, e, err
	}
	signer, err := read.verify(m)
	if err != nil {
		return key, event.Event{}, err
	}
	e, undecoded := read.decode(m)
	if err := cmp.Or(keys.Vouch(m.claim(writer, signer, e.Data)), undecoded); err != nil {
		return key, event.Event{}, err
	}
	return key, e, nil
}

func (m Message) claim(writer trust.Service, signer trust.PublicKey, data event.Data) trust.Claim {
	claim := trust.Claim{Service: writer, Key: signer, At: trust.Position(m.Seq)}
	switch data := data.(type) {
	case event.Entry:
		claim.At = trust.Position(data.Message.Sequence)
	case event.Seal, event.SealProved:
		claim.At = trust.Ever
	case interface{ Speaker() host.ID }:
		// The supervisor speaks of a box too, but not for its host.
		if writer == trust.Perimeter {
			claim.Host = string(data.Speaker())
		}
	}
	return claim
}

// Folding pairs the event that Open returned with what the fold needs of its message.
func (m Message) Folding(e event.Event) fold.Input {
	return fold.Input{Event: e, Stored: m.Time, SHA256: digest.Of(m.Data), Position: trust.Position(m.Seq)}
}

// Signed makes a message that says who wrote it.
func Signed(signer trust.Signer, subject string, body []byte) *nats.Msg {
	msg := nats.NewMsg(subject)
	msg.Data = body
	signature := signer.Sign(subject, body)
	msg.Header.Set(trust.Header, string(signature))
	own := memo.of(subject, body, signature)
	own.verifying.Do(func() { own.signer = signer.Public() })
	return msg
}

// SignedEvent makes the message for one of a service's events.
func SignedEvent(signer trust.Signer, subject string, about event.About, data event.Data) (*nats.Msg, error) {
	body, err := about.Encode(signer.Service(), time.Now(), data)
	if err != nil {
		return nil, err
	}
	msg := Signed(signer, subject, body)
	msg.Header.Set("Content-Type", event.ContentType)
	return msg, nil
}

// ClientEvent makes the message for what a client asks of a run.
func ClientEvent(about event.About, data event.Data) (msg *nats.Msg, err error) {
	msg = nats.NewMsg(about.Key.RequestSubject())
	msg.Header.Set("Content-Type", event.ContentType)
	msg.Data, err = about.Encode("", time.Now(), data)
	return msg, err
}

// ChunkMessage makes the message for a chunk of input or output.
func ChunkMessage(subject string, chunk event.Chunk) *nats.Msg {
	msg := nats.NewMsg(subject)
	msg.Data = chunk.Data
	msg.Header.Set(event.StreamHeader, string(chunk.Stream))
	msg.Header.Set(event.AttemptHeader, strconv.FormatUint(uint64(chunk.Attempt), 10))
	msg.Header.Set(event.OffsetHeader, strconv.FormatUint(chunk.Offset, 10))
	return msg
}

func (m Message) chunk() (event.Chunk, error) {
	attempt, attemptErr := strconv.ParseUint(m.Header.Get(event.AttemptHeader), 10, 32)
	offset, offsetErr := strconv.ParseUint(m.Header.Get(event.OffsetHeader), 10, 64)
	if attemptErr != nil || offsetErr != nil {
		return event.Chunk{}, fmt.Errorf("its %s and %s headers are not both numbers", event.AttemptHeader, event.OffsetHeader)
	}
	return event.Chunk{
		Attempt: event.Attempt(attempt), Stream: event.Stream(m.Header.Get(event.StreamHeader)), Offset: offset, Data: m.Data,
	}, nil
}

// Input reads a chunk of stdin.
func (m Message) Input() (event.Chunk, error) {
	chunk, err := m.chunk()
	if err == nil && chunk.Stream != event.StreamStdin {
		err = errors.New("its " + event.StreamHeader + " header is not stdin")
	}
	return chunk, err
}

// Output authenticates and reads a chunk of stdout or stderr.
func (m Message) Output(keys trust.Verifier) (event.Chunk, error) {
	chunk, err := m.chunk()
	if err != nil {
		return chunk, err
	}
	return chunk, m.Signature().Check(keys, trust.Claim{Service: trust.Perimeter, At: trust.Ever}, chunk.Context(m.Subject), chunk.Data)
}
