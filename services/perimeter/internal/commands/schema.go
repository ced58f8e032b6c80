package commands

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	// Not santhosh-tekuri/jsonschema, whose init adds 10 ms to every start of the CLI.
	"github.com/google/jsonschema-go/jsonschema"
)

// compile gives a command with no schema one that takes no arguments.
func compile(arguments map[string]any) (*jsonschema.Resolved, error) {
	text, err := json.Marshal(arguments)
	if err != nil {
		return nil, fmt.Errorf("its arguments are not JSON: %w", err)
	}
	if arguments == nil {
		text = []byte(`{"additionalProperties": false}`)
	}
	var schema jsonschema.Schema
	var resolved *jsonschema.Resolved
	if err = errors.Join(json.Unmarshal(text, &schema), unenforced(arguments)); err == nil {
		resolved, err = schema.Resolve(nil)
	}
	if err != nil {
		return nil, fmt.Errorf("its arguments are not a JSON Schema that Bailey can enforce: %w", err)
	}
	return resolved, nil
}

// unenforced finds what the validator would pass over in silence.
func unenforced(schema any) (err error) {
	switch schema := schema.(type) {
	case []any:
		for _, item := range schema {
			err = errors.Join(err, unenforced(item))
		}
	case map[string]any:
		if _, ok := schema["format"].(string); ok {
			return errors.New("format is not checked, so use pattern")
		}
		types := []string{"object", "array", "string", "number", "integer", "boolean", "null"}
		if name, ok := schema["type"].(string); ok && !slices.Contains(types, name) {
			return fmt.Errorf("%.40q is not a type", name)
		}
		for keyword, item := range schema {
			if !slices.Contains([]string{"const", "default", "enum", "examples"}, keyword) || isSchema(item) {
				err = errors.Join(err, unenforced(item))
			}
		}
	}
	return err
}

// isSchema tells a property that is named like a keyword from that keyword's data.
func isSchema(value any) bool {
	object, _ := value.(map[string]any)
	return object["type"] == "string"
}

// decode reads one JSON value, and keeps whole numbers exact.
func decode(text []byte) (value any, err error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		return nil, err
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.New("something follows the value")
	}
	return withNumbers(value)
}

func withNumbers(value any) (_ any, err error) {
	switch value := value.(type) {
	case json.Number:
		if strings.ContainsAny(string(value), ".eE") {
			return value.Float64()
		}
		return value.Int64()
	case []any:
		for i := range value {
			if value[i], err = withNumbers(value[i]); err != nil {
				return nil, err
			}
		}
	case map[string]any:
		for name := range value {
			if value[name], err = withNumbers(value[name]); err != nil {
				return nil, err
			}
		}
	}
	return value, nil
}
