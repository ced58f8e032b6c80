// Package capsuletest makes archives and signs them, for tests.
package capsuletest

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/schemas/capsule"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/manifest"
)

// Key signs every capsule of this package.
var Key = capsule.SecretKey{1}

// Member is an entry of an archive.
type Member struct {
	tar.Header
	Text string
}

// File is executable if its text starts with "#!".
func File(name, text string) Member {
	m := Member{tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o600, Size: int64(len(text))}, text}
	if strings.HasPrefix(text, "#!") {
		m.Mode = 0o4700
	}
	return m
}

// Other is a member with no content.
func Other(kind byte, name, target string) Member {
	return Member{Header: tar.Header{Typeflag: kind, Name: name, Linkname: target}}
}

// Archive is a gzipped tar. It ends early at a member that has less text than its size.
func Archive(t testing.TB, members ...Member) []byte {
	t.Helper()
	var archive bytes.Buffer
	compressed := gzip.NewWriter(&archive)
	out := tar.NewWriter(compressed)
	for _, m := range members {
		err := out.WriteHeader(&m.Header)
		if _, writeErr := out.Write([]byte(m.Text)); cmp.Or(err, writeErr) != nil {
			t.Fatal(err, writeErr)
		}
	}
	_, _ = out.Close(), compressed.Close() // only a short member fails, and that is on purpose
	return archive.Bytes()
}

// Manifest parses YAML, and trusts Key.
func Manifest(t testing.TB, text string) manifest.Manifest {
	t.Helper()
	m, err := manifest.Parse([]byte(text + "\nsigners: ['" + string(Key.Signer()) + "']"))
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// Sign stores an archive as pkg@1.0.0, which needs the grant and egress of a manifest in YAML.
func Sign(t testing.TB, sink tree.Sink, archive []byte, needs string) event.Capsule {
	t.Helper()
	m := Manifest(t, needs)
	_, text, err := capsule.Sign(capsule.Contract{
		Artifact: capsule.Artifact{Name: "pkg", Version: "1.0.0", ContentHash: capsule.ContentHash(digest.Of(archive).String())},
		Requires: m.Grant, Egress: m.Egress,
	}, Key)
	stored, storeErr := tree.Write(t.Context(), sink, bytes.NewReader(archive))
	if err != nil || storeErr != nil {
		t.Fatal(err, storeErr)
	}
	return event.Capsule{Contract: string(text), Archive: event.Content(stored)}
}
