// Package workspace is the user's side of a run's files: it uploads a
// directory, shows what a run changed, and applies those changes. What comes
// back from a box is hostile, and what is in the directory is the user's work.
//
// The paths in reports are relative, slash-separated and raw: escape them
// before they reach a terminal.
package workspace

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/internal/workspace/internal/gitfile"
	"github.com/bailey-runtime/bailey/internal/workspace/internal/ignore"
	"github.com/bailey-runtime/bailey/internal/workspace/internal/secret"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// The reasons of this package's problems, beside those of package tree.
const (
	ReasonNoDirectory problem.Reason = "workspace_missing"
	ReasonBadPattern  problem.Reason = "pattern_invalid"
	ReasonPrivate     problem.Reason = "workspace_private"
	ReasonConflict    problem.Reason = "conflict"
	ReasonBusy        problem.Reason = "apply_running"
	ReasonNoSpace     problem.Reason = "disk_full"
	ReasonInterrupted problem.Reason = "apply_interrupted"
)

// UploadOptions adjusts an upload.
type UploadOptions struct {
	// Include holds patterns, in gitignore syntax, of files and directories to
	// upload as they are, although they are ignored or look like credentials.
	Include []string
	// Private holds directories that are never uploaded.
	Private []string
	// MaxBytes is a quota, as in [tree.Summary.Within].
	MaxBytes int64
	// Progress is told the bytes done and the total. Its last call has them equal.
	Progress func(done, total int64)
	// Stamps is as in [tree.ScanOptions]. It also spares the search for credentials, so it must come from this build.
	Stamps *tree.Stamps
}

// Note says what happened to a path, in a phrase for people.
type Note struct {
	Path string `json:"path"`
	Why  string `json:"why"`
}

// UploadReport says what went in.
type UploadReport struct {
	tree.Summary
	// LeftOut lists the files that look like credentials, and what each looks like.
	LeftOut []Note
	// Notices are whole sentences for the user, safe to print.
	Notices []string
}

// Upload stores dir in sink, less what is ignored, private or a credential.
func Upload(ctx context.Context, dir string, sink tree.Sink, opts UploadOptions) (UploadReport, error) {
	d, err := openDisk(dir)
	if err != nil {
		return UploadReport{}, err
	}
	defer d.root.Close()
	u, err := newUploader(d, opts)
	if err != nil {
		return UploadReport{}, err
	}
	scan := tree.ScanOptions{MaxBytes: opts.MaxBytes, Stamps: opts.Stamps, Filter: func(c *tree.Candidate) (tree.Decision, error) { return u.filter(ctx, c) }}
	if opts.Progress != nil {
		u.measuring = true
		estimate, err := tree.Measure(ctx, dir, tree.ScanOptions{Filter: scan.Filter})
		if err != nil {
			return UploadReport{}, err
		}
		u.measuring, u.report = false, UploadReport{}
		scan.Progress = func(done int64) { opts.Progress(done, max(done, estimate.Bytes)) }
	}
	if u.report.Summary, err = tree.Scan(ctx, dir, sink, scan); err != nil {
		return UploadReport{}, err
	}
	if opts.Progress != nil {
		opts.Progress(u.report.Bytes, u.report.Bytes)
	}
	return u.finish(opts), nil
}

func compileIncludes(patterns []string) (ignore.List, error) {
	var list ignore.List
	for _, text := range patterns {
		p, err := ignore.Compile(text)
		if err == nil && p.Negated {
			err = fmt.Errorf("%.80q cannot start with \"!\"", text)
		}
		if err != nil {
			return nil, problem.Invalid(ReasonBadPattern, "--include %v", err).Fix("Give a path inside the workspace, or a pattern as in .gitignore.")
		}
		list = append(list, p)
	}
	return list, nil
}

type uploader struct {
	rules     *rules
	include   ignore.List
	used      map[int]bool // which of include have matched
	private   privateDirs
	measuring bool // for the total alone, so no file is read
	report    UploadReport
}

func newUploader(d *disk, opts UploadOptions) (u *uploader, err error) {
	u = &uploader{rules: newRules(d), used: map[int]bool{}}
	if u.private, err = findPrivate(opts.Private, d.root.Name()); err != nil {
		return nil, err
	}
	u.include, err = compileIncludes(opts.Include)
	return u, err
}

