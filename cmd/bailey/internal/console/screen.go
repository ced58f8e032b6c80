package console

import (
	"maps"
	"slices"
	"strings"
)

const (
	esc = "\x1b"
	csi = esc + "["
	// cancel ends a sequence that was left open, and the terminator a string.
	cancel = "\x18" + esc + `\`
	// maxSequence is the most of one sequence that is read.
	maxSequence = 256
)

// privateModes are the DEC modes that spoil a shell's terminal, each with the letter that sets its usual state.
var privateModes = map[string]byte{
	"1": 'l', "5": 'l', "7": 'h', "25": 'h', "66": 'l', // cursor keys, reverse video, wrapping, the cursor, the keypad
	"47": 'l', "1047": 'l', "1049": 'l', // the alternate screen
	"9": 'l', "1000": 'l', "1002": 'l', "1003": 'l', "1005": 'l', "1006": 'l', "1015": 'l', "1016": 'l', // the mouse
	"1004": 'l', "2004": 'l', "2026": 'l', "2031": 'l', "2048": 'l', // focus, pasting, held drawing, theme and size reports
}

type parsing uint8

const (
	inText parsing = iota
	inEscape
	inControl
	inString
)

// screen follows what a program's output does to a terminal, so that only that is undone.
// A reset of everything would move the cursor, or wipe what the program printed.
type screen struct {
	state    parsing
	sequence []byte
	midLine  bool
	// changed maps the sequence that undoes a change to the one that made it.
	changed map[string]string
}

func (s *screen) feed(output []byte) {
	for _, b := range output {
		switch {
		case b == esc[0]:
			s.state, s.sequence = inEscape, s.sequence[:0]
		case b == cancel[0], b == 0x1a, b == '\a' && s.state == inString:
			s.state = inText
		case s.state == inString:
		case b == '\n':
			s.midLine = false
		case b == 0x0e, b == 0x0f:
			s.note(b == 0x0e, "\x0f", "\x0e")
		case b < ' ':
		case s.state == inText:
			s.midLine = true
		default:
			s.extend(b)
		}
	}
}

func (s *screen) extend(b byte) {
	first := s.state == inEscape && len(s.sequence) == 0
	switch {
	case first && b == '[':
		s.state = inControl
	case first && strings.IndexByte("]PX^_", b) >= 0:
		s.state = inString
	case s.state == inEscape && b >= '0':
		s.state = inText
		s.escaped(string(s.sequence) + string(rune(b)))
	case s.state == inControl && b >= '@':
		s.state = inText
		s.controlled(string(s.sequence), b)
	case len(s.sequence) < maxSequence:
		s.sequence = append(s.sequence, b)
	}
}

func (s *screen) escaped(name string) {
	switch name {
	case "=", ">":
		s.note(name == "=", esc+">", esc+name)
	case "(0", "(B":
		s.note(name == "(0", esc+"(B", esc+name)
	case "c":
		s.changed = nil
	}
}

func (s *screen) controlled(args string, final byte) {
	whole := csi + args + string(rune(final))
	list, private := strings.CutPrefix(args, "?")
	switch toggles := final == 'h' || final == 'l'; {
	case toggles && private:
		for mode := range strings.SplitSeq(list, ";") {
			if usual, known := privateModes[mode]; known {
				s.note(final != usual, csi+"?"+mode+string(rune(usual)), csi+"?"+mode+string(rune(final)))
			}
		}
	case toggles && args == "4": // inserting
		s.note(final == 'h', csi+"4l", whole)
	case private:
	case final == 'm' && strings.HasPrefix(args, ">4"): // xterm's keyboard mode
		s.note(strings.Trim(args[2:], ";0") != "", csi+">4m", whole)
	case final == 'm' && !strings.HasPrefix(args, ">"): // colours and styles
		s.note(strings.Trim(args, ";0") != "", csi+"m", whole)
	case final == 'u' && strings.IndexAny(args, "<=>") == 0: // kitty's keyboard mode
		s.note(args[0] != '<' && args != "=0", csi+"<u"+csi+"=0u", whole)
	case final == 'q' && strings.HasSuffix(args, " "): // the cursor's shape
		s.note(strings.Trim(args, "0 ") != "", csi+"0 q", whole)
	case final == 'r': // the scrolling region, whose change moves the cursor
		s.note(args != "", esc+"7"+csi+"r"+esc+"8", esc+"7"+whole+esc+"8")
	}
}

func (s *screen) note(changed bool, undo, redo string) {
	switch {
	case !changed:
		delete(s.changed, undo)
	case s.changed == nil:
		s.changed = map[string]string{undo: redo}
	default:
		s.changed[undo] = redo
	}
}

// interrupt returns what must come before a line that is not the program's.
func (s *screen) interrupt() (text string) {
	if s.state != inText {
		text = cancel
	}
	if s.midLine {
		text += "\r\n"
	}
	s.state, s.midLine = inText, false
	return text
}

// undo returns what takes back the changes that stand.
func (s *screen) undo() string {
	undoing := slices.Sorted(maps.Keys(s.changed))
	// Leaving the alternate screen brings back the cursor and the styles of before, so it comes first.
	if at := slices.Index(undoing, csi+"?1049l"); at > 0 {
		undoing[0], undoing[at] = undoing[at], undoing[0]
	}
	return s.interrupt() + strings.Join(undoing, "")
}

// redo returns what makes them again.
func (s *screen) redo() string { return strings.Join(slices.Sorted(maps.Values(s.changed)), "") }
