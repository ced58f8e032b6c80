package syntax

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

const byteOrderMark = "\ufeff"

type tokenKind uint8

const (
	tokenEnd tokenKind = iota
	tokenName
	// tokenFixed is a keyword or a symbol.
	tokenFixed
	tokenInt
	tokenFloat
	tokenStr
	tokenBytes
	tokenFormat
)

type token struct {
	kind tokenKind
	// broken says that a newline or a semicolon comes before it.
	broken bool
	offset int32
	// text is as it was written. That of a string is what stands between its quotes.
	text string
}

func (t token) is(fixed string) bool { return t.kind == tokenFixed && t.text == fixed }

func (t token) String() string {
	switch t.kind {
	case tokenEnd:
		return "the end"
	case tokenStr, tokenBytes, tokenFormat:
		return "a string"
	default:
		return "`" + t.text[:min(len(t.text), 40)] + "`"
	}
}

// lexer panics with an *Error.
type lexer struct {
	source *Source
	text   string
	at     int
	// base is the offset of text in the source. In a hole of an interpolated
	// string, escapes make later offsets a little too small.
	base int32
}

func (l *lexer) pos(at int) Pos { return Pos{l.source, l.base + int32(at)} }

func (l *lexer) next() (t token) {
	t.broken = l.skip()
	start := l.at
	t.offset = l.base + int32(start)
	if start == len(l.text) {
		return t
	}
	switch c := l.text[start]; {
	case c == '"':
		t.kind, t.text = tokenStr, l.quoted()
		return t
	case (c == 'b' || c == 'f') && strings.HasPrefix(l.text[start+1:], `"`):
		l.at++
		if t.kind, t.text = tokenBytes, l.quoted(); c == 'f' {
			t.kind = tokenFormat
		}
		return t
	case isLetter(c):
		for l.at < len(l.text) && (isLetter(l.text[l.at]) || isDigit(l.text[l.at])) {
			l.at++
		}
		if l.at-start > MaxName {
			panic(l.pos(start).Errorf(RuleLimit, "this name is over %d bytes long", MaxName).Fix("shorten it"))
		}
		if t.kind = tokenName; isKeyword(l.text[start:l.at]) {
			t.kind = tokenFixed
		}
	case isDigit(c):
		t.kind = l.number()
	default:
		t.kind, l.at = tokenFixed, start+l.symbolSize()
	}
	t.text = l.text[start:l.at]
	return t
}

func (l *lexer) skip() (broken bool) {
	for ; l.at < len(l.text); l.at++ {
		switch l.text[l.at] {
		case ' ', '\t', '\r', '\f':
		case '\n', ';':
			broken = true
		case '#':
			for l.at+1 < len(l.text) && l.text[l.at+1] != '\n' {
				l.at++
			}
		default:
			return broken
		}
	}
	return broken
}

func isLetter(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' || c == '_' }
func isDigit(c byte) bool  { return c >= '0' && c <= '9' }

func isKeyword(word string) bool {
	switch word {
	case "fn", "let", "type", "match", "if", "else", "return", "import", "as", "true", "false", "and", "or", "not", "_":
		return true
	}
	return false
}

func (l *lexer) number() tokenKind {
	digitAt := func(i int) bool { return i < len(l.text) && isDigit(l.text[i]) }
	oneOf := func(i int, set string) bool { return i < len(l.text) && strings.IndexByte(set, l.text[i]) >= 0 }
	digits := func() {
		for digitAt(l.at) || oneOf(l.at, "_") {
			l.at++
		}
	}
	kind := tokenInt
	if digits(); oneOf(l.at, ".") && digitAt(l.at+1) {
		kind = tokenFloat
		l.at++
		digits()
	}
	if exponent := l.at + 1; oneOf(l.at, "eE") {
		if oneOf(exponent, "+-") {
			exponent++
		}
		for ; digitAt(exponent); exponent++ {
			kind, l.at = tokenFloat, exponent+1
		}
	}
	return kind
}

func (l *lexer) symbolSize() int {
	rest := l.text[l.at:]
	switch rest[:min(len(rest), 2)] {
	case "|>", "->", "=>", ":=", "::", "==", "!=", "<=", ">=":
		return 2
	}
	if strings.HasPrefix(rest, "...") {
		return 3
	}
	if strings.IndexByte("+-*/%<>.,:?(){}[]=|", rest[0]) >= 0 {
		return 1
	}
	r, _ := utf8.DecodeRuneInString(rest)
	hints := map[rune]string{'&': "write `and`", '!': "write `not`", '\'': "write a string in double quotes", '“': "write a string in plain double quotes"}
	panic(l.pos(l.at).Errorf(RuleSyntax, "the character %s has no meaning here", strconv.QuoteRuneToASCII(r)).Fix("%s", hints[r]))
}

// quoted reads a string from its opening quote, and undoes its escapes.
func (l *lexer) quoted() string {
	const letters, meanings = `ntr\"0`, "\n\t\r\\\"\x00"
	open := l.at
	var text []byte
	for l.at++; ; {
		size := strings.IndexAny(l.text[l.at:], `"\`)
		if size < 0 || l.at+size+1 == len(l.text) && l.text[l.at+size] == '\\' {
			panic(l.pos(open).Errorf(RuleSyntax, "this string has no end").Fix(`close it with "`))
		}
		plain := l.text[l.at : l.at+size]
		l.at += size + 1
		if l.text[l.at-1] == '"' {
			if text == nil {
				return plain
			}
			return string(append(text, plain...))
		}
		i := strings.IndexByte(letters, l.text[l.at])
		if i < 0 {
			panic(l.pos(l.at-1).Errorf(RuleSyntax, "this is no escape").Fix(`use \n, \t, \r, \\, \" or \0`))
		}
		text = append(append(text, plain...), meanings[i])
		l.at++
	}
}
