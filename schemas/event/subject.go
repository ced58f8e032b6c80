package event

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

// The streams, and the subjects that each holds.
const (
	RunsStream   = "BAILEY_RUNS"   // bailey.request.*.* and bailey.event.*.*.*, in one order
	AuditStream  = "BAILEY_AUDIT"  // bailey.audit.*.*
	InputStream  = "BAILEY_INPUT"  // bailey.input.*.*
	OutputStream = "BAILEY_OUTPUT" // bailey.output.*.*
	AsideStream  = "BAILEY_ASIDE"  // bailey.aside.*
)

// Tenant names whose run it is.
type Tenant string

// LocalTenant is the operator's own tenant, and the CLI's default.
const LocalTenant Tenant = "local"

// RunID names a run within its tenant. The client chooses it.
type RunID string

// isName is no regular expression, because it is asked of every message.
func isName(text string, longest int, capitals bool) bool {
	for i, c := range []byte(text) {
		if plain := 'a' <= c && c <= 'z' || '0' <= c && c <= '9' || capitals && 'A' <= c && c <= 'Z' || i > 0 && (c == '_' || c == '-'); !plain {
			return false
		}
	}
	return text != "" && len(text) <= longest
}

// Validate checks that t is safe in a subject, a bucket name and a path.
func (t Tenant) Validate() error {
	if !isName(string(t), 32, false) {
		return problem.Invalid("bad_tenant", "%.80q is not a tenant name", t).
			Fix("use up to 32 lowercase letters, digits, - and _, starting with a letter or digit")
	}
	return nil
}

// Validate checks that r is safe in a subject and a path.
func (r RunID) Validate() error {
	if !isName(string(r), 64, true) {
		return problem.Invalid("bad_run_id", "%.80q is not a run id", r).
			Fix("use up to 64 letters, digits, - and _, starting with a letter or digit")
	}
	return nil
}

// NewRunID returns a random id, so that a short prefix of it is unique too.
func NewRunID() RunID { return RunID(newID()) }

func newID() string {
	var id [8]byte
	_, _ = rand.Read(id[:]) // never fails
	return hex.EncodeToString(id[:])
}

// Key names a run.
type Key struct {
	Tenant Tenant `json:"tenant"`
	Run    RunID  `json:"run"`
}

// Every is a pattern that matches all of the tenant's runs in a subject.
func (t Tenant) Every() Key { return Key{Tenant: t, Run: "*"} }

// Validate checks both names.
func (k Key) Validate() error {
	if err := k.Tenant.Validate(); err != nil {
		return err
	}
	return k.Run.Validate()
}

func (k Key) String() string { return string(k.Tenant) + "." + string(k.Run) }

// RequestSubject carries what clients ask of the run.
func (k Key) RequestSubject() string { return "bailey.request." + k.String() }

// EventSubject carries one service's decisions about the run.
func (k Key) EventSubject(by trust.Service) string {
	return "bailey.event." + k.String() + "." + string(by)
}

// AuditSubject carries the run's chain.
func (k Key) AuditSubject() string { return "bailey.audit." + k.String() }

// InputSubject carries the run's stdin.
func (k Key) InputSubject() string { return "bailey.input." + k.String() }

// OutputSubject carries the run's stdout and stderr.
func (k Key) OutputSubject() string { return "bailey.output." + k.String() }

// ReaderSubject is where attached readers of the run's output answer. No
// stream stores it.
func (k Key) ReaderSubject() string { return "bailey.reader." + k.String() }

// Tether is the key to which a tethered run's client attaches, so that no mere
// reader keeps the run alive. It is no run's, since no id starts with "_".
func (k Key) Tether() Key { return Key{Tenant: k.Tenant, Run: "_" + k.Run} }

// DoorSubject is one of those on which the perimeter of the run's box answers visits. No stream stores it.
func (k Key) DoorSubject(place string) string { return "bailey.door." + k.String() + "." + place }

// AsideSubject carries a service's notes on messages that it set aside.
func AsideSubject(by trust.Service) string { return "bailey.aside." + string(by) }

// ParseSubject returns the run that a stored subject belongs to, and the
// service that must have signed what is on it, or "" for a client's subject.
func ParseSubject(subject string) (Key, trust.Service, error) {
	tokens := strings.Split(subject, ".")
	if len(tokens) < 4 {
		return Key{}, "", fmt.Errorf("%.200q is not a run's subject", subject)
	}
	key := Key{Tenant: Tenant(tokens[2]), Run: RunID(tokens[3])}
	if err := key.Validate(); err != nil {
		return Key{}, "", err
	}
	last := trust.Service(tokens[len(tokens)-1])
	switch {
	case subject == key.RequestSubject(), subject == key.InputSubject():
		return key, "", nil
	case subject == key.AuditSubject():
		return key, trust.Auditor, nil
	case subject == key.OutputSubject():
		return key, trust.Perimeter, nil
	case subject == key.EventSubject(last) && last != trust.Auditor && slices.Contains(trust.Services(), last):
		return key, last, nil
	}
	return Key{}, "", fmt.Errorf("%.200q is not a run's subject", subject)
}
