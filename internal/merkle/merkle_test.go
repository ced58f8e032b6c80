package merkle_test

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/bailey-runtime/bailey/internal/merkle"
	"github.com/bailey-runtime/bailey/internal/runtest"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

var auditor = runtest.Signer(trust.Auditor)

func TestEverySmallTreeIsTlogsAndResumesFromItsHead(t *testing.T) {
	var stored []tlog.Hash
	reader := tlog.HashReaderFunc(func(indexes []int64) (hashes []tlog.Hash, _ error) {
		for _, i := range indexes {
			hashes = append(hashes, stored[i])
		}
		return hashes, nil
	})
	var tree merkle.Tree
	for n := range int64(70) {
		line := fmt.Append(nil, n)
		more, _ := tlog.StoredHashes(n, line, reader)
		stored, tree = append(stored, more...), tree.Append(merkle.LeafHash(line))
		if root, err := tlog.TreeHash(n+1, reader); err != nil || digest.Digest(root) != tree.Root() {
			t.Fatalf("size %d: the root is %s, not %s: %v", n+1, tree.Root(), root, err)
		}
		proof, err := tree.Prove("log", auditor)
		if err != nil {
			t.Fatal(err)
		}
		for i := range proof.Hashes {
			bad := proof
			bad.Hashes = slices.Clone(proof.Hashes)
			bad.Hashes[i][0] ^= 1
			if _, err := merkle.Check(bad, tree.Last()); err == nil {
				t.Fatalf("size %d: the proof holds with hash %d changed", n+1, i)
			}
		}
		if tree, _, err = merkle.Resume(event.LogSigned{Inclusion: proof, Leaf: tree.Last()}); err != nil {
			t.Fatal(err)
		}
	}
}

func TestOnlyAWellFormedCheckpointOpens(t *testing.T) {
	root := base64.StdEncoding.EncodeToString(make([]byte, 32))
	key := auditor.Public()
	id := sha256.Sum256(append([]byte("log\n\x01"), key[:]...))
	for text, good := range map[string]bool{
		"log\n7\n" + root + "\n": true, "log\n07\n" + root + "\n": false, "log\n-7\n" + root + "\n": false,
		"log\n9223372036854775807\n" + root + "\n": false, "log\n7\nAAAA\n": false, "log\n7\n" + root + "\nmore\n": false,
	} {
		signature, _ := auditor.SignNote([]byte(text))
		signed := text + "\n— log " + base64.StdEncoding.EncodeToString(append(id[:4:4], signature...)) + "\n"
		if _, err := merkle.Open(signed, key); (err == nil) != good {
			t.Errorf("%q: %v", text, err)
		}
		if _, err := merkle.Open(signed, runtest.Signer(trust.Checker).Public()); err == nil {
			t.Errorf("%q opens with another key", text)
		}
	}
}

func TestACosignatureVerifiesAsC2SPSays(t *testing.T) {
	proof, _ := merkle.Tree{}.Append(digest.Of()).Prove("log", auditor)
	witness := merkle.NewCosigner([32]byte{1})
	line := strings.Fields(strings.TrimPrefix(witness.Cosign(proof.Checkpoint, time.Unix(1234, 0)), proof.Checkpoint))
	vkey := strings.SplitN(witness.VerifierKey(), "+", 3)
	key, _ := base64.StdEncoding.DecodeString(vkey[2])
	stamped, _ := base64.StdEncoding.DecodeString(line[2])
	id := sha256.Sum256(append([]byte(vkey[0]+"\n"), key...))
	message := "cosignature/v1\ntime 1234\n" + strings.Join(strings.SplitAfter(proof.Checkpoint, "\n")[:3], "")
	if line[1] != vkey[0] || key[0] != 4 || [4]byte(stamped) != [4]byte(id[:]) || vkey[1] != fmt.Sprintf("%x", id[:4]) ||
		binary.BigEndian.Uint64(stamped[4:]) != 1234 || !ed25519.Verify(key[1:], []byte(message), stamped[12:]) {
		t.Fatalf("%q does not verify with %q", line, vkey)
	}
}
