package grant

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/bailey-runtime/bailey/schemas/problem"
)

// ReasonBadLevel marks a name or a number that is no level of its dimension.
const ReasonBadLevel problem.Reason = "bad_level"

// dimension names the levels of one type, indexed by rank. An unused rank is "".
type dimension[L ~uint8] struct {
	title string
	names []string
}

var (
	filesystems = dimension[Filesystem]{"filesystem", []string{"None", "ReadOnly", "ReadWrite", "Full"}}
	networks    = dimension[Network]{"network", []string{"None", "Loopback", "Allowlist", "Full"}}
	execs       = dimension[Exec]{"exec", []string{"None", "Sandboxed", "", "Full"}}

	separators = strings.NewReplacer("-", "", "_", "")
)

func (d dimension[L]) parse(text string) (L, error) {
	bare := separators.Replace(strings.TrimSpace(text))
	for rank, name := range d.names {
		if name != "" && strings.EqualFold(name, bare) {
			return L(rank), nil
		}
	}
	return 0, d.refuse(fmt.Sprintf("%.40q", text))
}

func (d dimension[L]) refuse(what string) error {
	names := slices.DeleteFunc(slices.Clone(d.names), func(name string) bool { return name == "" })
	return problem.Invalid(ReasonBadLevel, "%s is not a level of %s", what, d.title).
		Fix("use one of %s", strings.Join(names, ", "))
}

func (d dimension[L]) has(level L) bool { return int(level) < len(d.names) && d.names[level] != "" }

func (d dimension[L]) name(level L) string {
	if !d.has(level) {
		return fmt.Sprintf("%s(%d)", d.title, uint8(level))
	}
	return d.names[level]
}

func (d dimension[L]) marshal(level L) ([]byte, error) {
	if !d.has(level) {
		return nil, d.refuse(fmt.Sprintf("rank %d", uint8(level)))
	}
	return []byte(d.names[level]), nil
}

// hyphenate turns "ReadWrite" into "read-write".
func hyphenate(name string) string {
	var out strings.Builder
	for i, r := range name {
		if i > 0 && unicode.IsUpper(r) {
			out.WriteByte('-')
		}
		out.WriteRune(unicode.ToLower(r))
	}
	return out.String()
}

// ParseFilesystem reads a filesystem level in any case, with or without hyphens.
func ParseFilesystem(text string) (Filesystem, error) { return filesystems.parse(text) }

// ParseNetwork reads a network level in any case, with or without hyphens.
func ParseNetwork(text string) (Network, error) { return networks.parse(text) }

// ParseExec reads an exec level in any case, with or without hyphens.
func ParseExec(text string) (Exec, error) { return execs.parse(text) }

// String is the canonical name, such as "ReadWrite".
func (f Filesystem) String() string { return filesystems.name(f) }

// String is the canonical name, such as "Allowlist".
func (n Network) String() string { return networks.name(n) }

// String is the canonical name, such as "Sandboxed".
func (e Exec) String() string { return execs.name(e) }

// MarshalText implements encoding.TextMarshaler.
func (f Filesystem) MarshalText() ([]byte, error) { return filesystems.marshal(f) }

// MarshalText implements encoding.TextMarshaler.
func (n Network) MarshalText() ([]byte, error) { return networks.marshal(n) }

// MarshalText implements encoding.TextMarshaler.
func (e Exec) MarshalText() ([]byte, error) { return execs.marshal(e) }

// UnmarshalText implements encoding.TextUnmarshaler.
func (f *Filesystem) UnmarshalText(text []byte) (err error) {
	*f, err = ParseFilesystem(string(text))
	return err
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (n *Network) UnmarshalText(text []byte) (err error) {
	*n, err = ParseNetwork(string(text))
	return err
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (e *Exec) UnmarshalText(text []byte) (err error) {
	*e, err = ParseExec(string(text))
	return err
}
