package syntax

// Node is any part of a tree.
type Node interface{ Position() Pos }

// File is one parsed file.
type File struct {
	Source  *Source
	Imports []*Import
	Types   []*TypeDecl
	Funcs   []*Func
}

// Import names a module.
type Import struct {
	Pos
	Path, Alias string
	// File is set by the loader, unless the module is in std.
	File *File
}

// TypeDecl is a union if it has Variants, and otherwise an alias of Alias.
type TypeDecl struct {
	Pos
	Name     string
	Params   []string
	Variants []*Named
	Alias    Type
}

// Func is a top-level function.
type Func struct {
	Lambda
	Name       string
	TypeParams []string
	Examples   []Example
}

// Example is a call of its function, and what that must give.
type Example struct {
	Pos
	Args []Expr
	Want Expr
}

// Binding is a local variable. Its identity is its address. One named _ is never used.
type Binding struct {
	Pos
	Name string
}

// Param is a parameter.
type Param struct {
	*Binding
	Type Type
}

// Row is a function's declared effects.
type Row struct {
	Pos
	Effects []Effect
	Tail    string
}

// Effect is one entry of a row.
type Effect struct {
	Pos
	Name string
	// Arg is as it would be written, and empty if there is none. Label is its text if it is a string.
	Arg, Label string
}

// Type is a *Named, *RecordType, *TupleType, *FuncType or *Refined.
type Type interface {
	Node
	typeNode()
}

type (
	// Named is a type's name, or one alternative of a union.
	Named struct {
		Pos
		Module, Name string
		Args         []Type
		// Round says that the arguments were in parentheses.
		Round bool
	}
	// RecordType has its fields as they were written.
	RecordType struct {
		Pos
		Spreads []*Named
		Fields  []Labelled[Type]
	}
	// TupleType has no items, or two or more.
	TupleType struct {
		Pos
		Items []Type
	}
	// FuncType is the type of a function.
	FuncType struct {
		Pos
		Params []Type
		Row    Row
		Result Type
	}
	// Refined is Base where Predicate holds of Value.
	Refined struct {
		Pos
		Base      Type
		Value     *Binding
		Predicate Expr
	}
)

// Labelled is one field of a record.
type Labelled[T Node] struct {
	Pos
	Name  string
	Value T
}

// Expr is a pointer to one of the types below.
type Expr interface {
	Node
	exprNode()
}

type (
	// Literal is a constant. It is a Pattern too.
	Literal struct {
		Pos
		Kind  LiteralKind
		Int   int64
		Float float64
		Bool  bool
		// Text is that of a Str or of Bytes.
		Text string
	}
	// Name is a variable, a function or a module. Module is set if an import's
	// alias came before it. The checker sets exactly one of Local, Func and Std.
	Name struct {
		Pos
		Module, Name string

		Local *Binding
		Func  *Func
		// Std is a function of the library, as in "list.map".
		Std string
	}
	// Field reads a field of a record. The checker replaces one that names a
	// module's function with a Name, and a module by itself with a Record.
	Field struct {
		Pos
		Of   Expr
		Name string
	}
	// Call evaluates Callee, and then Args from the left.
	Call struct {
		Pos
		Callee Expr
		Args   []Expr
	}
	// Construct makes a variant.
	Construct struct {
		Pos
		Name string
		Args []Expr
	}
	// Unary is Not or Minus.
	Unary struct {
		Pos
		Op      Op
		Operand Expr
	}
	// Binary always evaluates both sides.
	Binary struct {
		Pos
		Op          Op
		Left, Right Expr
	}
	// Try yields the payload of an Ok, or returns an Err from the innermost function or lambda.
	Try struct {
		Pos
		Operand Expr
	}
	// Tuple has one item only if it was written with a comma.
	Tuple struct {
		Pos
		Items []Expr
	}
	// List is a list's literal.
	List struct {
		Pos
		Items []Expr
	}
	// Record is a record's literal.
	Record struct {
		Pos
		Fields []Labelled[Expr]
	}
	// Block has the value of Result, which is never nil.
	Block struct {
		Pos
		Steps  []Step
		Result Expr
	}
	// Match takes the first arm that fits.
	Match struct {
		Pos
		Subject Expr
		Arms    []Arm
	}
	// Lambda is a function, and its position that of `fn`, or of its name if it has one.
	Lambda struct {
		Pos
		Params []Param
		Row    Row
		Result Type
		Body   Expr
	}
)

// Step is a let, or with no Binding an expression whose value is dropped.
type Step struct {
	Binding *Binding
	// Type is nil unless there is an annotation.
	Type  Type
	Value Expr
}

// Arm is one case of a match.
type Arm struct {
	Pattern Pattern
	Body    Expr
}

// LiteralKind says which field of a Literal is set.
type LiteralKind uint8

// The kinds of literal.
const (
	Unit LiteralKind = iota
	Int
	Float
	Bool
	Str
	Bytes
)

// Op is an operator, as it is written.
type Op string

// The operators.
const (
	Or        Op = "or"
	And       Op = "and"
	Not       Op = "not"
	Equal     Op = "=="
	NotEqual  Op = "!="
	Less      Op = "<"
	AtMost    Op = "<="
	Greater   Op = ">"
	AtLeast   Op = ">="
	Plus      Op = "+"
	Minus     Op = "-"
	Times     Op = "*"
	Divide    Op = "/"
	Remainder Op = "%"
)

// Pattern is a *Binding, *Literal, *VariantPattern, *TuplePattern or *RecordPattern.
type Pattern interface {
	Node
	patternNode()
}

type (
	// VariantPattern has one pattern for each of its variant's arguments, or, if
	// the checker has set Whole, one for the tuple of them all.
	VariantPattern struct {
		Pos
		Name  string
		Args  []Pattern
		Whole bool
	}
	// TuplePattern has two items or more.
	TuplePattern struct {
		Pos
		Items []Pattern
	}
	// RecordPattern may leave fields out.
	RecordPattern struct {
		Pos
		Fields []Labelled[Pattern]
	}
)

func (*Named) typeNode()      {}
func (*RecordType) typeNode() {}
func (*TupleType) typeNode()  {}
func (*FuncType) typeNode()   {}
func (*Refined) typeNode()    {}

func (*Literal) exprNode()   {}
func (*Name) exprNode()      {}
func (*Field) exprNode()     {}
func (*Call) exprNode()      {}
func (*Construct) exprNode() {}
func (*Unary) exprNode()     {}
func (*Binary) exprNode()    {}
func (*Try) exprNode()       {}
func (*Tuple) exprNode()     {}
func (*List) exprNode()      {}
func (*Record) exprNode()    {}
func (*Block) exprNode()     {}
func (*Match) exprNode()     {}
func (*Lambda) exprNode()    {}

func (*Binding) patternNode()        {}
func (*Literal) patternNode()        {}
func (*VariantPattern) patternNode() {}
func (*TuplePattern) patternNode()   {}
func (*RecordPattern) patternNode()  {}
