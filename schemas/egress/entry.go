// Package egress is the one matcher of network destinations.
//
// An entry is a host, then an optional port:
//
//	api.example.com      that name
//	*.example.com        names below it at any depth, but not example.com
//	192.0.2.7            that address; 2001:db8::7 likewise
//	10.0.0.0/8           those addresses
//	HOST:8443            that port only; IPv6 takes brackets: [2001:db8::/32]:8443
//	HOST:*               every port
//
// With no port, an entry means 80 and 443. Names match in any case, with or
// without a final dot. A name never matches an address, nor an address a name.
package egress

import (
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"github.com/bailey-runtime/bailey/internal/lazy"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// MaxEntrySize is the longest entry, in bytes: a wildcard, a DNS name and a port.
const MaxEntrySize = 264

// ReasonBadEntry marks text that is no egress entry.
const ReasonBadEntry problem.Reason = "bad_egress_entry"

const maxNameSize = 253

// Entry is one line of an egress list. The zero value matches nothing.
type Entry struct {
	// text is kept as written, because the manifest's id covers it that way.
	text     string
	name     string
	wildcard bool
	prefix   netip.Prefix
	// port is zero if none was written, or if everyPort is set.
	port      uint16
	everyPort bool
}

// Parse reads one entry. Its errors are of type *problem.Problem.
func Parse(text string) (Entry, error) {
	entry, err := parse(text)
	if err != nil {
		return Entry{}, problem.Invalid(ReasonBadEntry, "%.80q is not an egress entry: %v", text, err).
			Fix("write a host with an optional port, such as example.com, *.example.com:8443, 10.0.0.0/8 or [2001:db8::1]:443")
	}
	return entry, nil
}

// MustParse is Parse for constants. It panics on an error.
func MustParse(text string) Entry {
	entry, err := Parse(text)
	if err != nil {
		panic(err)
	}
	return entry
}

func parse(text string) (Entry, error) {
	if len(text) > MaxEntrySize {
		return Entry{}, fmt.Errorf("it is longer than %d bytes", MaxEntrySize)
	}
	if strings.Contains(text, "://") {
		return Entry{}, errors.New("it is a URL, and an entry has no scheme or path")
	}
	entry := Entry{text: text}
	host, port, hasPort := splitPort(text)
	if hasPort {
		if err := entry.setPort(port); err != nil {
			return Entry{}, err
		}
	}
	var err error
	switch {
	case strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") && strings.Contains(host, ":"):
		entry.prefix, err = parsePrefix(host[1 : len(host)-1])
	case strings.ContainsAny(host, ":/") || endsInNumber().MatchString(host):
		entry.prefix, err = parsePrefix(host)
	default:
		host, entry.wildcard = strings.CutPrefix(host, "*.")
		entry.name, err = parseName(host)
	}
	return entry, err
}

// splitPort leaves an IPv6 address whole unless it is in brackets.
func splitPort(text string) (host, port string, found bool) {
	if before, after, ok := strings.Cut(text, "]:"); ok {
		return before + "]", after, true
	}
	if strings.Count(text, ":") == 1 {
		return strings.Cut(text, ":")
	}
	return text, "", false
}

func (e *Entry) setPort(text string) error {
	if text == "*" {
		e.everyPort = true
		return nil
	}
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || text[0] == '0' {
		return errors.New("a port is a number from 1 to 65535, or * for all")
	}
	e.port = uint16(port)
	return nil
}

// These are compiled on first use, since every box starts programs that link this package.
var (
	// Resolvers read "127.1" and "0x7f000001" as addresses, so those are no names.
	endsInNumber = lazy.Regexp(`(^|\.)([0-9]+|0[xX][0-9a-fA-F]*)\.?$`)
	label        = lazy.Regexp(`^[A-Za-z0-9_]([A-Za-z0-9_-]{0,61}[A-Za-z0-9_])?$`)
)

func parseName(text string) (string, error) {
	name := strings.TrimSuffix(text, ".")
	switch {
	case name == "":
		return "", errors.New("it names no host")
	case len(name) > maxNameSize:
		return "", fmt.Errorf("a name has at most %d bytes", maxNameSize)
	case strings.Contains(name, "*"):
		return "", errors.New("a wildcard is *. before a domain; network Full allows every public host")
	case endsInNumber().MatchString(name):
		return "", errors.New("a name cannot end in a number")
	}
	for part := range strings.SplitSeq(name, ".") {
		if !label().MatchString(part) {
			return "", errors.New("each part of a name is 1 to 63 ASCII letters, digits and inner hyphens (an international name takes its xn-- form)")
		}
	}
	return strings.ToLower(name), nil
}

func parsePrefix(text string) (netip.Prefix, error) {
	prefix, err := netip.ParsePrefix(text)
	if addr, addrErr := netip.ParseAddr(text); addrErr == nil && addr.Zone() == "" {
		prefix, err = netip.PrefixFrom(addr, addr.BitLen()), nil
	}
	switch {
	case err != nil:
		return prefix, errors.New("it is not a name, an IP address or a CIDR range")
	case prefix.Addr().Is4In6():
		return prefix, fmt.Errorf("an IPv4 address takes its own form, %s", prefix.Addr().Unmap())
	case prefix != prefix.Masked():
		return prefix, fmt.Errorf("it could mean the address %s or the range %s", prefix.Addr(), prefix.Masked())
	}
	return prefix, nil
}

// IsZero reports whether e is the zero value, which Parse never returns without an error.
func (e Entry) IsZero() bool { return e.text == "" }

// String is the entry as it was written.
func (e Entry) String() string { return e.text }

// MarshalText implements encoding.TextMarshaler.
func (e Entry) MarshalText() ([]byte, error) { return []byte(e.text), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (e *Entry) UnmarshalText(text []byte) (err error) {
	*e, err = Parse(string(text))
	return err
}
