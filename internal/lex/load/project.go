package load

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"

	"github.com/bailey-runtime/bailey/internal/lex/syntax"
	"github.com/bailey-runtime/bailey/schemas/lexicon"
)

const (
	projectFile    = "lex.toml"
	maxProjectSize = 64 << 10
	// maxProjectsSize bounds all of a program's lex.toml files together.
	maxProjectsSize = 512 << 10
)

// project is a lex.toml, or why it cannot be used.
type project struct {
	dir          string
	dependencies map[string]dependency
	err          error
}

type dependency struct{ Path, Git, Registry string }

// inPackage returns where the module of a "package/module" import may be.
func (r *resolver) inPackage(from string, i *syntax.Import) (dir string, candidates []string, _ *syntax.Error) {
	name, module, _ := strings.Cut(i.Path, "/")
	p := r.nearest(from)
	switch {
	case name == "std" && (p == nil || p.dependencies[name] == dependency{}):
		return "", nil, cannotImport(i, "there is no package `std`").Fix(`write "std.%s"`, module)
	case p == nil:
		return "", nil, cannotImport(i, "it names a package, and there is no %s in this file's directory or above", projectFile).
			Fix(`for a file, write "./%s"; for a package, add %s = { path = "DIR" } under [dependencies] in a %s`, i.Path, name, projectFile)
	case p.err != nil:
		return "", nil, cannotImport(i, "%s: %v", projectFile, p.err).
			Fix(`mend the nearest %s; a line under [dependencies] reads %s = { path = "DIR" }`, projectFile, name)
	}
	d, listed := p.dependencies[name]
	switch {
	case !listed:
		hint := fmt.Sprintf(`add %s = { path = "DIR" } under [dependencies], or for a file write "./%s"`, name, i.Path)
		if len(p.dependencies) > 0 && len(p.dependencies) <= 20 {
			hint += "; it has " + strings.Join(slices.Sorted(maps.Keys(p.dependencies)), ", ")
		}
		return "", nil, cannotImport(i, "the nearest %s has no package `%s`", projectFile, name).Fix("%s", hint)
	case d.Path == "" && (d.Git != "" || d.Registry != ""):
		return "", nil, cannotImport(i, "`%s` is a git or registry package, and Bailey downloads none", name).
			Fix(`fetch it yourself, and in %s write %s = { path = "DIR" }`, projectFile, name)
	case d.Path == "" || len(d.Path) > lexicon.MaxNameSize:
		return "", nil, cannotImport(i, "the package `%s` needs a path of 1 to %d bytes", name, lexicon.MaxNameSize).
			Fix(`in %s write %s = { path = "DIR" }`, projectFile, name)
	}
	root, file := strings.TrimSuffix(d.Path, "/"), strings.TrimSuffix(module, path.Ext(module))+extension
	return p.dir, []string{root + "/src/" + file, root + "/" + file}, nil
}

// nearest is nil if there is no lex.toml in dir or above.
func (r *resolver) nearest(dir string) *project {
	p, known := r.projects[dir]
	if known {
		return p
	}
	switch name, err := r.store.find(dir, projectFile); {
	case err == nil:
		p = &project{dir: dir}
		p.dependencies, p.err = r.dependencies(name)
	case !errors.Is(err, fs.ErrNotExist):
		p = &project{err: cause(err)}
	case dir != "/" && dir != "." && path.Base(dir) != "..":
		p = r.nearest(path.Dir(dir))
	}
	r.projects[dir] = p
	return p
}

func (r *resolver) dependencies(name string) (map[string]dependency, error) {
	text, err := r.store.read(name, min(maxProjectSize, r.budget))
	switch r.budget -= len(text); {
	case errors.Is(err, errTooLarge):
		return nil, fmt.Errorf("it is over the limit of %d KiB, or %d KiB for all of a program's", maxProjectSize>>10, maxProjectsSize>>10)
	case err != nil:
		return nil, cause(err)
	case !utf8.ValidString(text) || strings.ContainsRune(text, 0):
		return nil, errors.New("it is not text in UTF-8")
	}
	var file struct{ Dependencies map[string]dependency }
	err = toml.Unmarshal([]byte(strings.TrimPrefix(text, "\ufeff")), &file)
	if malformed, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, column := malformed.Position()
		why := strings.TrimPrefix(malformed.Error(), "toml: ")
		if strings.HasPrefix(why, "cannot decode") {
			// The rest of that speaks of Go's types.
			why = "the value is of the wrong kind"
		}
		err = fmt.Errorf("line %d, column %d: %s", line, column, why)
	}
	return file.Dependencies, err
}
