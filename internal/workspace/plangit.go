package workspace

import (
	"bytes"
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/internal/workspace/internal/gitfile"
)

// repoPlanner plans one Git directory. Git moves the same facts between files
// as it packs and refreshes, so refs and the index are compared by meaning.
type repoPlanner struct {
	*planner
	repo string
	refs gitfile.Refs // the user's, as they will be
}

// planRepo is given the changed paths, relative to the Git directory.
func (p *planner) planRepo(ctx context.Context, repo string, changed []string) error {
	r := &repoPlanner{planner: p, repo: repo}
	if why, err := r.unfit(ctx); err != nil || why != "" {
		p.skip(path.Clean(repo), why)
		return err
	}
	planned := len(p.steps)
	err := r.planRefs(ctx)
	if errors.Is(err, errBadRefs) {
		p.skip(path.Clean(repo), "the run's refs are malformed or over the limits")
		return nil
	} else if err != nil {
		return err
	}
	// As in the working tree, removals make room for the rest.
	for _, removing := range []bool{true, false} {
		for _, name := range changed {
			if err := r.planGitFile(ctx, name, removing); err != nil {
				return err
			}
		}
	}
	if len(p.steps) == planned {
		return nil
	}
	return r.planObjects(ctx)
}

// unfit says why nothing at all is taken into this Git directory, if so.
func (r *repoPlanner) unfit(ctx context.Context) (string, error) {
	if name := path.Base(r.repo); gitfile.IsDotGit(name) && name != ".git" {
		return "some file systems take this name for .git", nil
	}
	dir, err := r.stat(r.repo)
	if err != nil {
		return "", err
	}
	head, err := r.versions(ctx, join(r.repo, gitfile.Head))
	if err != nil {
		return "", err
	}
	names, err := foldedNames(ctx, r.repo, r.disk)
	switch {
	case err != nil:
		return "", err
	case head.theirs.Kind != tree.File:
		return "the run removed this repository, or left something here that could point Git elsewhere", nil
	case dir.kind != tree.Dir && dir.kind != tree.Absent:
		return "yours points to a repository elsewhere", nil
	case head.ours.Kind == tree.Absent && head.bases[0].Kind != tree.Absent:
		return "the repository that was uploaded is not here", nil
	case !makeRepo(names) && (names["config"] || names["hooks"] || names["commondir"]):
		return "it would become a Git repository, and obey the configuration that is in it", nil
	case dir.kind == tree.Dir && !head.uploaded() && r.repo != "":
		if ignored, err := r.rules.ignores(ctx, r.repo, true); ignored {
			return "yours was left out of the upload, and stays as it is", err
		}
	}
	return "", nil
}

func (r *repoPlanner) planGitFile(ctx context.Context, name string, removing bool) error {
	role := gitfile.RoleOf(name)
	if name == "" || role == gitfile.Object || role == gitfile.Ref || role == gitfile.Scratch {
		return nil
	}
	v, err := r.versions(ctx, join(r.repo, name))
	switch {
	case err != nil || removing == isLeaf(v.theirs.Kind):
		return err
	case removing && !v.baseHas(tree.File) && !v.baseHas(tree.Link):
		return nil // a directory
	case role == gitfile.Unsafe || v.theirs.Kind == tree.Link:
		r.skip(v.path, "it could change what Git runs or trusts")
		return nil
	case role == gitfile.Index:
		return r.planIndex(ctx, v)
	case role == gitfile.Log:
		return r.planLog(ctx, v, strings.TrimPrefix(name, "logs/"))
	}
	return r.planWhole(ctx, v)
}

// planWhole treats a file as opaque bytes.
func (r *repoPlanner) planWhole(ctx context.Context, v versions) error {
	switch v.outcome() {
	case keep:
		return nil
	case clash:
		r.conflict(v.path, v.describeClash())
		return nil
	default:
		if v.theirs.Kind != tree.File {
			return r.add(ctx, step{phase: gitRemovals, path: v.path})
		}
		return r.write(ctx, gitState, v.path, v.theirs.Content, nil)
	}
}

