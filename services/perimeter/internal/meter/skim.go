package meter

import "bytes"

const (
	maxSkimmed       = 1 << 20
	maxSkimmedString = 256
)

// skimmer reduces a JSON text, as it streams, to the keys that are wanted. Any
// other member becomes "":0, and a long string becomes "". What is kept is
// left for a real parser to judge.
type skimmer struct {
	wanted map[string]bool
	kept   []byte
	// overflowed says that even what is wanted passed maxSkimmed.
	overflowed bool

	inString, escaped bool
	// stringAt is where in kept the last string starts.
	stringAt int
	tooLong  bool
	skipping bool
	// depth counts the brackets that are open in the value being skipped.
	depth int
}

func (s *skimmer) reset() { *s = skimmer{wanted: s.wanted, kept: s.kept[:0]} }

func (s *skimmer) write(p []byte) {
	for len(p) > 0 && !s.overflowed {
		switch {
		case s.inString:
			p = s.readString(p)
		case s.skipping && s.skip(p[0]):
			p = p[1:]
		default:
			s.keep(p[0])
			p = p[1:]
		}
	}
}

// readString takes bytes up to the next one that matters, and returns the rest.
func (s *skimmer) readString(p []byte) []byte {
	n := 1
	if s.escaped {
		s.escaped = false
	} else if at := bytes.IndexAny(p, `"\`); at < 0 {
		n = len(p)
	} else {
		n, s.escaped, s.inString = at+1, p[at] == '\\', p[at] != '"'
	}
	if s.skipping {
		return p[n:]
	}
	if s.tooLong = s.tooLong || len(s.kept)-s.stringAt+n > maxSkimmedString; !s.tooLong {
		s.kept = append(s.kept, p[:n]...)
	} else if !s.inString {
		s.kept = append(s.kept[:s.stringAt], `""`...)
	}
	return p[n:]
}

// skip reports whether b is part of the value being skipped.
func (s *skimmer) skip(b byte) bool {
	switch {
	case b == '"':
		s.inString = true
	case b == '{' || b == '[':
		s.depth++
	case s.depth == 0 && (b == ',' || b == '}' || b == ']'):
		s.skipping = false
	case b == '}' || b == ']':
		s.depth--
	}
	return s.skipping
}

func (s *skimmer) keep(b byte) {
	switch b {
	case ' ', '\t', '\r', '\n':
		// One space stays, so that "1 2" does not become a number.
		if n := len(s.kept); n > 0 && s.kept[n-1] >= '0' && s.kept[n-1] <= '9' {
			s.kept = append(s.kept, ' ')
		}
		return
	case '"':
		s.inString, s.stringAt, s.tooLong = true, len(s.kept), false
	case ':':
		if !s.wanted[string(bytes.Trim(s.kept[s.stringAt:], `"`))] {
			s.kept, s.skipping = append(s.kept[:s.stringAt], `"":0`...), true
			return
		}
	}
	s.kept = append(s.kept, b)
	s.overflowed = len(s.kept) > maxSkimmed
}
