package syntax

import "strconv"

func (p *parser) file() *File {
	file := &File{Source: p.lexer.source}
	for p.token.kind != tokenEnd {
		switch {
		case p.take("import"):
			file.Imports = append(file.Imports, p.importDecl())
		case p.take("type"):
			file.Types = append(file.Types, p.typeDecl())
		case p.take("fn"):
			file.Funcs = append(file.Funcs, p.funcDecl())
		case p.token.is("let"):
			panic(p.expected("`import`, `type` or `fn`").Fix("there are no top-level constants; write a function"))
		default:
			panic(p.expected("`import`, `type` or `fn`"))
		}
	}
	return file
}

func (p *parser) importDecl() *Import {
	if p.token.kind != tokenStr || p.token.broken {
		panic(p.expected("a module's path").Fix(`write it as: import "std.list" as list`))
	}
	decl := &Import{Pos: p.pos()}
	decl.Path = p.advance().text
	p.expect("as")
	decl.Alias = p.name()
	p.aliases[decl.Alias] = true
	return decl
}

func (p *parser) typeParams() []string {
	if !p.take("[") {
		return nil
	}
	if p.token.is("]") {
		panic(p.expected("a name"))
	}
	return list(p, "]", p.name)
}

func (p *parser) typeDecl() *TypeDecl {
	decl := &TypeDecl{Pos: p.pos()}
	decl.Name, decl.Params = p.name(), p.typeParams()
	p.expect("=")
	alternatives := []Type{p.typ()}
	for p.take("|") {
		alternatives = append(alternatives, p.typ())
	}
	if lone, named := alternatives[0].(*Named); len(alternatives) == 1 && (!named || !lone.Round || !IsConstructor(lone.Name)) {
		decl.Alias = alternatives[0]
		return decl
	}
	for _, alternative := range alternatives {
		variant, named := alternative.(*Named)
		if !named {
			panic(alternative.Position().Errorf(RuleSyntax, "each alternative of a union must be a name").Fix("wrap it, as in Name(Int)"))
		}
		decl.Variants = append(decl.Variants, variant)
	}
	return decl
}

func (p *parser) funcDecl() *Func {
	decl := &Func{Lambda: Lambda{Pos: p.pos()}}
	decl.Name, decl.TypeParams = p.name(), p.typeParams()
	p.signature(&decl.Lambda)
	if p.token.kind == tokenName && p.token.text == "examples" {
		p.advance()
		p.expect("{")
		decl.Examples = list(p, "}", p.example)
	}
	decl.Body = p.block()
	return decl
}

func (p *parser) signature(l *Lambda) {
	p.expect("(")
	l.Params = list(p, ")", func() Param {
		binding := p.binding()
		p.expect("::")
		return Param{binding, p.typ()}
	})
	p.expect("->")
	l.Row, l.Result = p.row(), p.typ()
}

func (p *parser) example() Example {
	example := Example{Pos: p.pos()}
	switch left := p.expr().(type) {
	case *Call:
		example.Args = left.Args
	case *Construct:
		example.Args = left.Args
	default:
		panic(example.Errorf(RuleSyntax, "an example must begin with a call of its function"))
	}
	p.expect("=>")
	example.Want = p.expr()
	return example
}

func (p *parser) row() Row {
	row := Row{Pos: p.pos()}
	if !p.take("[") {
		return row
	}
	for p.token.kind == tokenName {
		if row.Effects = append(row.Effects, p.effect()); !p.take(",") {
			break
		}
	}
	if p.take("|") {
		row.Tail = p.name()
	}
	p.expect("]")
	return row
}

func (p *parser) effect() Effect {
	effect := Effect{Pos: p.pos()}
	if effect.Name = p.name(); !p.take("(") {
		return effect
	}
	switch t := p.token; {
	case t.broken || t.kind != tokenStr && t.kind != tokenInt && t.kind != tokenName:
		panic(p.expected("a string, a whole number or a name"))
	case len(t.text) > MaxLabel:
		panic(p.pos().Errorf(RuleLimit, "this label is over %d bytes long", MaxLabel).Fix("shorten it"))
	case t.kind == tokenInt:
		effect.Arg = strconv.FormatInt(p.literal().Int, 10)
	case t.kind == tokenStr:
		effect.Arg, effect.Label = strconv.Quote(t.text), p.advance().text
	default:
		effect.Arg = p.name()
	}
	p.expect(")")
	return effect
}
