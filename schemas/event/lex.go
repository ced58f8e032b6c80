package event

import (
	"encoding/json"
	"unicode/utf8"

	"github.com/bailey-runtime/bailey/schemas/lexicon"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

const (
	// MaxLexArgDepth leaves room, under the limit on a request's depth, for what is around an argument.
	MaxLexArgDepth = 24
	maxLexName     = 1024
)

// Command is the program as it is typed after `bailey run`.
func (p Program) Command() []string {
	if p.Capsule != nil {
		return p.Capsule.Words()
	}
	if p.Lex != nil {
		return p.Lex.Words()
	}
	return p.Argv
}

// validateLex does not read the sources, so it is quick whatever they unpack to.
func validateLex(in lexicon.Invocation) error {
	switch {
	case in.Main == "":
		return problem.Invalid(BadRequest, "the Lex program names no main file").Fix("set main to one of its files")
	case len(in.Main) > maxLexName || len(in.Function) > maxLexName:
		return problem.Invalid(BadRequest, "the name of the Lex program's main file or function is over %d bytes", maxLexName).Fix("use a shorter one")
	case (len(in.Files) == 0) == (in.Packed == ""), len(in.Links) > 0 && in.Packed != "":
		return problem.Invalid(BadRequest, "the Lex program must have its sources in exactly one of files and packed").
			Fix("give files, which maps each path to its text")
	case len(in.Args)+len(in.Argv) > MaxArgs:
		return problem.Invalid(BadRequest, "the Lex program has %d arguments, and the limit is %d", len(in.Args)+len(in.Argv), MaxArgs).
			Fix("put them in a file in the workspace")
	}
	for i, word := range in.Argv {
		if why := unfit(word); why != "" {
			return problem.Invalid(BadRequest, "word %d after -- %s", i+1, why).Fix("pass it on stdin or in a file in the workspace")
		}
	}
	for i, arg := range in.Args {
		switch {
		case !utf8.Valid(arg) || !json.Valid(arg):
			return problem.Invalid(BadRequest, "argument %d of %.80s is not JSON: %.80q", i+1, in.Entry(), arg).
				Fix(`write a string with its quotes, as in '"text"'; flags go before the program's file`)
		case deeperThan(MaxLexArgDepth, arg):
			return problem.Invalid(BadRequest, "argument %d of %.80s is nested more than %d deep", i+1, in.Entry(), MaxLexArgDepth).
				Fix("pass it on stdin or in a file in the workspace")
		}
	}
	return nil
}