// write plans a file of Git's, from the result or from data. Its mode is never
// the run's to choose.
func (r *repoPlanner) write(ctx context.Context, when phase, file string, content tree.Content, data []byte) error {
	if lock, err := r.stat(file + ".lock"); err != nil || lock.kind != tree.Absent {
		r.conflict(file+".lock", "Git is at work here, or was killed")
		return err
	}
	want := tree.Entry{Kind: tree.File, Mode: 0o644, Content: content}
	if found, err := r.stat(file); err != nil {
		return err
	} else if found.kind == tree.File {
		want.Mode = found.mode
	}
	return r.add(ctx, step{phase: when, path: file, want: want, data: data})
}

// planLog only adds to a reflog, as the user may need it to find a commit
// again. The stash is the exception: its log is the list of stashes.
func (r *repoPlanner) planLog(ctx context.Context, v versions, ref string) error {
	switch {
	case r.refs[ref] == "" && v.theirs.Kind != tree.File && v.ours.Kind == tree.File:
		return r.add(ctx, step{phase: gitRemovals, path: v.path})
	case r.refs[ref] == "" || v.theirs.Kind != tree.File:
		return nil
	case ref == "refs/stash" && v.outcome() == take:
		return r.planWhole(ctx, v)
	}
	if max(v.ours.Size, v.theirs.Size) > maxGitText || v.ours.Kind == tree.Link {
		r.skip(v.path, "it is not a reflog of at most 64 MiB")
		return nil
	}
	var logs [3][]byte // empty where the name was a directory, of other logs
	for i, side := range []view{r.bases[0], r.disk, r.result} {
		var err error
		if logs[i], err = side.read(ctx, v.path, maxGitText); err != nil && !errors.Is(err, errNotPlain) {
			return err
		}
	}
	if merged := gitfile.AppendLog(logs[0], logs[1], logs[2]); !bytes.Equal(merged, logs[1]) {
		return r.write(ctx, gitState, v.path, tree.Content{}, merged)
	}
	return nil
}

// planObjects adds every object file that the run had and the user lacks, and
// not only the new ones: a `git gc` here may have pruned one that the run's
// commits rest on. None is ever replaced or removed.
func (r *repoPlanner) planObjects(ctx context.Context) error {
	object := func(name string, e tree.Entry) error {
		file := join(r.repo, name)
		if e.Kind != tree.File || gitfile.RoleOf(name) != gitfile.Object {
			return nil
		}
		if s, err := r.stat(file); err != nil || s.kind != tree.Absent {
			return err
		}
		when := objects
		if path.Ext(name) == ".idx" { // Git sees a pack once it has an index
			when = packIndexes
		}
		return r.add(ctx, step{phase: when, path: file, want: tree.Entry{Kind: tree.File, Mode: 0o444, Content: e.Content}})
	}
	top, err := r.result.list(ctx, r.repo)
	if err != nil {
		return err
	}
	for _, e := range top {
		if slices.Contains([]string{"objects", "lfs"}, e.Name) {
			err = walkFiles(ctx, r.result, r.repo, e.Name, object)
		} else {
			err = object(e.Name, e)
		}
		if errors.Is(err, errTooManyEntries) {
			r.conflict(join(r.repo, e.Name), "the run left more than a million files here")
		} else if err != nil {
			return err
		}
	}
	// Git knows a repository by these two, even when they are empty.
	for _, name := range []string{"objects", "refs"} {
		s, err := r.stat(join(r.repo, name))
		if err == nil && s.kind == tree.Absent {
			err = r.add(ctx, step{phase: gitFolders, path: join(r.repo, name), want: tree.Entry{Kind: tree.Dir, Mode: 0o755}})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
