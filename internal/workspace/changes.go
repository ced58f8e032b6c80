package workspace

import (
	"context"
	"errors"
	"maps"

	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/internal/workspace/internal/gitfile"
	"github.com/bailey-runtime/bailey/schemas/digest"
)

// Action is what happened to a file.
type Action string

// The actions. Only an apply reports Merged: the file got both sides' edits.
const (
	Added    Action = "added"
	Modified Action = "modified"
	Deleted  Action = "deleted"
	Merged   Action = "merged"
)

// Change is one changed file or link.
type Change struct {
	Path   string `json:"path"`
	Action Action `json:"action"`
}

// ChangeSet is what a run did to its workspace.
type ChangeSet struct {
	// Files leaves out directories, and Git's own files under .git.
	Files []Change `json:"files"`
	// RefsMoved says that a branch, a tag or HEAD changed, as by a new commit.
	RefsMoved bool `json:"refs_moved"`
}

// Changes compares two trees. It reads no content but Git's refs.
func Changes(ctx context.Context, src tree.Source, base, result digest.Digest) (ChangeSet, error) {
	set := ChangeSet{Files: []Change{}}
	if base == result {
		return set, nil
	}
	before, err := openStored(ctx, src, base)
	if err != nil {
		return ChangeSet{}, err
	}
	after, err := openStored(ctx, src, result)
	if err != nil {
		return ChangeSet{}, err
	}
	repos, compared := newLocator(before, after), map[string]bool{}
	err = tree.Compare(ctx, src, base, result, func(c tree.Change) error {
		if !gitfile.InDotGit(c.Path) {
			if action := actionOf(c.Old.Kind, c.New.Kind); action != "" {
				set.Files = append(set.Files, Change{c.Path, action})
			}
			return nil
		}
		at, err := repos.locate(ctx, c.Path)
		if err != nil || set.RefsMoved {
			return err
		}
		set.RefsMoved = at.rest == "reftable/tables.list"
		if gitfile.RoleOf(at.rest) == gitfile.Ref && !compared[at.repo] {
			compared[at.repo] = true
			set.RefsMoved, err = refsDiffer(ctx, before, after, at.repo)
		}
		return err
	})
	if err != nil {
		return ChangeSet{}, err
	}
	return set, nil
}

// actionOf is empty if neither side is a file or link.
func actionOf(before, after tree.Kind) Action {
	switch was, is := isLeaf(before), isLeaf(after); {
	case was && is:
		return Modified
	case was:
		return Deleted
	case is:
		return Added
	}
	return ""
}

func isLeaf(kind tree.Kind) bool { return kind == tree.File || kind == tree.Link }

// refsDiffer looks at what the refs hold, since packing them moves none.
func refsDiffer(ctx context.Context, before, after view, repo string) (bool, error) {
	var sides [2]gitfile.Refs
	for i, v := range []view{before, after} {
		var err error
		if sides[i], err = readRefs(ctx, v, repo); errors.Is(err, errBadRefs) {
			return true, nil
		} else if err != nil {
			return false, err
		}
	}
	return !maps.Equal(sides[0], sides[1]), nil
}
