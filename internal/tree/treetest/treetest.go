// Package treetest keeps blobs in memory, for tests.
package treetest

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"sync"

	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/schemas/digest"
)

// Store is a tree.Sink, a tree.Keeper and a tree.Source. The zero value is empty and ready.
type Store struct {
	mu         sync.Mutex
	blobs      map[digest.Digest][]byte
	puts, gets int
}

// New returns an empty store.
func New() *Store { return &Store{} }

// Put implements tree.Sink.
func (s *Store) Put(_ context.Context, data []byte) (digest.Digest, error) {
	if len(data) > tree.MaxBlobSize {
		return digest.Digest{}, fmt.Errorf("a blob of %d bytes is over the limit", len(data))
	}
	id := digest.Of(data)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.blobs == nil {
		s.blobs = map[digest.Digest][]byte{}
	}
	s.puts++
	if _, held := s.blobs[id]; !held {
		s.blobs[id] = bytes.Clone(data)
	}
	return id, nil
}

// Keep implements tree.Keeper.
func (s *Store) Keep(_ context.Context, id digest.Digest) (bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, held := s.blobs[id]
	return held, nil
}

// Get implements tree.Source.
func (s *Store) Get(_ context.Context, id digest.Digest) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.gets++
	data, held := s.blobs[id]
	if !held {
		return nil, tree.Missing(id)
	}
	return data, nil
}

// Delete loses a blob.
func (s *Store) Delete(id digest.Digest) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.blobs, id)
}

// Blobs returns what the store holds.
func (s *Store) Blobs() map[digest.Digest][]byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.blobs)
}

// Calls counts the calls to Put and Get so far.
func (s *Store) Calls() (puts, gets int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.puts, s.gets
}
