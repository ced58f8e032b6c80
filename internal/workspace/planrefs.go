package workspace

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/internal/workspace/internal/gitfile"
)

// refVersions holds a repository's refs on every side.
type refVersions struct {
	bases        []gitfile.Refs
	ours, theirs gitfile.Refs
}

func (v refVersions) inBases(name string) []gitfile.Target {
	return each(v.bases, func(refs gitfile.Refs) gitfile.Target { return refs[name] })
}

// switchedAway reports that the user is on another branch than the one on which
// the run committed. The run's files would land on the wrong one.
func (v refVersions) switchedAway() bool {
	ours, theirs := v.ours[gitfile.Head], v.theirs[gitfile.Head]
	branch := theirs.Branch()
	return ours != theirs && !slices.Contains(v.inBases(gitfile.Head), ours) &&
		threeWay(v.inBases(branch), v.ours[branch], v.theirs[branch]) != keep
}

func (r *repoPlanner) planRefs(ctx context.Context) (err error) {
	var v refVersions
	if v.theirs, err = readRefs(ctx, r.result, r.repo); err != nil {
		return err
	}
	if v.theirs[gitfile.Head] == gitfile.Malformed && !slices.ContainsFunc(r.bases, func(base stored) bool { return usesReftable(ctx, base, r.repo) }) {
		return errBadRefs
	}
	names := maps.Clone(v.theirs)
	for _, base := range r.bases {
		refs, err := readRefs(ctx, base, r.repo)
		if err != nil {
			return err
		}
		v.bases = append(v.bases, refs)
		maps.Copy(names, refs)
	}
	if v.ours, err = readRefs(ctx, r.disk, r.repo); errors.Is(err, errBadRefs) {
		r.conflict(path.Clean(r.repo), errBadRefs.Error())
		return nil
	} else if err != nil {
		return err
	}
	if v.switchedAway() {
		r.conflict(join(r.repo, gitfile.Head), "you have switched away from the branch on which the run committed")
	}
	r.refs = maps.Clone(v.ours)
	var moved []string
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if r.takesRef(v, name) {
			moved, r.refs[name] = append(moved, name), v.theirs[name]
			r.report.Refs = append(r.report.Refs, RefChange{path.Clean(r.repo), name, string(v.ours[name]), string(v.theirs[name])})
		}
	}
	maps.DeleteFunc(r.refs, func(_ string, target gitfile.Target) bool { return target == "" })
	if err := r.deleteRefs(ctx, moved); err != nil {
		return err
	}
	return r.writeRefs(ctx, moved)
}

// usesReftable recognises a repository whose HEAD file is a mere placeholder.
func usesReftable(ctx context.Context, base stored, repo string) bool {
	e, err := base.Find(ctx, join(repo, "reftable/tables.list"))
	return err == nil && e.Kind == tree.File
}

func (r *repoPlanner) takesRef(v refVersions, name string) bool {
	file := join(r.repo, name)
	switch result := threeWay(v.inBases(name), v.ours[name], v.theirs[name]); {
	case result == keep:
	case v.theirs[name] == gitfile.Malformed:
		r.skip(file, "it is not a well-formed ref")
	case result == take:
		return true
	case strings.HasPrefix(name, "refs/remotes/"):
		r.skip(file, "you have fetched since")
	default:
		r.conflict(file, "you and the run both moved it")
	}
	return false
}

func (r *repoPlanner) deleteRefs(ctx context.Context, moved []string) error {
	deleted := map[string]bool{}
	for _, name := range moved {
		if r.refs[name] != "" {
			continue
		}
		deleted[name] = true
		loose, err := r.stat(join(r.repo, name))
		if err == nil && isLeaf(loose.kind) {
			err = r.add(ctx, step{phase: gitRemovals, path: join(r.repo, name)})
		}
		if err != nil {
			return err
		}
	}
	file := join(r.repo, "packed-refs")
	packed, err := r.disk.read(ctx, file, maxGitText)
	if kept := gitfile.WithoutPacked(packed, deleted); err == nil && !bytes.Equal(kept, packed) {
		return r.write(ctx, packedRefs, file, tree.Content{}, kept)
	}
	return err
}

// writeRefs writes loose refs, which take precedence over packed ones.
func (r *repoPlanner) writeRefs(ctx context.Context, moved []string) error {
	folders := map[string]bool{}
	for name := range r.refs {
		for dir := range parents(name) {
			folders[dir] = true
		}
	}
	for _, name := range moved {
		if r.refs[name] == "" {
			continue
		}
		nested := folders[name]
		for dir := range parents(name) {
			nested = nested || r.refs[dir] != ""
		}
		when := gitRefs
		if name == gitfile.Head {
			when = gitHead
		}
		if nested {
			r.conflict(join(r.repo, name), "another ref's name continues this one, or the reverse")
			delete(r.refs, name)
		} else if err := r.write(ctx, when, join(r.repo, name), tree.Content{}, []byte(r.refs[name]+"\n")); err != nil {
			return err
		}
	}
	return nil
}
