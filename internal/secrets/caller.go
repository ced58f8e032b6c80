package secrets

import (
	"fmt"

	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Caller is someone who asks the local daemon for a run.
type Caller struct {
	Store  Store
	Tenant event.Tenant
	Getenv func(string) string
}

// Found is the secret that a caller's run would get.
type Found struct {
	Secret
	// InEnv says that it came from the caller's environment, and so must be lent.
	InEnv bool
	// Shadows says that it is stored, and that the environment holds another value.
	Shadows bool
}

// Find prefers the stored secret to a well-known variable. If there is neither,
// its error has ReasonMissing.
func (c Caller) Find(name manifest.SecretName) (Found, error) {
	text := c.Getenv(string(name))
	value, badValue := ParseValue([]byte(text))
	stored, err := c.Store.Get(c.Tenant, name)
	known, isKnown := Lookup(name)
	switch command := SetCommand(c.Tenant, name); {
	case !problem.Is(err, ReasonMissing):
		return Found{Secret: stored, Shadows: text != "" && value.Reveal() != stored.Value.Reveal()}, err
	case text == "" && isKnown:
		return Found{}, problem.From(err).Fix("export %s, or store it with `%s`", name, command)
	case text == "":
		return Found{}, err
	case !isKnown:
		return Found{}, problem.Refused(ReasonMissing, "there is no secret %s, and Bailey does not know which hosts that variable is for", name).
			Fix("store it with `printenv %s | %s`", name, command)
	case badValue != nil:
		return Found{}, fmt.Errorf("in the variable %s, %w", name, badValue)
	}
	return Found{Secret: known.Secret(value), InEnv: true}, nil
}
