package lexaudit

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/bailey-runtime/bailey/schemas/digest"
)

// Kind is the kind of one of lex-os's events.
type Kind string

const maxMembers = 64

// orders gives the order in which each kind's members are hashed, after "kind".
// Those of a kind that is not here are hashed as they stand in the file.
var orders = map[Kind][]string{
	"provisioned":       {"manifest_id", "backend", "reprovision"},
	"command_requested": {"seq", "command", "reversibility"},
	"command_denied":    {"command", "reason"},
	"budget_charged":    {"commands", "money_cents", "api_calls", "elapsed_secs"},
	"skill_outcome":     {"command", "outcome", "observation"},
	"capsule_requested": {"artifact", "signer", "content_hash"},
	"capsule_installed": {"artifact", "signer", "content_hash", "effective_grant"},
	"capsule_refused":   {"artifact", "reason"},
}

type entry struct {
	seq        uint64
	prev, hash digest.Digest
	kind       Kind
	// event is as it is hashed.
	event []byte
}

func (e entry) rehash() digest.Digest {
	return digest.Of([]byte("lex.os.audit.v1"), binary.BigEndian.AppendUint64(nil, e.seq), []byte(e.prev.String()), e.event)
}

func parseEntry(raw []byte) (e entry, err error) {
	if !utf8.Valid(raw) {
		return e, errors.New("it is not UTF-8")
	}
	all, err := members(raw)
	if err != nil {
		return e, err
	}
	for _, m := range all {
		switch m.name {
		case "seq":
			e.seq, err = strconv.ParseUint(string(m.value), 10, 64)
		case "prev_hash":
			e.prev, err = parseHash(m.value)
		case "hash":
			e.hash, err = parseHash(m.value)
		case "event":
			if e.kind, e.event, err = parseEvent(m.value); err != nil {
				return e, fmt.Errorf("in its event, %w", err)
			}
		default:
			return e, fmt.Errorf("it has the member %.40q, which no hash covers", m.name)
		}
		if err != nil {
			return e, fmt.Errorf("its %s is %.80q", m.name, m.value)
		}
	}
	if len(all) != 4 {
		return e, errors.New("it lacks one of seq, prev_hash, event and hash")
	}
	return e, nil
}

func parseHash(raw []byte) (digest.Digest, error) {
	var text string
	if err := json.Unmarshal(raw, &text); err != nil {
		return digest.Digest{}, err
	}
	return digest.Parse(text)
}

func parseEvent(raw []byte) (kind Kind, hashed []byte, err error) {
	all, err := members(raw)
	if err != nil {
		return "", nil, err
	}
	at := slices.IndexFunc(all, func(m member) bool { return m.name == "kind" })
	if at < 0 || json.Unmarshal(all[at].value, &kind) != nil || kind == "" {
		return "", nil, errors.New("there is no kind")
	}
	order := append([]string{"kind"}, orders[kind]...)
	// As a uint, the -1 of a member that is not listed comes last.
	place := func(m member) uint { return uint(slices.Index(order, m.name)) }
	slices.SortStableFunc(all, func(a, b member) int { return cmp.Compare(place(a), place(b)) })
	opener := byte('{')
	for _, m := range all {
		hashed, opener = append(appendText(append(hashed, opener), m.name), ':'), ','
		var text string
		switch {
		case m.value[0] == '{' || m.value[0] == '[':
			return "", nil, fmt.Errorf("%.40q is nested, as none of lex-os's members is", m.name)
		case m.value[0] == '"' && json.Unmarshal(m.value, &text) == nil:
			hashed = appendText(hashed, text)
		default:
			hashed = append(hashed, m.value...)
		}
	}
	return kind, append(hashed, '}'), nil
}

type member struct {
	name  string
	value json.RawMessage
}

// members takes valid JSON. It refuses a name that comes twice, since readers differ on which counts.
func members(raw []byte) (all []member, err error) {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	if open, err := decoder.Token(); err != nil || open != json.Delim('{') {
		return nil, errors.New("it is not a JSON object")
	}
	for decoder.More() {
		var m member
		name, err := decoder.Token()
		if err = cmp.Or(err, decoder.Decode(&m.value)); err != nil {
			return nil, err
		}
		m.name, _ = name.(string) // An object's names are.
		if slices.ContainsFunc(all, func(earlier member) bool { return earlier.name == m.name }) {
			return nil, fmt.Errorf("the member %.40q comes twice", m.name)
		}
		if all = append(all, m); len(all) > maxMembers {
			return nil, fmt.Errorf("there are over %d members", maxMembers)
		}
	}
	return all, nil
}

// appendText writes a string with the fewest escapes, which encoding/json cannot.
func appendText(out []byte, text string) []byte {
	out = append(out, '"')
	for _, b := range []byte(text) {
		if short := strings.IndexByte("\"\\\b\f\n\r\t", b); short >= 0 {
			out = append(out, '\\', `"\bfnrt`[short])
		} else if b < ' ' {
			out = fmt.Appendf(out, `\u%04x`, b)
		} else {
			out = append(out, b)
		}
	}
	return append(out, '"')
}
