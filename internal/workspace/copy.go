package workspace

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/internal/parcel"
	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/internal/workspace/internal/gitfile"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// ReasonGitDirectory is a copy from a box into a repository's own files.
const ReasonGitDirectory problem.Reason = "git_directory"

// CheckPublic refuses a directory that is, or is inside, one of the private ones.
func CheckPublic(dir string, private []string) error {
	_, err := findPrivate(private, dir)
	return err
}

// Pack writes what Upload would store, as an archive of package parcel. It
// writes nothing if that is over the limits. It reports no progress, and no ID.
func Pack(ctx context.Context, dir string, to io.Writer, opts UploadOptions) (UploadReport, error) {
	d, err := openDisk(dir)
	if err != nil {
		return UploadReport{}, err
	}
	defer d.root.Close()
	u, err := newUploader(d, opts)
	if err != nil {
		return UploadReport{}, err
	}
	var totals parcel.Totals
	archive := parcel.NewWriter(to)
	scan := tree.ScanOptions{Filter: func(c *tree.Candidate) (tree.Decision, error) {
		decision, err := u.filter(ctx, c)
		if err == nil && !u.measuring && !decision.Skip && c.Kind == tree.File {
			_, err = c.Peek(0) // A file that has vanished must not get a header.
		}
		if err != nil || decision.Skip {
			return decision, err
		}
		found, err := c.Describe()
		if err != nil {
			return decision, err
		}
		e, content := parcel.FromTree(found), io.Reader(io.NewSectionReader(c, 0, found.Size))
		if e.Name = c.Path; u.measuring {
			return decision, totals.Add(e)
		}
		if decision.Replace != nil {
			e.Size, content = int64(len(decision.Replace)), bytes.NewReader(decision.Replace)
		}
		return decision, archive.Add(e, content)
	}}
	for _, u.measuring = range []bool{true, false} {
		u.report = UploadReport{}
		if u.report.Summary, err = tree.Measure(ctx, dir, scan); err != nil {
			return UploadReport{}, err
		}
	}
	return u.finish(opts), archive.Close()
}

// Screened says what is left of a tree from a box.
type Screened struct {
	tree.Summary
	Skipped []Note
}

// Screen removes from the directory arrived, which is about to be laid over dir,
// what a run may not put there. Unlike Apply, it lets nothing of a repository's own in.
func Screen(ctx context.Context, arrived, dir string, private []string) (Screened, error) {
	theirs, err := openDisk(arrived)
	if err != nil {
		return Screened{}, err
	}
	defer theirs.root.Close()
	s := screen{views: []view{theirs}}
	if s.ours, err = openDisk(dir); err == nil {
		defer s.ours.root.Close()
		s.views = append(s.views, s.ours)
	} else if !problem.Is(err, ReasonNoDirectory) {
		return Screened{}, err
	}
	if s.private, err = findPrivate(private, arrived); err != nil {
		return Screened{}, err
	}
	if err := s.checkTop(ctx, dir); err != nil {
		return Screened{}, err
	}
	var left Screened
	left.Summary, err = tree.Measure(ctx, arrived, tree.ScanOptions{Filter: func(c *tree.Candidate) (tree.Decision, error) {
		why, err := s.objection(ctx, c)
		if err != nil || why == "" {
			return tree.Decision{}, err
		}
		left.Skipped = append(left.Skipped, Note{c.Path, why})
		return tree.Decision{Skip: true}, os.RemoveAll(filepath.Join(arrived, c.Path))
	}})
	return left, err
}

type screen struct {
	// ours is nil if the directory is new.
	ours    *disk
	views   []view
	private privateDirs
}

func (s screen) checkTop(ctx context.Context, dir string) error {
	names, err := foldedNames(ctx, "", s.views...)
	if err != nil {
		return err
	}
	if makeRepo(names) || slices.ContainsFunc(strings.Split(dir, "/"), gitfile.IsDotGit) {
		return problem.Refused(ReasonGitDirectory, "the copy would make or change a Git directory at %s, where hooks and configuration run with your rights", show(dir)).
			Fix("Bring commits in with `bailey apply`, or copy out a file made by `git bundle`.")
	}
	return nil
}

func (s screen) objection(ctx context.Context, c *tree.Candidate) (string, error) {
	const git = "it is Git's own; `bailey apply` brings commits in"
	switch name := filepath.Base(c.Path); {
	case gitfile.IsDotGit(name):
		return git, nil
	case gitfile.Fold(name) == IgnoreFile:
		return "it decides what the next run is given", nil
	case c.Kind == tree.Dir:
		if names, err := foldedNames(ctx, c.Path, s.views...); err != nil || makeRepo(names) {
			return git, err
		}
	}
	if s.ours == nil {
		return "", nil
	}
	switch found, err := s.ours.stat(c.Path); {
	case err != nil:
		return "", err
	case found.kind == tree.Dir:
		if inode, err := tree.InodeOf(filepath.Join(s.ours.root.Name(), c.Path)); err != nil || slices.Contains(s.private, inode) {
			return "it is Bailey's own directory", err
		}
	case found.kind == tree.File:
		if credential, err := s.ours.isCredential(c.Path); err != nil || credential {
			return "yours looks like a credential, and stays as it is", err
		}
	}
	return "", nil
}
