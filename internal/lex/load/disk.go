package load

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/bailey-runtime/bailey/internal/lex/syntax"
	"github.com/bailey-runtime/bailey/schemas/lexicon"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// The reasons for which a main file cannot be read.
const (
	ReasonMissing    problem.Reason = "lex_program_missing"
	ReasonUnreadable problem.Reason = "lex_program_unreadable"
)

// FromDisk bundles a main file with all that it imports. Files are named from
// the main one's directory, and packages become links, so neither that
// directory's path nor any lex.toml is in the bundle.
//
// A program that does not parse, or has a cycle, still gives a bundle. An import
// that cannot be read gives a *lexicon.Error; other errors are a *problem.Problem.
func FromDisk(main string) (lexicon.Bundle, error) {
	dir, name := filepath.Split(main)
	g := newGatherer(disk{}, name)
	return g.finish(g.start(dir, name), main, dir)
}

func newGatherer(from store, main string) *gatherer {
	return &gatherer{
		resolver: newResolver(from), names: map[string]string{}, room: lexicon.MaxBytes,
		bundle: lexicon.Bundle{Main: main, Files: map[string]string{}},
	}
}

// finish follows the imports, unless err says that the main file could not be added.
func (g *gatherer) finish(err error, main, dir string) (lexicon.Bundle, error) {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return lexicon.Bundle{}, problem.Missing(ReasonMissing, "there is no file %s", main).Fix("check the program's path")
	case errors.Is(err, errTooLarge):
		return lexicon.Bundle{}, problem.Invalid(ReasonUnreadable, "%s is over the limit of %d MiB", main, lexicon.MaxBytes>>20).Fix("check that it is the right file")
	case err != nil:
		return lexicon.Bundle{}, problem.Invalid(ReasonUnreadable, "cannot read %s: %v", main, cause(err)).Fix("name a regular file of Lex source that you may read")
	}
	for next := 0; next < len(g.queue) && !g.full; next++ {
		g.gather(g.queue[next])
	}
	if g.findings != nil {
		report := lexicon.Report{Findings: lexicon.Within(dir, g.findings)}
		return lexicon.Bundle{}, &lexicon.Error{Problem: report.Problem(), Findings: report.Findings}
	}
	return g.bundle, g.bundle.Validate()
}

// gatherer knows a file by its real path, which has no link in it, and on disk is absolute.
type gatherer struct {
	resolver *resolver
	// home is the real path of the directory that the main file was named in.
	home   string
	bundle lexicon.Bundle
	// names holds each file's name in the bundle.
	names         map[string]string
	queue         []string
	room, imports int
	findings      []lexicon.Finding
	// full says that a limit was reached.
	full bool
}

func (g *gatherer) start(dir, name string) (err error) {
	if !filepath.IsAbs(dir) {
		working, err := os.Getwd()
		if err != nil {
			return err
		}
		dir = working + "/" + dir
	}
	if g.home, err = filepath.EvalSymlinks(dir); err != nil {
		return err
	}
	return g.addMain(name)
}

func (g *gatherer) addMain(name string) error {
	file, err := g.resolver.store.find(g.home, name)
	if err != nil {
		return err
	}
	return g.add(file, name)
}

func (g *gatherer) add(file, name string) error {
	text, err := g.resolver.store.read(file, g.room)
	if err == nil {
		g.bundle.Files[name], g.names[file], g.queue, g.room = text, name, append(g.queue, file), g.room-len(text)
	}
	return err
}

func (g *gatherer) gather(file string) {
	source := &syntax.Source{Name: g.names[file], Text: g.bundle.Files[g.names[file]]}
	if !mayImportFiles(source.Text) {
		return
	}
	tree, err := syntax.Parse(source)
	if err != nil {
		return // Files reports it.
	}
	for _, i := range tree.Imports {
		if g.full || !namesFile(i.Path) {
			continue
		}
		if err := g.follow(file, i); err != nil {
			g.findings = append(g.findings, Finding(err))
			g.full = err.Rule == syntax.RuleLimit || len(g.findings) == lexicon.MaxFindings
		}
	}
}

func (g *gatherer) follow(from string, i *syntax.Import) *syntax.Error {
	if g.imports++; g.imports > lexicon.MaxImports {
		return tooManyImports(i)
	}
	file, failure := g.resolver.resolve(from, i)
	if failure != nil {
		return failure
	}
	// written is where Files will look, unless there is a link.
	var written string
	if isPath(i.Path) {
		written = join(path.Dir(g.names[from]), withExtension(i.Path))
	}
	if g.names[file] == "" {
		if len(g.names) == lexicon.MaxFiles {
			return i.Errorf(syntax.RuleLimit, "the program has more than %d files", lexicon.MaxFiles).Fix("split the program")
		}
		if err := g.add(file, g.name(file, written)); errors.Is(err, errTooLarge) {
			return i.Errorf(syntax.RuleLimit, "with this file the program is over the limit of %d MiB", lexicon.MaxBytes>>20).Fix("split the program")
		} else if err != nil {
			return unreadable(i, err)
		}
	}
	if g.names[file] != written || path.Ext(written) != extension {
		if g.bundle.Links == nil {
			g.bundle.Links = map[lexicon.Import]string{}
		}
		g.bundle.Links[lexicon.Import{File: g.names[from], Path: i.Path}] = g.names[file]
	}
	return nil
}

// name is a path that opens file from home, so no two files get the same. The
// one that was written tells nothing which the source does not.
func (g *gatherer) name(file, written string) string {
	if found, err := g.resolver.store.find(g.home, written); err == nil && found == file {
		return written
	}
	if relative, err := filepath.Rel(g.home, file); err == nil {
		return relative
	}
	return file
}

// mayImportFiles spares most single files from being parsed twice.
func mayImportFiles(text string) bool {
	for {
		_, after, found := strings.Cut(text, "import")
		if !found {
			return false
		}
		if text = strings.TrimLeft(after, " \t\r\f"); strings.HasPrefix(text, `"`) && !strings.HasPrefix(text, `"std.`) {
			return true
		}
	}
}

// disk names a file by its real path.
type disk struct{}

var (
	errDirectory = errors.New("it is a directory")
	errIrregular = errors.New("it is not a regular file")
)

func (disk) find(dir, rel string) (string, error) {
	if !filepath.IsAbs(rel) {
		// Not Join, which would take ".." back over a link.
		rel = dir + "/" + rel
	}
	// Before any open, which for a device can have effects of its own.
	switch info, err := os.Stat(rel); {
	case errors.Is(err, syscall.ENOTDIR):
		return "", fs.ErrNotExist
	case err != nil:
		return "", err
	case info.IsDir():
		return "", errDirectory
	case !info.Mode().IsRegular():
		return "", errIrregular
	}
	return filepath.EvalSymlinks(rel)
}

func (disk) read(name string, limit int) (string, error) {
	// It may have become a FIFO since it was found.
	file, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", err
	}
	defer file.Close()
	info, err := file.Stat()
	switch {
	case err != nil:
		return "", err
	case !info.Mode().IsRegular():
		return "", errIrregular
	case info.Size() > int64(limit):
		return "", errTooLarge
	}
	// No more than its stated size: some files of the kernel's state none, and never end.
	var text strings.Builder
	text.Grow(int(info.Size()))
	_, err = io.Copy(&text, io.LimitReader(file, info.Size()))
	return text.String(), err
}
