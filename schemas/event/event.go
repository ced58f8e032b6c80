// Package event is what travels on the bus: subjects, and structured-mode
// CloudEvents with their payloads. Each type has a JSON Schema in package schemas.
package event

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	cloudevents "github.com/cloudevents/sdk-go/v2/event"

	"github.com/bailey-runtime/bailey/schemas/trust"
)

// ContentType is the Content-Type header of every event on the bus.
const ContentType = "application/cloudevents+json"

// MaxSize is the most that the stream of runs takes in one message.
const MaxSize = 448 << 10

// Event is a decoded CloudEvent.
type Event struct {
	ID string
	// Writer is the service that wrote the event, or "" for a client.
	Writer trust.Service
	// Time is the writer's own. A client's event may have none.
	Time  time.Time
	Trace Trace
	Data  Data
	// Raw is the payload as it was written.
	Raw json.RawMessage
}

// Malformed stands for a run.requested event whose payload cannot be read. It
// still opens a run, so that the refusal reaches whoever sent it.
type Malformed struct{ Err error }

func (Malformed) kind() Kind { return RunRequested{}.kind() }

// About is the run that an event is about, and the trace that it is part of.
type About struct {
	Key   Key
	Trace Trace
}

// Encode writes data as a CloudEvent about a run, in no trace.
func Encode(key Key, writer trust.Service, now time.Time, data Data) ([]byte, error) {
	return About{Key: key}.Encode(writer, now, data)
}

// Encode writes data as a CloudEvent. A service's event is a span of its own, whose id is the event's.
func (a About) Encode(writer trust.Service, now time.Time, data Data) ([]byte, error) {
	key, trace := a.Key, ParseTrace(string(a.Trace))
	payload, err := Marshal(data)
	if err != nil {
		return nil, fmt.Errorf("encoding %s: %w", TypeOf(data), err)
	}
	ce := cloudevents.New()
	ce.SetID(newID())
	if _, request := data.(RunRequested); request {
		ce.SetID(string(key.Run))
	}
	ce.SetSource("/bailey/client")
	if writer != "" {
		ce.SetSource("/bailey/" + string(writer))
	}
	if trace != "" {
		if writer != "" {
			trace = trace.span(ce.ID())
		}
		ce.SetExtension(traceAttribute, string(trace))
	}
	ce.SetType(string(TypeOf(data)))
	ce.SetTime(now.UTC())
	if key != (Key{}) {
		ce.SetSubject(key.String())
	}
	ce.SetDataContentType(cloudevents.ApplicationJSON)
	ce.DataEncoded = payload
	return ce.MarshalJSON()
}

// Marshal writes a payload on one line, leaving < > and & as they are.
func Marshal(data Data) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(data)
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), err
}

// Decode reads an event that this writer, or a client if there is none, wrote
// about a run. It does not check who really wrote it.
func Decode(key Key, writer trust.Service, body []byte) (e Event, err error) {
	// The SDK panics on some bodies. One such message would stop every service, at every start.
	defer func() {
		if thrown := recover(); thrown != nil {
			e, err = Event{}, fmt.Errorf("it cannot be read as a CloudEvent: %.200v", thrown)
		}
	}()
	if !utf8.Valid(body) || !json.Valid(body) {
		return Event{}, errors.New("it is not a structured-mode CloudEvent: it is not JSON in UTF-8")
	}
	if writer == "" && deeperThan(maxDepth, body) {
		return Event{}, fmt.Errorf("it is nested more than %d deep", maxDepth)
	}
	ce, err := envelope(body)
	if err != nil {
		return Event{}, err
	}
	at := slices.IndexFunc(kinds, func(k Kind) bool { return k.Type == Type(ce.Type()) })
	if at < 0 || !kinds[at].writtenBy(writer) {
		return Event{}, fmt.Errorf("the type %.80q does not belong on this subject", ce.Type())
	}
	e = Event{ID: ce.ID(), Writer: writer, Time: ce.Time(), Raw: ce.Data()}
	if text, ok := ce.Extensions()[traceAttribute].(string); ok {
		e.Trace = ParseTrace(text)
	}
	if e.Raw == nil {
		e.Raw = json.RawMessage("{}")
	}
	if _, request := kinds[at].Zero.(RunRequested); request {
		e.Data = decodeRequest(key, e, body)
		return e, nil
	}
	if e.Data, err = kinds[at].decode(e.Raw); err != nil {
		return Event{}, fmt.Errorf("its data is not that of %s: %w", ce.Type(), err)
	}
	return e, nil
}

func envelope(body []byte) (ce cloudevents.Event, err error) {
	if err := ce.UnmarshalJSON(body); err != nil {
		return ce, fmt.Errorf("it is not a CloudEvent: %w", err)
	}
	if err := ce.Validate(); err != nil {
		return ce, fmt.Errorf("it is not a valid CloudEvent: %w", err)
	}
	return ce, nil
}
