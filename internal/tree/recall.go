package tree

import (
	"context"
	"slices"

	"github.com/bailey-runtime/bailey/schemas/digest"
)

// Vetted reports whether a filter passed this very file, at this path, as
// [Decision.Vetted] before. If so, the scan lists it as it was then, and does
// not read it. A filter returns the error as it is.
func (c *Candidate) Vetted(ctx context.Context) (bool, error) { return c.recall(ctx, true) }

// recall looks for a file's content among the stamps, and has the sink keep it.
func (c *Candidate) recall(ctx context.Context, vetted bool) (bool, error) {
	s := c.scanner
	if s.keeper == nil || c.Kind != File || c.opened != nil {
		return false, nil
	}
	index := s.opts.Stamps.recall(version{c.Path, &c.stat, vetted})
	if index == nil {
		return false, nil
	}
	for id := range slices.Chunk(index, digestSize) {
		if kept, err := s.keeper.Keep(ctx, digest.Digest(id)); err != nil || !kept {
			return false, err
		}
	}
	stream := streamWriter{sink: s.sink, index: index, size: c.stat.Size}
	content, err := stream.finish(ctx)
	c.recalled = content
	return err == nil, err
}

func (c *Candidate) isRecalled() bool { return c.recalled.Size > 0 }

// steady reports whether a file that was just opened may be remembered. It must be asked before the first read.
func (c *Candidate) steady() bool {
	if c.scanner.keeper == nil || c.Kind != File || c.stat.Size == 0 {
		return false
	}
	has, sure := hasWriter(c.opened.fd)
	return !has && (sure || c.scanner.opts.Stamps.Lenient)
}
