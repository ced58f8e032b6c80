// Package gitfile reads and writes the few files of a Git directory that an
// apply has to understand. It does no I/O and never runs Git, which would obey
// the configuration that it found.
package gitfile

import (
	"regexp"
	"strings"
	"unicode"

	"github.com/bailey-runtime/bailey/internal/lazy"
)

// IsDotGit reports whether some file system would take name for ".git". They
// variously ignore case, invisible characters, trailing dots and spaces, and
// what follows a colon or backslash, and have short names.
func IsDotGit(name string) bool {
	if i := strings.IndexAny(name, `:\`); i >= 0 {
		name = name[:i]
	}
	name = strings.TrimRight(Fold(name), ". ")
	return name == ".git" || name == "git~1"
}

// Fold returns name as a file system that ignores case and invisible
// characters sees it.
func Fold(name string) string {
	return strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII && unicode.Is(unicode.Cf, r) {
			return -1
		}
		return unicode.ToLower(unicode.ToUpper(r))
	}, name)
}

// InDotGit reports whether any segment of a path [IsDotGit].
func InDotGit(path string) bool {
	for name := range strings.SplitSeq(path, "/") {
		if IsDotGit(name) {
			return true
		}
	}
	return false
}

// Role is what a file in a Git directory is for.
type Role int

// The roles. What is not on the list is Unsafe: hooks, configuration,
// alternates, commondir, rebase plans, and whatever Git adds later.
const (
	Unsafe  Role = iota
	Object       // named by its content, so only ever added
	Ref          // HEAD, packed-refs and loose refs
	Log          // a reflog
	Index        // the staging area
	State        // data that Git needs and never runs
	Scratch      // a cache or leftover that Git does without
)

var roles = []struct {
	role    Role
	pattern func() *regexp.Regexp
}{
	{Object, lazy.Regexp(`^(objects/[0-9a-f]{2}/[0-9a-f]{38,62}|objects/pack/(pack|loose)-[0-9a-f]+\.(pack|idx|rev|mtimes|promisor)|lfs/objects/[0-9a-f]{2}/[0-9a-f]{2}/[0-9a-f]{64}|sharedindex\.[0-9a-f]+)$`)},
	{Ref, lazy.Regexp(`^(HEAD|packed-refs)$`)},
	{Index, lazy.Regexp(`^index$`)},
	{State, lazy.Regexp(`^(shallow|MERGE_(HEAD|MSG|MODE)|CHERRY_PICK_HEAD|REVERT_HEAD|reftable/(tables\.list|[0-9a-fx-]+\.(ref|log)))$`)},
	{Scratch, lazy.Regexp(`^(COMMIT_EDITMSG|FETCH_HEAD|ORIG_HEAD|REBASE_HEAD|AUTO_MERGE|description|gc\.(log|pid)|info/refs|hooks/[a-z0-9-]+\.sample|objects/info/(packs|commit-graph|commit-graphs/.*)|objects/pack/(multi-pack-index.*|.*\.(bitmap|keep)))$`)},
}

// RoleOf classifies a path inside a Git directory.
func RoleOf(path string) Role {
	if name, ok := strings.CutPrefix(path, "logs/"); ok && (name == Head || ValidRef(name)) {
		return Log
	}
	if ValidRef(path) {
		return Ref
	}
	for _, r := range roles {
		if r.pattern().MatchString(path) {
			return r.role
		}
	}
	return Unsafe
}
