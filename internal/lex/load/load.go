// Package load follows a Lex program's imports: on disk to make a bundle, and
// within a bundle to make the trees that the checker takes.
package load

import (
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/internal/lex/syntax"
	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/schemas/lexicon"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// The rules of this package.
const (
	RuleImport syntax.Rule = "bad-import"
	RuleCycle  syntax.Rule = "import-cycle"
)

// MaxDepth bounds a chain of imports.
const MaxDepth = 100

// Files parses the main file and all that it imports, each after its own
// imports. It sees only the bundle. If there is an error there are no files.
func Files(b lexicon.Bundle) ([]*syntax.File, []*syntax.Error) {
	if err := b.Validate(); err != nil {
		start := syntax.Pos{Source: &syntax.Source{Name: printable.Clip(b.Main, lexicon.MaxNameSize)}}
		return nil, []*syntax.Error{start.Errorf(syntax.RuleLimit, "%v", err).Fix("%s", problem.From(err).Hint)}
	}
	l := &loader{bundle: b, resolver: newResolver(bundled(b.Files)), loaded: map[string]*syntax.File{}}
	if l.load(b.Main); l.errors != nil {
		return nil, l.errors
	}
	return l.files, nil
}

type loader struct {
	bundle   lexicon.Bundle
	resolver *resolver
	// loaded holds nil for a file that does not parse.
	loaded map[string]*syntax.File
	// open is the chain of imports that is being followed.
	open    []string
	imports int
	files   []*syntax.File
	errors  []*syntax.Error
}

func (l *loader) load(name string) *syntax.File {
	if file, done := l.loaded[name]; done {
		return file
	}
	file, err := syntax.Parse(&syntax.Source{Name: name, Text: l.bundle.Files[name]})
	if l.loaded[name] = file; err != nil {
		l.errors = append(l.errors, err)
		return nil
	}
	l.open = append(l.open, name)
	for _, i := range file.Imports {
		if !namesFile(i.Path) || l.imports > lexicon.MaxImports || len(l.errors) > lexicon.MaxFindings {
			continue
		}
		if err := l.follow(name, i); err != nil {
			l.errors = append(l.errors, err)
		}
	}
	l.open, l.files = l.open[:len(l.open)-1], append(l.files, file)
	return file
}

func (l *loader) follow(from string, i *syntax.Import) *syntax.Error {
	if l.imports++; l.imports > lexicon.MaxImports {
		return tooManyImports(i)
	}
	target, linked := l.bundle.Links[lexicon.Import{File: from, Path: i.Path}]
	if !linked {
		var err *syntax.Error
		if target, err = l.resolver.resolve(from, i); err != nil {
			return err
		}
	}
	if at := slices.Index(l.open, target); at >= 0 {
		return i.Errorf(RuleCycle, "the imports form a cycle: %s -> %s", strings.Join(l.open[at:], " -> "), target).
			Fix("move what these files share into one that imports none of them")
	}
	if len(l.open) > MaxDepth {
		return i.Errorf(syntax.RuleLimit, "imports are nested more than %d deep", MaxDepth).Fix("import the deeper files from the main one first")
	}
	i.File = l.load(target)
	return nil
}

func tooManyImports(i *syntax.Import) *syntax.Error {
	return i.Errorf(syntax.RuleLimit, "the program imports files more than %d times", lexicon.MaxImports).Fix("split the program")
}

// Finding puts an error in the form that is printed and recorded.
func Finding(err *syntax.Error) lexicon.Finding {
	const longest = 1024
	line, column, text := err.Place()
	f := lexicon.Finding{
		Rule: lexicon.Rule(err.Rule), Message: printable.Clip(err.Message, longest), Hint: printable.Clip(err.Hint, longest),
		Place: lexicon.Place{File: err.Source.Name, Line: line, Column: column},
	}
	f.Source, f.SourceOffset = lexicon.Excerpt(text, column)
	return f
}
