package ignore

import (
	"errors"
	"path"
	"strings"
)

var namedClasses = map[string]string{
	"alnum": "a-zA-Z0-9", "alpha": "a-zA-Z", "blank": " \t", "cntrl": "\x01-\x1f\x7f",
	"digit": "0-9", "graph": "!-~", "lower": "a-z", "print": " -~",
	"punct": "!-/:-@[-`{-~", "space": " \t-\r", "upper": "A-Z", "xdigit": "0-9a-fA-F",
}

// translate rewrites one segment of a pattern for path.Match, whose brackets
// lack "!", named classes and a literal "]" or "-" at their edges.
func translate(segment string) (string, error) {
	var out strings.Builder
	for rest := segment; rest != ""; {
		switch {
		case rest == `\`:
			return "", errors.New("ends in a backslash")
		case rest[0] == '\\':
			out.WriteString(rest[:2])
			rest = rest[2:]
		case rest[0] == '[':
			var err error
			if rest, err = translateClass(&out, rest[1:]); err != nil {
				return "", err
			}
		default:
			out.WriteByte(rest[0])
			rest = rest[1:]
		}
	}
	if _, err := path.Match(out.String(), ""); err != nil {
		return "", errors.New("has a malformed range in brackets")
	}
	return out.String(), nil
}

// translateClass takes what follows a "[", and returns what follows its "]".
func translateClass(out *strings.Builder, rest string) (string, error) {
	out.WriteByte('[')
	if strings.HasPrefix(rest, "!") || strings.HasPrefix(rest, "^") {
		out.WriteByte('^')
		rest = rest[1:]
	}
	for first := true; rest != ""; first = false {
		name, after, closed := strings.Cut(rest, ":]")
		switch c := rest[0]; {
		case c == ']' && !first:
			out.WriteByte(']')
			return rest[1:], nil
		case closed && strings.HasPrefix(name, "[:"):
			class, known := namedClasses[name[2:]]
			if !known {
				return "", errors.New("names an unknown class of characters")
			}
			out.WriteString(class)
			rest = after
		case c == '\\' && len(rest) > 1:
			out.WriteString(rest[:2])
			rest = rest[2:]
		case c == ']' || c == '-' && (first || strings.HasPrefix(rest, "-]")):
			out.WriteString(`\` + rest[:1])
			rest = rest[1:]
		default:
			out.WriteByte(c)
			rest = rest[1:]
		}
	}
	return "", errors.New(`has a "[" that is not closed`)
}
