package manifest

import (
	"net/netip"
	"strings"

	"github.com/bailey-runtime/bailey/internal/lazy"
	"github.com/bailey-runtime/bailey/schemas/egress"
)

// In a ceiling, these stand for every secret, command and mapping.
const (
	EverySecret  SecretName  = "*"
	EveryCommand CommandName = "*"
	everyHost                = "*"
)

// EveryMapping lets a ceiling allow any mapping.
func EveryMapping() HostMapping { return HostMapping{Name: everyHost} }

var (
	secretName  = lazy.Regexp(`^[A-Za-z_][A-Za-z0-9_]{0,63}$`)
	commandName = lazy.Regexp(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)
)

// ParseSecretName refuses EverySecret. Its error, a *problem.Problem, does not
// quote text, which may be a key given in the name's place.
func ParseSecretName(text string) (SecretName, error) {
	switch {
	case !secretName().MatchString(text):
		return "", invalid("a secret's name is a variable's: up to 64 letters, digits and _, with no digit first").
			Fix("give the name alone, such as ANTHROPIC_API_KEY; `bailey secret set NAME` reads the value from stdin")
	case strings.HasPrefix(text, "BAILEY_") || text == "PATH" || text == "HOME":
		return "", invalid("the box has its own use for PATH, HOME and names that start with BAILEY_").Fix("give the secret another name")
	}
	return SecretName(text), nil
}

// Placeholder is what a box holds in place of the secret's value.
func (n SecretName) Placeholder() string { return "bailey-placeholder-" + string(n) + "-key" }

// ParseCommandName refuses EveryCommand. Its errors are of type *problem.Problem.
func ParseCommandName(text string) (CommandName, error) {
	if !commandName().MatchString(text) {
		return "", invalid("%.80q is not a command's name", text).
			Fix("use up to 64 letters, digits, dots, - and _, starting with a letter or digit")
	}
	return CommandName(text), nil
}

// ParseHostMapping reads NAME:IP, NAME=IP or "*". Its errors are of type *problem.Problem.
func ParseHostMapping(text string) (HostMapping, error) {
	if text == everyHost {
		return EveryMapping(), nil
	}
	bad := func(why string) (HostMapping, error) {
		return HostMapping{}, invalid("%.80q is not a host mapping: %s", text, why).
			Fix("write NAME:IP with no port, such as db.internal:10.0.0.5 or db.internal:[fd00::5]")
	}
	at := strings.IndexAny(text, ":=")
	if at < 0 {
		return bad("it has no address")
	}
	name, ok := egress.CleanName(text[:at])
	if !ok {
		return bad("it does not start with one host's name")
	}
	written := text[at+1:]
	if strings.HasPrefix(written, "[") && strings.HasSuffix(written, "]") {
		written = written[1 : len(written)-1]
	}
	addr, err := netip.ParseAddr(written)
	if err != nil || addr.Zone() != "" {
		return bad("what follows the name is not an IP address")
	}
	if addr = addr.Unmap(); addr.IsUnspecified() || addr.IsMulticast() {
		return bad("the address is not that of one host")
	}
	return HostMapping{Name: name, Addr: addr}, nil
}

// String is NAME:IP.
func (h HostMapping) String() string {
	if h == EveryMapping() {
		return everyHost
	}
	return h.Name + ":" + h.Addr.String()
}

// MarshalText implements encoding.TextMarshaler.
func (h HostMapping) MarshalText() ([]byte, error) { return []byte(h.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (h *HostMapping) UnmarshalText(text []byte) (err error) {
	*h, err = ParseHostMapping(string(text))
	return err
}
