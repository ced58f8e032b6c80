package syntax

import "slices"

func (p *parser) expr() Expr {
	p.enter()
	defer p.leave()
	at, links, tallest := p.pos(), p.links, p.tallest
	p.links, p.tallest = 0, 0
	value := p.pipeline()
	if p.links, p.tallest = links, max(tallest, p.tallest+p.links+1); p.tallest > MaxHeight {
		panic(at.Errorf(RuleLimit, "this stacks over %d operations on each other", MaxHeight).Fix("name its parts with let"))
	}
	return value
}

func (p *parser) pipeline() Expr {
	value := p.binary(1)
	for length := 1; p.take("|>"); length++ {
		p.chain(length)
		switch next := p.binary(1).(type) {
		case *Call:
			next.Args, value = slices.Insert(next.Args, 0, value), next
		case *Construct:
			next.Args, value = slices.Insert(next.Args, 0, value), next
		default:
			value = &Call{next.Position(), next, []Expr{value}}
		}
	}
	return value
}

// precedence is zero for a token that is no binary operator.
func precedence(t token) int {
	if t.kind != tokenFixed {
		return 0
	}
	switch Op(t.text) {
	case Or:
		return 1
	case And:
		return 2
	case Equal, NotEqual, Less, AtMost, Greater, AtLeast:
		return 3
	case Plus, Minus:
		return 4
	case Times, Divide, Remainder:
		return 5
	default:
		return 0
	}
}

func (p *parser) binary(loosest int) Expr {
	left := p.unary()
	for length := 1; precedence(p.token) >= loosest; length++ {
		p.chain(length)
		at := p.pos()
		op := p.advance()
		left = &Binary{at, Op(op.text), left, p.binary(precedence(op) + 1)}
	}
	return left
}

func (p *parser) unary() Expr {
	if !p.token.is("not") && !p.token.is("-") {
		return p.postfix()
	}
	p.enter()
	defer p.leave()
	at := p.pos()
	op := Op(p.advance().text)
	return &Unary{at, op, p.unary()}
}

func (p *parser) postfix() Expr {
	// bare says that value is a constructor's name, whose arguments may follow.
	start, bare := p.pos(), p.token.kind == tokenName && IsConstructor(p.token.text)
	value := p.primary()
	for length := 1; !p.token.broken; length++ {
		p.chain(length)
		at := p.pos()
		switch {
		case p.take("."):
			at := p.pos()
			name := p.name()
			if module, named := qualifier(value); named && IsConstructor(name) && p.aliases[module] {
				value, bare = &Construct{Pos: start, Name: name}, true
				continue
			}
			if module, named := qualifier(value); named && bare && p.aliases[module] {
				value = &Name{Pos: start, Name: module}
			}
			value = &Field{at, value, name}
		case p.take("("):
			if args := list(p, ")", p.expr); bare {
				value.(*Construct).Args = args
			} else {
				value = &Call{start, value, args}
			}
		case p.take("?"):
			value = &Try{at, value}
		default:
			return value
		}
		bare = false
	}
	return value
}

// qualifier returns the name that e is, which may be an import's alias.
func qualifier(e Expr) (name string, named bool) {
	switch e := e.(type) {
	case *Name:
		return e.Name, true
	case *Construct:
		return e.Name, e.Args == nil
	default:
		return "", false
	}
}

func (p *parser) primary() Expr {
	at := p.pos()
	if literal := p.literal(); literal != nil {
		return literal
	}
	switch t := p.token; {
	case t.kind == tokenName:
		return nameExpr(at, p.name())
	case t.kind == tokenBytes:
		return &Literal{Pos: at, Kind: Bytes, Text: p.advance().text}
	case t.kind == tokenFormat:
		return p.interpolation()
	case p.take("("):
		return p.parenthesised(at)
	case p.take("["):
		return &List{at, list(p, "]", p.expr)}
	case t.is("{"):
		if !p.opensRecord() {
			return p.block()
		}
		p.advance()
		return &Record{at, sorted(list(p, "}", p.field))}
	case p.take("if"):
		condition, then := p.expr(), p.block()
		p.expect("else")
		return &Match{at, condition, []Arm{
			{&Literal{Pos: condition.Position(), Kind: Bool, Bool: true}, then}, {&Literal{Pos: condition.Position(), Kind: Bool}, p.block()},
		}}
	case p.take("match"):
		subject := p.expr()
		p.expect("{")
		return &Match{at, subject, list(p, "}", p.arm)}
	case p.take("fn"):
		lambda := &Lambda{Pos: at}
		p.signature(lambda)
		lambda.Body = p.block()
		return lambda
	case t.is("return"):
		panic(p.expected("a value").Fix("a block's value is its last expression; leave out `return`"))
	default:
		panic(p.expected("a value"))
	}
}

func nameExpr(at Pos, name string) Expr {
	if IsConstructor(name) {
		return &Construct{Pos: at, Name: name}
	}
	return &Name{Pos: at, Name: name}
}

func (p *parser) parenthesised(at Pos) Expr {
	if p.take(")") {
		return &Literal{Pos: at, Kind: Unit}
	}
	first := p.expr()
	if p.take(",") {
		return &Tuple{at, append([]Expr{first}, list(p, ")", p.expr)...)}
	}
	if p.take("::") {
		held := &Binding{at, "(annotated)"}
		first = &Block{at, []Step{{held, p.typ(), first}}, &Name{Pos: at, Name: held.Name}}
	}
	p.expect(")")
	return first
}

func (p *parser) opensRecord() bool {
	ahead := p.lexer
	if first := ahead.next(); first.kind != tokenName {
		return first.is("}")
	}
	second := ahead.next()
	return !second.broken && (second.is(":") || second.is(",") || second.is("}"))
}

func (p *parser) field() Labelled[Expr] {
	at := p.pos()
	name := p.name()
	if p.take(":") {
		return Labelled[Expr]{at, name, p.expr()}
	}
	return Labelled[Expr]{at, name, nameExpr(at, name)}
}

func (p *parser) arm() Arm {
	pattern := p.pattern()
	p.expect("=>")
	return Arm{pattern, p.expr()}
}

func (p *parser) block() Expr {
	block := &Block{Pos: p.pos()}
	p.expect("{")
	for !p.token.is("}") {
		var step Step
		if p.take("let") {
			if step.Binding = p.binding(); p.take("::") {
				step.Type = p.typ()
			}
			p.expect(":=")
		}
		step.Value = p.expr()
		block.Steps = append(block.Steps, step)
	}
	if last := len(block.Steps) - 1; last >= 0 && block.Steps[last].Binding == nil {
		block.Steps, block.Result = block.Steps[:last], block.Steps[last].Value
	} else {
		block.Result = &Literal{Pos: p.pos(), Kind: Unit}
	}
	p.advance()
	return block
}
