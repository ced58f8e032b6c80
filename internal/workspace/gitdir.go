package workspace

import (
	"context"
	"errors"
	"strings"

	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/internal/workspace/internal/gitfile"
)

// The limits on what is read from one Git directory.
const (
	maxGitText    = 64 << 20 // a reflog, a configuration, packed-refs
	maxIndexSize  = 256 << 20
	maxLooseRef   = 4 << 10
	maxGitEntries = 1_000_000 // loose refs, or object files
)

// place says whether a path is one of Git's own.
type place struct {
	inGit bool
	repo  string // the innermost Git directory
	rest  string // the path inside it; empty for the directory itself
}

// locator finds Git directories: by the name .git, and by their contents, as
// Git itself does for bare repositories and those of submodules. It pools the
// names of all its views, since an apply leaves a mixture of them.
type locator struct {
	views []view
	known map[string]bool
}

func newLocator(views ...view) *locator { return &locator{views: views, known: map[string]bool{}} }

func (l *locator) locate(ctx context.Context, path string) (place, error) {
	var at place
	for dir, rest := "", path; ; {
		name, below, more := strings.Cut(rest, "/")
		// Inside a Git directory, only submodules have further ones.
		if !at.inGit || strings.HasPrefix(dir, join(at.repo, "modules/")) {
			if found, err := l.isRepo(ctx, dir); err != nil {
				return place{}, err
			} else if found {
				at = place{true, dir, rest}
			}
		}
		if dir = join(dir, name); !at.inGit && gitfile.IsDotGit(name) {
			at = place{true, dir, below}
		}
		if rest = below; !more {
			return at, nil
		}
	}
}

func (l *locator) isRepo(ctx context.Context, dir string) (bool, error) {
	found, known := l.known[dir]
	if !known {
		names, err := foldedNames(ctx, dir, l.views...)
		if err != nil {
			return false, err
		}
		found = makeRepo(names)
		l.known[dir] = found
	}
	return found, nil
}

func makeRepo(names map[string]bool) bool {
	return names["head"] && (names["commondir"] || names["objects"] && names["refs"])
}

func foldedNames(ctx context.Context, dir string, views ...view) (map[string]bool, error) {
	names := map[string]bool{}
	for _, v := range views {
		entries, err := v.list(ctx, dir)
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			if name := gitfile.Fold(e.Name); name != "head" || e.Kind != tree.Dir {
				names[name] = true
			}
		}
	}
	return names, nil
}

var (
	errBadRefs        = errors.New("its refs are malformed or over the limits")
	errTooManyEntries = errors.New("too many entries")
)

// walkFiles visits what is below repo/dir, but for directories, with paths
// relative to repo.
func walkFiles(ctx context.Context, v view, repo, dir string, visit func(path string, e tree.Entry) error) error {
	seen := 0
	for pending := []string{dir}; len(pending) > 0; {
		dir, pending = pending[len(pending)-1], pending[:len(pending)-1]
		entries, err := v.list(ctx, join(repo, dir))
		if err != nil {
			return err
		}
		if seen += len(entries); seen > maxGitEntries || strings.Count(dir, "/") > tree.MaxDepth {
			return errTooManyEntries
		}
		for _, e := range entries {
			if e.Kind == tree.Dir {
				pending = append(pending, join(dir, e.Name))
			} else if err := visit(join(dir, e.Name), e); err != nil {
				return err
			}
		}
	}
	return nil
}

// readRefs returns HEAD and all refs. It reads the loose ones first, as Git
// does, so that packing them meanwhile hides none.
func readRefs(ctx context.Context, v view, repo string) (gitfile.Refs, error) {
	refs := gitfile.Refs{}
	loose := func(name string, _ tree.Entry) error {
		if name != gitfile.Head && !gitfile.ValidRef(name) {
			return nil
		}
		data, err := v.read(ctx, join(repo, name), maxLooseRef)
		if errors.Is(err, errNotPlain) {
			refs[name], err = gitfile.Malformed, nil
		} else if data != nil {
			refs[name] = gitfile.ParseTarget(data)
		}
		return err
	}
	err := loose(gitfile.Head, tree.Entry{})
	if err == nil {
		err = walkFiles(ctx, v, repo, "refs", loose)
	}
	var data []byte
	if err == nil {
		data, err = v.read(ctx, join(repo, "packed-refs"), maxGitText)
	}
	packed, ok := gitfile.ParsePacked(data)
	if !ok || errors.Is(err, errNotPlain) || errors.Is(err, errTooManyEntries) {
		return nil, errBadRefs
	}
	for name, target := range packed {
		if refs[name] == "" {
			refs[name] = target
		}
	}
	return refs, err
}
