package workspace

import (
	"context"
	"maps"
	"path"
	"path/filepath"
	"slices"

	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/internal/workspace/internal/gitfile"
	"github.com/bailey-runtime/bailey/schemas/digest"
)

// planner works out the steps of an apply. It only reads.
type planner struct {
	src     tree.Source
	bases   []stored
	result  stored
	disk    *disk
	rules   *rules
	private privateDirs

	steps   []step
	removed map[string]bool
	// vacated holds the inodes of removed files, by folded path. Where case is
	// ignored, a file renamed from "a" to "A" would seem to be there already.
	vacated map[string]uint64
	report  ApplyReport
}

func makePlan(ctx context.Context, src tree.Source, d *disk, opts ApplyOptions) (*planner, error) {
	p := &planner{
		src: src, disk: d, rules: newRules(d), removed: map[string]bool{}, vacated: map[string]uint64{},
		report: ApplyReport{Files: []Change{}, Refs: []RefChange{}, Skipped: []Note{}},
	}
	var err error
	if p.private, err = findPrivate(opts.Private, opts.Dir); err != nil {
		return nil, err
	}
	if p.result, err = openStored(ctx, src, opts.Result); err != nil {
		return nil, err
	}
	if len(opts.Bases) == 0 {
		opts.Bases = []digest.Digest{{}}
	}
	changed := map[string]tree.Kind{} // to the kind in the result
	for _, id := range opts.Bases {
		base, err := openStored(ctx, src, id)
		if err != nil {
			return nil, err
		}
		p.bases = append(p.bases, base)
		if err := tree.Compare(ctx, src, id, opts.Result, func(c tree.Change) error {
			changed[c.Path] = c.New.Kind
			return nil
		}); err != nil {
			return nil, err
		}
	}
	return p, p.planAll(ctx, changed)
}

func (p *planner) planAll(ctx context.Context, changed map[string]tree.Kind) error {
	locator := newLocator(p.result, p.disk)
	repos := map[string][]string{}
	var deletions, others []string
	for _, file := range slices.Sorted(maps.Keys(changed)) {
		if why, err := p.forbidden(file); err != nil {
			return err
		} else if why.Why != "" {
			p.report.Skipped = append(p.report.Skipped, why)
			continue
		}
		switch at, err := locator.locate(ctx, file); {
		case err != nil:
			return err
		case at.inGit:
			repos[at.repo] = append(repos[at.repo], at.rest)
		case changed[file] == tree.Absent:
			deletions = append(deletions, file)
		default:
			others = append(others, file)
		}
	}
	// Deletions come first, as they make room for the rest.
	for _, file := range slices.Concat(deletions, others) {
		if err := p.planFile(ctx, file); err != nil {
			return err
		}
	}
	for _, repo := range slices.Sorted(maps.Keys(repos)) {
		if err := p.planRepo(ctx, repo, repos[repo]); err != nil {
			return err
		}
	}
	return nil
}

// forbidden says why a run may never change a path, if so.
func (p *planner) forbidden(file string) (Note, error) {
	for dir := range parents(file + "/") {
		switch gitfile.Fold(path.Base(dir)) {
		case IgnoreFile:
			return Note{dir, "it decides what the next run is given"}, nil
		case tempName:
			return Note{dir, "apply uses this name itself"}, nil
		}
		if len(p.private) == 0 {
			continue
		}
		s, err := p.disk.stat(dir)
		if err != nil {
			return Note{}, err
		}
		if s.kind == tree.Dir && slices.ContainsFunc(p.private, func(i tree.Inode) bool { return i.Number == s.inode }) {
			if inode, err := tree.InodeOf(filepath.Join(p.disk.root.Name(), dir)); err != nil || slices.Contains(p.private, inode) {
				return Note{dir, "it is Bailey's own directory"}, nil
			}
		}
	}
	return Note{}, nil
}

func (p *planner) skip(path, why string) {
	p.report.Skipped = append(p.report.Skipped, Note{path, why})
}

func (p *planner) conflict(path, why string) {
	p.report.Conflicts = append(p.report.Conflicts, Note{path, why})
}

// stat is what a path will be once the removals planned so far are done.
func (p *planner) stat(file string) (status, error) {
	s, err := p.disk.stat(file)
	if inode, ok := p.vacated[gitfile.Fold(file)]; ok && inode == s.inode {
		return status{}, err
	}
	return s, err
}

// obstacle finds the nearest existing parent of a path. Unless that is a
// directory that can be written to, it says what is wrong with it.
func (p *planner) obstacle(file string) (Note, error) {
	nearest := ""
	for dir := range parents(file) {
		s, err := p.stat(dir)
		switch {
		case err != nil:
			return Note{}, err
		case s.kind == tree.Dir:
			nearest = dir
		case s.kind == tree.Link:
			return Note{dir, "it is a link here, and the run wrote below it"}, nil
		case s.kind != tree.Absent:
			return Note{dir, "it is not a directory here, and the run wrote below it"}, nil
		}
	}
	if !p.disk.writable(nearest) {
		return Note{nearest, "you may not write to this directory"}, nil
	}
	return Note{}, nil
}

// blocked says what keeps a step from being carried out, if anything does.
func (p *planner) blocked(ctx context.Context, s step) (Note, error) {
	note, err := p.obstacle(s.path)
	if err != nil || note.Why != "" || s.found.kind != tree.Dir || !isLeaf(s.want.Kind) {
		return note, err
	}
	err = walkFiles(ctx, p.disk, "", s.path, func(file string, _ tree.Entry) error {
		if !p.removed[file] {
			note = Note{s.path, "the run put a file in place of this directory, which holds files of yours"}
		}
		return nil
	})
	return note, err
}

// add plans a step, or records what is in its way as a conflict.
func (p *planner) add(ctx context.Context, s step) (err error) {
	if s.found, err = p.stat(s.path); err != nil {
		return err
	}
	if note, err := p.blocked(ctx, s); err != nil || note.Why != "" {
		p.conflict(note.Path, note.Why)
		return err
	}
	if s.want.Kind == tree.Absent && s.found.kind != tree.Dir {
		p.removed[s.path], p.vacated[gitfile.Fold(s.path)] = true, s.found.inode
	}
	p.steps = append(p.steps, s)
	return nil
}
