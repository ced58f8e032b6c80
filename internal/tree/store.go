package tree

import (
	"context"

	"github.com/bailey-runtime/bailey/schemas/digest"
)

// Sink takes blobs. It is safe for concurrent use, and does not keep data
// after Put returns. A blob is durable only when the sink's owner says so.
type Sink interface {
	Put(ctx context.Context, data []byte) (digest.Digest, error)
}

// Keeper is a Sink that can be given a blob by its name alone.
type Keeper interface {
	// Keep reports whether the sink has a blob. If so, it is as if that had been Put.
	Keep(ctx context.Context, id digest.Digest) (bool, error)
}

// Source gives back blobs, checked against their digests. It is safe for
// concurrent use. The caller must not change what it gets. A blob that it does
// not have is a problem with [ReasonMissing].
type Source interface {
	Get(ctx context.Context, id digest.Digest) ([]byte, error)
}
