package event

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// maxDepth keeps a client's event readable by any JSON parser, also once it
// is nested in an entry and that entry in an event.
const maxDepth = 32

// decodeRequest is stricter than encoding/json. An unknown field may be a
// limit that this version would not enforce, and a repeated one would let the
// record say one thing to its reader and another to the perimeter.
func decodeRequest(key Key, e Event, body []byte) Data {
	malformed := func(err error) Data {
		if _, described := errors.AsType[*problem.Problem](err); !described {
			err = problem.Invalid(BadRequest, "the request is malformed: %v", err).
				Fix("see schemas/json/bailey.run.requested.v1.schema.json")
		}
		return Malformed{Err: err}
	}
	if len(body) > MaxRequestSize {
		return malformed(problem.Invalid(BadRequest, "the request is %d bytes, and the limit is %s", len(body), manifest.Bytes(MaxRequestSize)).
			Fix("move long arguments and variables into files in the workspace, and pack a Lex program's sources"))
	}
	if e.ID != string(key.Run) {
		return malformed(problem.Invalid(BadRequest, "the request's id is %.80q, but its subject names the run %q", e.ID, key.Run).
			Fix("use the run id as the event's id"))
	}
	if err := ambiguous(json.NewDecoder(bytes.NewReader(body)), inFields); err != nil {
		return malformed(err)
	}
	// The outer field hides the inner one, to tell a missing manifest from an empty one.
	var request struct {
		RunRequested
		Manifest *manifest.Manifest `json:"manifest"`
	}
	decoder := json.NewDecoder(bytes.NewReader(e.Raw))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&request); err != nil {
		return malformed(err)
	}
	if request.Manifest == nil {
		return malformed(errors.New("it has no manifest"))
	}
	request.RunRequested.Manifest = *request.Manifest
	return request.RunRequested
}

// scope says what the names of an object are.
type scope uint8

const (
	inFields scope = iota
	// inLex holds fields too, and among them the user's own data.
	inLex
	// inData holds the paths of files, and the keys of arguments.
	inData
	// inManifest is left to the manifest's own parser.
	inManifest
)

func (s scope) within(name string) scope {
	switch {
	case s == inFields && name == "manifest":
		return inManifest
	case s == inFields && name == "lex":
		return inLex
	case s == inLex && (name == "files" || name == "args"):
		return inData
	default:
		return s
	}
}

// ambiguous reads one value, and reports a name that is repeated or that
// encoding/json would match to a field of another spelling.
func ambiguous(in *json.Decoder, s scope) error {
	in.UseNumber()
	token, err := in.Token()
	if err != nil || token != json.Delim('{') && token != json.Delim('[') {
		return err
	}
	seen := map[string]bool{}
	for in.More() {
		var name string
		if token == json.Delim('{') {
			nameToken, err := in.Token()
			if err != nil {
				return err
			}
			name, _ = nameToken.(string)
			switch {
			case s == inManifest:
			case seen[name]:
				return fmt.Errorf("the name %.40q is repeated", name)
			case s != inData && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_") != "":
				return fmt.Errorf("the field %.40q is not in lower case", name)
			}
			seen[name] = true
		}
		if err := ambiguous(in, s.within(name)); err != nil {
			return err
		}
	}
	_, err = in.Token()
	return err
}

func deeperThan(limit int, body []byte) bool {
	in := json.NewDecoder(bytes.NewReader(body))
	in.UseNumber()
	for depth := 0; depth <= limit; {
		switch token, err := in.Token(); {
		case err != nil:
			return false
		case token == json.Delim('{'), token == json.Delim('['):
			depth++
		case token == json.Delim('}'), token == json.Delim(']'):
			depth--
		}
	}
	return true
}
