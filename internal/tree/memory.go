package tree

import (
	"bytes"
	"context"
	"sync"

	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// Memory is a Sink and a Source for a small tree that is stored nowhere. The zero value is empty.
type Memory struct{ blobs sync.Map }

// Put implements Sink.
func (m *Memory) Put(_ context.Context, data []byte) (digest.Digest, error) {
	id := digest.Of(data)
	m.blobs.Store(id, bytes.Clone(data))
	return id, nil
}

// Get implements Source.
func (m *Memory) Get(_ context.Context, id digest.Digest) ([]byte, error) {
	if data, found := m.blobs.Load(id); found {
		return data.([]byte), nil
	}
	return nil, problem.Missing(ReasonMissing, "the blob %s is not in memory", id.Short())
}
