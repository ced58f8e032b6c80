package workspace

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"math"
	"slices"

	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/internal/workspace/internal/lines"
	"github.com/bailey-runtime/bailey/internal/workspace/internal/secret"
)

// versions holds one path as it went in, as the user has it, and as the run left it.
type versions struct {
	path         string
	bases        []tree.Entry
	ours, theirs tree.Entry
}

// substance is an entry without its mode, its time and a directory's contents.
type substance struct {
	kind    tree.Kind
	content tree.Content
	target  string
}

func substanceOf(e tree.Entry) substance {
	if e.Kind != tree.File {
		e.Content = tree.Content{}
	}
	return substance{e.Kind, e.Content, e.Target}
}

func sameContent(a, b tree.Entry) bool { return substanceOf(a) == substanceOf(b) }

func (v versions) outcome() outcome {
	result := threeWay(each(v.bases, substanceOf), substanceOf(v.ours), substanceOf(v.theirs))
	// A directory and a file trade places in two steps, and an interrupted
	// apply may have done the first.
	if result == clash && v.ours.Kind == tree.Absent && (v.theirs.Kind == tree.Dir || v.baseHas(tree.Dir)) {
		return take
	}
	return result
}

func (v versions) baseHas(kind tree.Kind) bool {
	return slices.ContainsFunc(v.bases, func(e tree.Entry) bool { return e.Kind == kind })
}

func (v versions) uploaded() bool {
	return slices.ContainsFunc(v.bases, func(e tree.Entry) bool { return e.Kind != tree.Absent })
}

// mode takes the bits that the run changed, and keeps the user's others. A run
// can neither let others write nor lock the owner out.
func (v versions) mode() fs.FileMode {
	owner := fs.FileMode(0o400)
	if v.theirs.Kind == tree.Dir {
		owner = 0o700
	}
	if v.ours.Kind != v.theirs.Kind {
		return v.theirs.Mode&^0o022 | owner
	}
	var changed fs.FileMode
	for _, base := range v.bases {
		if base.Kind == v.theirs.Kind {
			changed |= base.Mode ^ v.theirs.Mode
		}
	}
	return v.ours.Mode&^(changed&^v.theirs.Mode&^owner) | changed&v.theirs.Mode&^0o022
}

func (p *planner) versions(ctx context.Context, path string) (v versions, err error) {
	v.path = path
	for _, base := range p.bases {
		e, err := base.Find(ctx, path)
		if err != nil {
			return v, err
		}
		v.bases = append(v.bases, e)
	}
	if v.theirs, err = p.result.Find(ctx, path); err != nil {
		return v, err
	}
	if s, err := p.stat(path); err != nil || s.kind == tree.Absent {
		return v, err
	}
	v.ours, err = p.disk.entry(ctx, path, append([]tree.Entry{v.theirs}, v.bases...))
	return v, err
}

// planFile plans one path of the working tree.
func (p *planner) planFile(ctx context.Context, path string) error {
	v, err := p.versions(ctx, path)
	if err != nil {
		return err
	}
	result := v.outcome()
	if result == keep {
		return p.planMode(ctx, v)
	}
	if v.bases[0].Kind == tree.Absent && (result == clash || v.ours.Kind == tree.Absent) {
		if at, err := p.leftOutAt(ctx, path); err != nil || at != "" {
			p.skip(at, "yours was left out of the upload, and stays as it is")
			return err
		}
	}
	if result == clash {
		return p.planMerge(ctx, v)
	}
	p.changed(path, actionOf(v.ours.Kind, v.theirs.Kind))
	want := v.theirs
	want.Mode = v.mode()
	if want.Kind == tree.Absent || want.Kind == tree.Dir && v.ours.Kind != tree.Absent {
		if err := p.add(ctx, step{phase: removals, path: path}); err != nil || want.Kind == tree.Absent {
			return err
		}
	}
	if want.Kind == tree.Dir {
		return p.add(ctx, step{phase: directories, path: path, want: want})
	}
	return p.add(ctx, step{phase: files, path: path, want: want})
}

func (p *planner) changed(path string, action Action) {
	if action != "" {
		p.report.Files = append(p.report.Files, Change{path, action})
	}
}

func (p *planner) planMode(ctx context.Context, v versions) error {
	kind := v.theirs.Kind
	if v.ours.Kind != kind || kind != tree.File && kind != tree.Dir || v.mode() == v.ours.Mode {
		return nil
	}
	p.changed(v.path, actionOf(kind, kind))
	return p.add(ctx, step{phase: modes, path: v.path, want: tree.Entry{Kind: kind, Mode: v.mode()}})
}

// leftOutAt returns the path, or the parent of it, at which the user has
// something that uploads leave out and that is in the way. Otherwise "".
func (p *planner) leftOutAt(ctx context.Context, path string) (string, error) {
	for at := range parents(path + "/") {
		s, err := p.stat(at)
		if err != nil || s.kind == tree.Absent {
			return "", err
		}
		if s.kind == tree.Dir && at != path {
			continue
		}
		leftOut, err := p.rules.ignores(ctx, at, s.kind == tree.Dir)
		if err == nil && !leftOut && s.kind == tree.File {
			leftOut, err = p.disk.isCredential(at)
		}
		if !leftOut && s.kind != special {
			at = ""
		}
		return at, err
	}
	return "", nil
}

func (d *disk) isCredential(path string) (bool, error) {
	if secret.ByName(path) != "" {
		return true, nil
	}
	file, err := d.open(path)
	if err != nil {
		return false, err
	}
	defer file.Close()
	head, err := io.ReadAll(io.LimitReader(file, secret.HeadSize(path)))
	return secret.ByContent(path, head) != "", err
}

// planMerge handles a path that both sides changed.
func (p *planner) planMerge(ctx context.Context, v versions) error {
	ours, merged, err := p.merge(ctx, v)
	switch {
	case err != nil && !errors.Is(err, errNotPlain):
		return err
	case merged == nil:
		p.conflict(v.path, v.describeClash())
		return nil
	case bytes.Equal(merged, ours):
		return p.planMode(ctx, v)
	}
	p.changed(v.path, Merged)
	// Nothing that the run built has seen this text, so it is written last.
	want := tree.Entry{Kind: tree.File, Mode: v.mode(), ModTime: math.MaxInt64}
	return p.add(ctx, step{phase: files, path: v.path, want: want, data: merged})
}

// merge returns the user's text and the merged one, or nil. Which base the user
// started from is not known, so all of them must lead to the same text.
func (p *planner) merge(ctx context.Context, v versions) (ours, merged []byte, err error) {
	theirs, err := readEntry(ctx, p.src, v.theirs, MaxTextSize)
	if err != nil {
		return nil, nil, err
	}
	if ours, err = p.disk.read(ctx, v.path, MaxTextSize); err != nil || ours == nil || isBinary(ours) || isBinary(theirs) {
		return nil, nil, err
	}
	for _, e := range v.bases {
		base, err := readEntry(ctx, p.src, e, MaxTextSize)
		if err != nil || isBinary(base) {
			return nil, nil, err
		}
		text, ok := lines.Merge(base, ours, theirs)
		if !ok || merged != nil && !bytes.Equal(text, merged) {
			return nil, nil, nil
		}
		merged = text
	}
	return ours, merged, nil
}

func (v versions) describeClash() string {
	switch {
	case v.ours.Kind == tree.Absent:
		return "the run changed it, and it is gone here"
	case v.theirs.Kind == tree.Absent:
		return "the run deleted it, and you changed it"
	case !v.uploaded():
		return "you and the run both added it"
	}
	return "you and the run both changed it"
}
