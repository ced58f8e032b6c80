package syntax

func (p *parser) pattern() Pattern {
	p.enter()
	defer p.leave()
	at := p.pos()
	if literal := p.literal(); literal != nil {
		return literal
	}
	switch {
	case p.token.is("_"):
		return p.binding()
	case p.take("-"):
		if p.token.kind != tokenInt && p.token.kind != tokenFloat {
			panic(p.expected("a number"))
		}
		literal := p.literal()
		literal.Pos, literal.Int, literal.Float = at, -literal.Int, -literal.Float
		return literal
	case p.token.kind == tokenName:
		_, name := p.dotted()
		if p.joined("(") {
			p.advance()
			return &VariantPattern{Pos: at, Name: name, Args: list(p, ")", p.pattern)}
		}
		if IsConstructor(name) {
			return &VariantPattern{Pos: at, Name: name}
		}
		return &Binding{at, name}
	case p.take("{"):
		return &RecordPattern{at, sorted(list(p, "}", p.fieldPattern))}
	case p.take("("):
		switch items := list(p, ")", p.pattern); len(items) {
		case 0:
			return &Literal{Pos: at, Kind: Unit}
		case 1:
			return items[0]
		default:
			return &TuplePattern{at, items}
		}
	case p.token.is("["):
		panic(p.expected("a pattern").Fix("there are no list patterns; match on list.head"))
	default:
		panic(p.expected("a pattern"))
	}
}

func (p *parser) fieldPattern() Labelled[Pattern] {
	at := p.pos()
	name := p.name()
	if p.take(":") {
		return Labelled[Pattern]{at, name, p.pattern()}
	}
	return Labelled[Pattern]{at, name, &Binding{at, name}}
}
