package syntax

import "strings"

// interpolation turns f"a{x}b" into str.concat(str.concat("a", x), "b").
func (p *parser) interpolation() Expr {
	const opening = len(`f"`)
	at, text := p.pos(), p.token.text
	var whole Expr
	for done, parts := 0, 1; done < len(text); parts++ {
		p.chain(parts)
		var part Expr
		here := Pos{at.Source, at.Offset + int32(opening+done)}
		if plain, _, _ := strings.Cut(text[done:], "{"); plain != "" {
			part, done = &Literal{Pos: here, Kind: Str, Text: plain}, done+len(plain)
		} else {
			size := holeSize(here, text[done:])
			hole := &parser{lexer: lexer{source: at.Source, text: text[done+1 : done+size-1], base: here.Offset + 1}, depth: p.depth, aliases: p.aliases}
			hole.advance()
			part, done = hole.expr(), done+size
			hole.end()
			p.tallest = max(p.tallest, hole.tallest)
		}
		if whole != nil {
			part = &Call{here, &Field{at, &Name{Pos: at, Name: "str"}, "concat"}, []Expr{whole, part}}
		}
		whole = part
	}
	if p.advance(); whole == nil {
		return &Literal{Pos: at, Kind: Str}
	}
	return whole
}

// holeSize is the length of the balanced braces with which text begins.
func holeSize(at Pos, text string) int {
	depth := 0
	for i := range len(text) {
		switch text[i] {
		case '{':
			depth++
		case '}':
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	panic(at.Errorf(RuleSyntax, "this { is never closed").Fix("an interpolated string has no escape for a brace; join it in with str.concat"))
}
