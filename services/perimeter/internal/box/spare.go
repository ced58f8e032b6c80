package box

import (
	"context"
	"errors"
)

// Shape names all that a spare is built from. Boxes of one shape differ only in what is given at Spare.Start.
type Shape string

// Poolable is a rung that can boot a box before there is a run for it.
type Poolable interface {
	Rung
	// Blank is spec without anything of its run: no files, program, variables, certificates or blobs.
	// It is not ok for a spec whose very walls hold authority, such as a mount.
	Blank(spec Spec) (blank Spec, shape Shape, ok bool)
	// Boot builds a box for a Blank spec, and leaves it waiting. ctx bounds the boot only.
	Boot(ctx context.Context, blank Spec) (Spare, error)
}

// Spare is a booted box that has no program, no file, no gateway and no port. Exactly one of its methods is called, once.
type Spare interface {
	// Start is Rung.Start, for a spec of the spare's shape. On an error nothing is left behind.
	// The error wraps ErrSpoilt if no program can have started, and a new box may well work.
	Start(ctx context.Context, spec Spec, ports Ports) (Box, error)
	Discard() error
}

// ErrSpoilt means that a spare died or went stale while it waited.
var ErrSpoilt = errors.New("the spare box is no longer usable")
