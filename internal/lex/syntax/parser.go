package syntax

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// parser panics with an *Error, which Parse recovers.
type parser struct {
	// lexer stands after token, so a copy of it looks further ahead.
	lexer lexer
	token token
	depth int
	// links counts the current expression's own operations, and tallest is the greatest height among its parts.
	links, tallest int
	// aliases are those of the imports so far. After one, a capitalised name is a constructor and not a field.
	aliases map[string]bool
}

// Parse reads one file, up to its first error.
func Parse(source *Source) (file *File, err *Error) {
	err = parse(source, func(p *parser) { file = p.file() })
	return file, err
}

// ParseType reads a source that holds one type.
func ParseType(source *Source) (t Type, err *Error) {
	err = parse(source, func(p *parser) { t = p.typ() })
	return t, err
}

func parse(source *Source, read func(*parser)) (err *Error) {
	if len(source.Text) > MaxSourceSize {
		return Pos{Source: source}.Errorf(RuleLimit, "the file is over the limit of %d MiB", MaxSourceSize>>20).Fix("check that it is the right file")
	}
	if at := firstBadByte(source.Text); at >= 0 {
		return Pos{source, int32(at)}.Errorf(RuleSyntax, "the file is not text in UTF-8").Fix("save it as UTF-8")
	}
	defer func() {
		if thrown := recover(); thrown != nil {
			var ours bool
			if err, ours = thrown.(*Error); !ours {
				panic(thrown)
			}
		}
	}()
	p := &parser{lexer: lexer{source: source, text: source.Text}, aliases: map[string]bool{}}
	if strings.HasPrefix(source.Text, byteOrderMark) {
		p.lexer.at = len(byteOrderMark)
	}
	p.advance()
	read(p)
	p.end()
	return nil
}

func firstBadByte(text string) int {
	// UTF-16 without a byte order mark is valid UTF-8, but begins with a zero in it.
	if at := strings.IndexByte(text[:min(len(text), 2)], 0); at >= 0 || utf8.ValidString(text) {
		return at
	}
	for at, r := range text {
		if r == utf8.RuneError && !strings.HasPrefix(text[at:], string(utf8.RuneError)) {
			return at
		}
	}
	return -1
}

func (p *parser) pos() Pos { return Pos{p.lexer.source, p.token.offset} }

func (p *parser) advance() (left token) {
	left, p.token = p.token, p.lexer.next()
	return left
}

func (p *parser) take(fixed string) bool {
	if !p.token.is(fixed) {
		return false
	}
	p.advance()
	return true
}

// joined reports whether fixed comes next, on the same line.
func (p *parser) joined(fixed string) bool { return !p.token.broken && p.token.is(fixed) }

func (p *parser) expected(what string) *Error {
	return p.pos().Errorf(RuleSyntax, "expected %s, and found %s", what, p.token)
}

// mistakes are what writers of other languages put in place of a token.
var mistakes = map[[2]string]string{
	{":=", "="}:   "a let binds with :=",
	{":=", ":"}:   "a type follows ::",
	{"::", ":"}:   "a type follows ::",
	{"->", "{"}:   "every function states its result, as in -> Unit",
	{"{", "if"}:   "there is no `else if`; write else { if ... }",
	{"=>", "->"}:  "an arm is written PATTERN => VALUE",
	{"=>", "if"}:  "there are no guards; test in the arm's body",
	{"=>", "|"}:   "there are no or-patterns; write one arm for each",
	{"else", "}"}: "every if has an else, as in else { () }",
}

func (p *parser) expect(fixed string) {
	if !p.take(fixed) {
		panic(p.expected("`"+fixed+"`").Fix("%s", mistakes[[2]string{fixed, p.token.text}]))
	}
}

func (p *parser) end() {
	if p.token.kind != tokenEnd {
		panic(p.expected("the end"))
	}
}

func (p *parser) name() string {
	if p.token.kind != tokenName {
		panic(p.expected("a name"))
	}
	return p.advance().text
}

func (p *parser) binding() *Binding {
	at := p.pos()
	if p.take("_") {
		return &Binding{at, "_"}
	}
	return &Binding{at, p.name()}
}

func (p *parser) enter() {
	if p.depth++; p.depth > MaxNesting {
		panic(p.pos().Errorf(RuleLimit, "this is nested over %d deep", MaxNesting).Fix("name its parts with let, or move them into functions"))
	}
}

func (p *parser) leave() { p.depth-- }

func (p *parser) chain(length int) {
	if p.links++; length > MaxChain {
		panic(p.pos().Errorf(RuleLimit, "this chains over %d operations", MaxChain).Fix("name its parts with let"))
	}
}

// list reads items up to and including closer. A last comma is allowed.
func list[T any](p *parser, closer string, item func() T) (items []T) {
	for !p.take(closer) {
		items = append(items, item())
		if !p.take(",") && !p.token.is(closer) {
			panic(p.expected("`,` or `" + closer + "`"))
		}
	}
	return items
}

func sorted[T Node](fields []Labelled[T]) []Labelled[T] {
	slices.SortStableFunc(fields, func(a, b Labelled[T]) int { return cmp.Compare(a.Name, b.Name) })
	return fields
}

// IsConstructor reports whether a name can only be a constructor's.
func IsConstructor(name string) bool { return name[0] >= 'A' && name[0] <= 'Z' }

// literal reads a number, a Str or a Bool, or returns nil.
func (p *parser) literal() *Literal {
	at := p.pos()
	var l Literal
	switch t := p.token; {
	case t.kind == tokenInt:
		n, err := strconv.ParseInt(strings.ReplaceAll(t.text, "_", ""), 10, 64)
		if err != nil {
			panic(at.Errorf(RuleSyntax, "%s does not fit an Int", t).Fix("an Int has 64 bits; write a Float"))
		}
		l = Literal{Kind: Int, Int: n}
	case t.kind == tokenFloat:
		f, _ := strconv.ParseFloat(strings.ReplaceAll(t.text, "_", ""), 64) // One that is too large is infinite.
		l = Literal{Kind: Float, Float: f}
	case t.kind == tokenStr:
		l = Literal{Kind: Str, Text: t.text}
	case t.is("true"), t.is("false"):
		l = Literal{Kind: Bool, Bool: t.text == "true"}
	default:
		return nil
	}
	p.advance()
	l.Pos = at
	return new(l)
}
