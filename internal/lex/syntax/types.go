package syntax

func (p *parser) typ() Type {
	p.enter()
	defer p.leave()
	base := p.baseType()
	if !p.joined("{") {
		return base
	}
	ahead := p.lexer
	if value := ahead.next(); value.kind != tokenName || value.broken {
		return base
	}
	if bar := ahead.next(); !bar.is("|") || bar.broken {
		return base
	}
	p.advance()
	refined := &Refined{Pos: base.Position(), Base: base, Value: p.binding()}
	p.advance()
	refined.Predicate = p.expr()
	p.expect("}")
	return refined
}

func (p *parser) baseType() Type {
	at := p.pos()
	switch {
	case p.token.kind == tokenName:
		return p.namedType()
	case p.take("{"):
		record := &RecordType{Pos: at}
		list(p, "}", func() (none struct{}) {
			if at := p.pos(); p.take("...") {
				record.Spreads = append(record.Spreads, &Named{Pos: at, Name: p.name()})
			} else {
				name := p.name()
				p.expect("::")
				record.Fields = append(record.Fields, Labelled[Type]{at, name, p.typ()})
			}
			return none
		})
		return record
	case p.take("("):
		items := list(p, ")", p.typ)
		if p.take("->") {
			return &FuncType{Pos: at, Params: items, Row: p.row(), Result: p.typ()}
		}
		if len(items) == 1 {
			return items[0]
		}
		return &TupleType{at, items}
	default:
		panic(p.expected("a type"))
	}
}

func (p *parser) namedType() *Named {
	named := &Named{Pos: p.pos()}
	named.Module, named.Name = p.dotted()
	switch {
	case p.joined("["):
		if p.advance(); p.token.is("]") {
			panic(p.expected("a type"))
		}
		named.Args = list(p, "]", p.typ)
	case p.joined("("):
		p.advance()
		named.Args, named.Round = list(p, ")", p.typ), true
	}
	return named
}

// dotted reads a name, and all that qualifies it.
func (p *parser) dotted() (module, name string) {
	name = p.name()
	for length := 1; p.joined("."); length++ {
		p.chain(length)
		if p.advance(); module != "" {
			module += "."
		}
		module, name = module+name, p.name()
	}
	return module, name
}
