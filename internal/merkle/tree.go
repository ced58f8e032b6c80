// Package merkle is the arithmetic and the formats of the log over all chains:
// an RFC 6962 tree, its heads as C2SP checkpoints, and witnesses' cosignatures.
// It does no I/O. docs/formats.md specifies every byte.
package merkle

import (
	"errors"
	"fmt"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

// LeafHash is the hash under which a line of a chain is in the tree.
func LeafHash(line []byte) digest.Digest { return digest.Digest(tlog.RecordHash(line)) }

func node(left, right digest.Digest) digest.Digest {
	return digest.Digest(tlog.NodeHash(tlog.Hash(left), tlog.Hash(right)))
}

// Tree is the right edge of a tree: enough to extend it, and to prove its
// newest leaf. It is a value, of at most 64 hashes. The zero Tree is empty.
type Tree struct {
	size uint64
	last digest.Digest
	// path holds the roots of the full subtrees left of the newest leaf, smallest first.
	path []digest.Digest
}

// Size is the number of leaves.
func (t Tree) Size() uint64 { return t.size }

// Last is the hash of the newest leaf.
func (t Tree) Last() digest.Digest { return t.last }

// Append returns the tree with one more leaf.
func (t Tree) Append(leaf digest.Digest) Tree {
	if t.size == 0 {
		return Tree{size: 1, last: leaf}
	}
	full, rest := t.last, t.path
	for index := t.size - 1; index&1 == 1; index >>= 1 {
		full, rest = node(rest[0], full), rest[1:]
	}
	return Tree{size: t.size + 1, last: leaf, path: slices.Concat([]digest.Digest{full}, rest)}
}

// Root is the hash of the whole tree.
func (t Tree) Root() digest.Digest {
	if t.size == 0 {
		return digest.Of()
	}
	root := t.last
	for _, left := range t.path {
		root = node(left, root)
	}
	return root
}

// Prove signs the head of a tree that is not empty, and returns the proof of its newest leaf.
func (t Tree) Prove(origin Origin, signer trust.Signer) (event.Inclusion, error) {
	note, err := Checkpoint{Origin: origin, Size: t.size, Root: t.Root()}.sign(signer)
	return event.Inclusion{Index: t.size - 1, Hashes: append([]digest.Digest{}, t.path...), Checkpoint: note, Key: signer.Public()}, err
}

// Check returns the checkpoint in which the proof places the leaf. Whose key signed it is for the caller to judge.
func Check(proof event.Inclusion, leaf digest.Digest) (Checkpoint, error) {
	head, err := Open(proof.Checkpoint, proof.Key)
	if err != nil {
		return Checkpoint{}, err
	}
	path := make(tlog.RecordProof, len(proof.Hashes))
	for i, hash := range proof.Hashes {
		path[i] = tlog.Hash(hash)
	}
	if proof.Index >= head.Size || tlog.CheckRecord(path, int64(head.Size), tlog.Hash(head.Root), int64(proof.Index), tlog.Hash(leaf)) != nil {
		return Checkpoint{}, fmt.Errorf("the hashes do not lead from leaf %d to the checkpoint's root", proof.Index)
	}
	return head, nil
}

// Resume returns the tree that a head describes, and the head's checkpoint.
func Resume(head event.LogSigned) (Tree, Checkpoint, error) {
	checkpoint, err := Check(head.Inclusion, head.Leaf)
	if err == nil && head.Index != checkpoint.Size-1 {
		err = errors.New("the proof is not that of the newest leaf")
	}
	if err != nil {
		return Tree{}, Checkpoint{}, err
	}
	return Tree{size: checkpoint.Size, last: head.Leaf, path: slices.Clone(head.Hashes)}, checkpoint, nil
}
