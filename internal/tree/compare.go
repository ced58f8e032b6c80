package tree

import (
	"context"
	"errors"
	"io/fs"

	"github.com/bailey-runtime/bailey/schemas/digest"
)

// Change is one path at which two trees differ. The side that lacks the path
// has the zero Entry.
type Change struct {
	Path     string
	Old, New Entry
}

// Compare calls visit for each path whose entries are not the [Entry.Same], a
// directory before what is in it, and names in byte order. It reads no file's
// content and no subtree that both sides share. If visit returns fs.SkipDir,
// Compare does not look below that path.
func Compare(ctx context.Context, src Source, before, after digest.Digest, visit func(Change) error) error {
	if before == after {
		return nil
	}
	c := comparison{visit: visit}
	var err error
	if c.before, err = openWalk(ctx, src, before); err != nil {
		return err
	}
	if c.after, err = openWalk(ctx, src, after); err != nil {
		return err
	}
	return c.dirs(ctx, c.before.top, c.after.top, "", 1)
}

type comparison struct {
	before, after *walk
	visit         func(Change) error
}

func (c comparison) dirs(ctx context.Context, before, after Content, path string, depth int) error {
	if before == after {
		return nil
	}
	left, right := c.before.enter(ctx, before, path, depth), c.after.enter(ctx, after, path, depth)
	var l, r Entry // read, and not yet paired
	for {
		var err error
		if l.Kind == Absent {
			if l, err = left.next(); err != nil {
				return err
			}
		}
		if r.Kind == Absent {
			if r, err = right.next(); err != nil {
				return err
			}
		}
		var change Change
		switch {
		case l.Kind == Absent && r.Kind == Absent:
			return nil
		case l.Name == r.Name:
			change, l, r = Change{join(path, l.Name), l, r}, Entry{}, Entry{}
		case r.Kind == Absent || l.Kind != Absent && l.Name < r.Name:
			change, l = Change{Path: join(path, l.Name), Old: l}, Entry{}
		default:
			change, r = Change{Path: join(path, r.Name), New: r}, Entry{}
		}
		if err := c.pair(ctx, change, depth); err != nil {
			return err
		}
	}
}

func (c comparison) pair(ctx context.Context, change Change, depth int) error {
	if !change.Old.Same(change.New) {
		if err := c.visit(change); errors.Is(err, fs.SkipDir) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return c.dirs(ctx, change.Old.children(), change.New.children(), change.Path, depth+1)
}

func (e Entry) children() Content {
	if e.Kind != Dir {
		return Content{}
	}
	return e.Content
}
