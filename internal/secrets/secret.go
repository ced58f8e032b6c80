// Package secrets keeps the keys that the gateway puts into a run's requests.
//
// A store is a directory that only its owner can enter:
//
//	stored/TENANT/NAME.json     until it is removed
//	lent/TENANT/RUN/NAME.json   until the run ends
//
// Each file is {"version": 1, "hosts": [ENTRY...], "metered": BOOL, "value": TEXT}.
// The value is in plain text.
package secrets

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// The reasons of this package's problems.
const (
	ReasonBadSecret problem.Reason = "bad_secret"
	// ReasonMissing marks a name that has no secret.
	ReasonMissing problem.Reason = "secret_missing"
	// ReasonUnreadable marks a file of the store that is damaged, or in a later format.
	ReasonUnreadable problem.Reason = "secret_unreadable"
)

// MaxHosts is the most hosts that one secret is bound to.
const MaxHosts = 32

const formatVersion = 1

// Secret is a key, and the only hosts that may be sent it.
type Secret struct {
	Name  manifest.SecretName `json:"name"`
	Hosts []egress.Entry      `json:"hosts"`
	Value Value               `json:"-"`
	// Metered says that the hosts charge as a model provider does.
	Metered bool `json:"metered"`
}

// Validate checks the name, the hosts and the value.
func (s Secret) Validate() error {
	_, badValue := ParseValue([]byte(s.Value.Reveal()))
	return cmp.Or(s.ValidateBinding(), badValue)
}

// ValidateBinding checks the name and the hosts.
func (s Secret) ValidateBinding() error {
	if _, err := manifest.ParseSecretName(string(s.Name)); err != nil {
		return err
	}
	switch {
	case len(s.Hosts) == 0 || slices.ContainsFunc(s.Hosts, egress.Entry.IsZero):
		return problem.Invalid(ReasonBadSecret, "the secret is bound to no host").Fix("name each host that may be sent it with --host")
	case len(s.Hosts) > MaxHosts:
		return problem.Invalid(ReasonBadSecret, "the secret is bound to %d hosts, and the limit is %d", len(s.Hosts), MaxHosts).
			Fix("name fewer, or use a wildcard such as *.example.com")
	}
	return nil
}

type file struct {
	Version int            `json:"version"`
	Hosts   []egress.Entry `json:"hosts"`
	Metered bool           `json:"metered"`
	Value   string         `json:"value"`
}

func encode(s Secret) ([]byte, error) {
	if err := s.Validate(); err != nil {
		return nil, err
	}
	data, err := json.Marshal(file{formatVersion, s.Hosts, s.Metered, s.Value.Reveal()})
	return append(data, '\n'), err
}

// decode passes on no error of the JSON reader, which would quote the file.
func decode(name manifest.SecretName, data []byte) (Secret, error) {
	var f file
	err := json.Unmarshal(data, &f)
	if f.Version > formatVersion {
		return Secret{}, fmt.Errorf("it has format version %d, and this Bailey reads up to %d", f.Version, formatVersion)
	}
	s := Secret{Name: name, Hosts: f.Hosts, Metered: f.Metered}
	if err == nil {
		s.Value, err = ParseValue([]byte(f.Value))
	}
	if err != nil || f.Version != formatVersion || s.Validate() != nil {
		return Secret{}, errors.New("it is damaged")
	}
	return s, nil
}
