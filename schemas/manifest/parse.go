package manifest

import (
	"bytes"
	"encoding/json"

	"github.com/bailey-runtime/bailey/internal/lazy"
)

// Parse reads and validates a manifest in JSON or YAML, encoded as UTF-8 or
// UTF-16. Its error is a *problem.Problem that gives the line and the column.
func Parse(data []byte) (Manifest, error) {
	var m Manifest
	check := func() *fault { return m.fault() } //nolint:gocritic // m.fault would copy m before it is read.
	if err := load(data, readManifest(&m), check); err != nil {
		return Manifest{}, err
	}
	return m, nil
}

func load(data []byte, read reader, check func() *fault) error {
	text, err := decodeText(data)
	if err != nil {
		return err
	}
	syntax := readYAML
	if looksLikeJSON().MatchString(text) {
		syntax = readJSON
	}
	root, err := syntax(text)
	if err != nil {
		return err
	}
	return decode(root, read, check)
}

// looksLikeJSON picks the reader from the opening alone. Falling back to YAML
// when JSON fails would give a slip such as a missing colon some other meaning.
var looksLikeJSON = lazy.Regexp(`^\s*(\[|/[/*]|\{\s*(["}/]|$))`)

// UnmarshalJSON is Parse, so a manifest inside a message meets the same rules
// as one in a file.
func (m *Manifest) UnmarshalJSON(data []byte) error {
	// Indentation that the enclosing document added is not the manifest's size.
	if len(data) > MaxSize {
		var compact bytes.Buffer
		if json.Compact(&compact, data) == nil {
			data = compact.Bytes()
		}
	}
	parsed, err := Parse(data)
	if err != nil {
		return err
	}
	*m = parsed
	return nil
}
