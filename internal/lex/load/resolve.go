package load

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/bailey-runtime/bailey/internal/lex/syntax"
	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/schemas/lexicon"
)

const extension = ".lex"

// store is where files are looked for: the disk, or a bundle.
type store interface {
	// find returns the one name of the file at rel from dir, or else fs.ErrNotExist or another reason.
	find(dir, rel string) (name string, err error)
	// read takes a name that find gave. It fails with errTooLarge past limit bytes.
	read(name string, limit int) (string, error)
}

var errTooLarge = errors.New("it is too large")

// bundled is a bundle's files.
type bundled map[string]string

func (b bundled) find(dir, rel string) (string, error) {
	name := join(dir, rel)
	if _, found := b[name]; !found {
		return "", fs.ErrNotExist
	}
	return name, nil
}

func (b bundled) read(name string, limit int) (string, error) {
	if len(b[name]) > limit {
		return "", errTooLarge
	}
	return b[name], nil
}

func join(dir, rel string) string {
	if path.IsAbs(rel) {
		return path.Clean(rel)
	}
	return path.Join(dir, rel)
}

// namesFile is false for a module of std, and for a bare name, which the checker refuses where it is used.
func namesFile(written string) bool {
	return !strings.HasPrefix(written, "std.") && strings.Contains(written, "/")
}

func isPath(written string) bool {
	return strings.HasPrefix(written, "./") || strings.HasPrefix(written, "../") || path.IsAbs(written)
}

func withExtension(written string) string {
	if path.Ext(written) == "" {
		return written + extension
	}
	return written
}

// resolver says which file an import means.
type resolver struct {
	store store
	// projects holds the nearest lex.toml of each directory that was asked about.
	projects map[string]*project
	// budget is how many more bytes of lex.toml files may be read.
	budget int
}

func newResolver(s store) *resolver {
	return &resolver{store: s, projects: map[string]*project{}, budget: maxProjectsSize}
}

func (r *resolver) resolve(from string, i *syntax.Import) (name string, _ *syntax.Error) {
	if len(i.Path) > lexicon.MaxNameSize {
		return "", i.Errorf(syntax.RuleLimit, "the path is over the limit of %d bytes", lexicon.MaxNameSize).Fix("move the file nearer")
	}
	dir, candidates := path.Dir(from), []string{withExtension(i.Path)}
	if !isPath(i.Path) {
		var failure *syntax.Error
		if dir, candidates, failure = r.inPackage(dir, i); failure != nil {
			return "", failure
		}
	}
	for _, candidate := range candidates {
		switch name, err := r.store.find(dir, candidate); {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return "", unreadable(i, err)
		case path.Ext(name) != extension:
			// Or a program could have any file of its user's put on the record, and quoted in an error.
			return "", cannotImport(i, "it leads to a file whose name does not end in %s", extension).Fix("rename the file")
		default:
			return name, nil
		}
	}
	hint := "a path starts from the directory of the file that imports it"
	if !isPath(i.Path) {
		hint = "a package's path starts from the directory of lex.toml"
	}
	return "", cannotImport(i, "there is no file %s", strings.Join(candidates, " or ")).Fix("%s", hint)
}

func cannotImport(i *syntax.Import, format string, args ...any) *syntax.Error {
	return i.Errorf(RuleImport, "cannot import `%s`: %s", printable.Clip(i.Path, 200), fmt.Sprintf(format, args...))
}

func unreadable(i *syntax.Import, err error) *syntax.Error {
	return cannotImport(i, "%v", cause(err)).Fix("import a regular file that you may read")
}

// cause leaves out the path, which would be an absolute one.
func cause(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return failed.Err
	}
	return err
}