func (u *uploader) finish(opts UploadOptions) UploadReport {
	for i, pattern := range opts.Include {
		if !u.used[i] {
			u.notice("--include %s matches nothing outside the ignored directories.", pattern)
		}
	}
	return u.report
}

func (u *uploader) notice(format, path string) {
	u.report.Notices = append(u.report.Notices, fmt.Sprintf(format, show(path)))
}

func (u *uploader) filter(ctx context.Context, c *tree.Candidate) (tree.Decision, error) {
	isDir := c.Kind == tree.Dir
	if isDir && slices.Contains(u.private, c.Inode()) {
		u.notice("Left out %s, which is Bailey's own directory.", c.Path)
		return tree.Decision{Skip: true}, nil
	}
	v := named
	if !u.included(c.Path, isDir) {
		var err error
		if v, err = u.rules.about(ctx, c.Path, isDir); err != nil || v == ignored {
			return tree.Decision{Skip: true}, err
		}
	}
	if !isDir && path.Base(c.Path) == ".git" {
		u.notice("%s points to a repository elsewhere, as in a worktree or submodule. Git works there in the box only if that repository is inside the workspace too.", c.Path)
	}
	if c.Kind != tree.File || v == named {
		return tree.Decision{}, nil
	}
	if vetted, err := c.Vetted(ctx); err != nil || vetted {
		return tree.Decision{Vetted: true}, err
	}
	if scrub := scrubberFor(c.Path); scrub != nil && !u.measuring {
		return u.scrub(c, scrub)
	}
	return u.screen(c)
}

func (u *uploader) included(path string, isDir bool) (found bool) {
	for i, p := range u.include {
		matches := p.Match(path, isDir)
		for dir := range parents(path) {
			matches = matches || p.Match(dir, true)
		}
		if matches {
			u.used[i], found = true, true
		}
	}
	return found
}

// screen leaves out a file that looks like a credential.
func (u *uploader) screen(c *tree.Candidate) (tree.Decision, error) {
	// A branch may be called anything.
	if gitfile.InDotGit(c.Path) && (strings.Contains(c.Path, "/refs/") || strings.Contains(c.Path, "/objects/")) {
		return tree.Decision{Vetted: true}, nil
	}
	kind := secret.ByName(c.Path)
	if kind == "" && !u.measuring {
		head, err := c.Peek(secret.HeadSize(c.Path))
		if err != nil {
			return tree.Decision{}, err
		}
		if path.Base(c.Path) == "config" && bytes.Contains(head, []byte("repositoryformatversion")) {
			return u.scrub(c, secret.ScrubGitConfig) // of a bare repository
		}
		kind = secret.ByContent(c.Path, head)
	}
	if kind != "" {
		u.report.LeftOut = append(u.report.LeftOut, Note{c.Path, string(kind)})
	}
	return tree.Decision{Skip: kind != "", Vetted: kind == ""}, nil
}

// scrubberFor picks out the files in which Git keeps URLs and headers.
func scrubberFor(file string) func([]byte) []byte {
	switch name := path.Base(file); {
	case name == ".gitconfig":
		return secret.ScrubGitConfig
	case !gitfile.InDotGit(file):
		return nil
	case name == "FETCH_HEAD" || strings.Contains(file, "/logs/") && name != "config":
		return secret.ScrubURLs
	case strings.Contains(name, "config") && !strings.Contains(file, "/hooks/"):
		return secret.ScrubGitConfig
	}
	return nil
}

// scrub uploads a file without the credentials in it.
func (u *uploader) scrub(c *tree.Candidate, scrub func([]byte) []byte) (tree.Decision, error) {
	text, err := c.Peek(maxGitText + 1)
	if err != nil {
		return tree.Decision{}, err
	}
	if len(text) > maxGitText {
		u.report.LeftOut = append(u.report.LeftOut, Note{c.Path, "a Git file too large to check for credentials"})
		return tree.Decision{Skip: true}, nil
	}
	clean := append([]byte{}, scrub(text)...)
	if !bytes.Equal(clean, text) {
		u.notice("Removed credentials from the uploaded copy of %s.", c.Path)
	}
	return tree.Decision{Replace: clean}, nil
}
