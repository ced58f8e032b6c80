package workspace

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/internal/workspace/internal/ignore"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

const (
	// IgnoreFile names the files that say what to leave out of an upload.
	IgnoreFile    = ".baileyignore"
	maxIgnoreSize = 256 << 10
)

// rules reads the ignore files of the user's directory as they are needed.
type rules struct {
	disk  *disk
	lists map[string]ignore.List
}

func newRules(d *disk) *rules { return &rules{disk: d, lists: map[string]ignore.List{}} }

// verdict is what the ignore files say about a path.
type verdict int

const (
	unmentioned verdict = iota
	ignored
	named // by a "!" line
)

// about judges a path whose parents are not ignored. The nearest file decides.
func (r *rules) about(ctx context.Context, path string, isDir bool) (verdict, error) {
	for end := len(path); end >= 0; {
		end = strings.LastIndexByte(path[:end], '/')
		list, err := r.in(ctx, path[:max(end, 0)])
		if err != nil {
			return unmentioned, err
		}
		switch p, found := list.Last(path[end+1:], isDir); {
		case !found:
		case !p.Negated:
			return ignored, nil
		case p.Names():
			return named, nil
		default:
			return unmentioned, nil
		}
	}
	return unmentioned, nil
}

// ignores reports whether a path or any of its parents is ignored.
func (r *rules) ignores(ctx context.Context, path string, isDir bool) (bool, error) {
	for dir := range parents(path) {
		if v, err := r.about(ctx, dir, true); err != nil || v == ignored {
			return true, err
		}
	}
	v, err := r.about(ctx, path, isDir)
	return v == ignored, err
}

func (r *rules) in(ctx context.Context, dir string) (ignore.List, error) {
	list, known := r.lists[dir]
	if known {
		return list, nil
	}
	file := join(dir, IgnoreFile)
	data, err := r.disk.read(ctx, file, maxIgnoreSize)
	if errors.Is(err, errNotPlain) {
		return nil, problem.Invalid(ReasonBadPattern, "%s is not a regular file of at most %d KiB", show(file), maxIgnoreSize>>10).
			Fix("Replace it with one. A link is not followed, so copy the file that it points to.")
	} else if err != nil {
		return nil, err
	}
	if list, err = ignore.Parse(data); err != nil {
		return nil, problem.Invalid(ReasonBadPattern, "%s: %v", show(file), err).Fix("Correct the file. Its syntax is that of .gitignore.")
	}
	r.lists[dir] = list
	return list, nil
}

// privateDirs recognises directories by inode, whatever path leads to them.
type privateDirs []tree.Inode

// findPrivate refuses a workspace that is, or is inside, one of the dirs.
func findPrivate(dirs []string, workspace string) (privateDirs, error) {
	var private privateDirs
	for _, dir := range dirs {
		if inode, err := tree.InodeOf(dir); err == nil {
			private = append(private, inode)
		} else if !isAbsent(err) {
			return nil, unreadable(dir, err)
		}
	}
	var below tree.Inode
	for dir := workspace; len(private) > 0; dir += "/.." {
		inode, err := tree.InodeOf(dir)
		if err != nil || inode == below {
			break
		}
		if below = inode; slices.Contains(private, inode) {
			return nil, problem.Refused(ReasonPrivate, "%s is part of Bailey's own directory, which holds its keys", show(workspace)).
				Fix("Name another directory.")
		}
	}
	return private, nil
}
