package image_test

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/bailey-runtime/bailey/internal/image"
	"github.com/bailey-runtime/bailey/schemas/manifest"
)

type server struct {
	*httptest.Server
	t testing.TB
	// blobs, if set, answers for layers and configurations.
	blobs atomic.Pointer[http.HandlerFunc]
}

func serve(t testing.TB) *server {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	s, honest := &server{t: t}, registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if faulty := s.blobs.Load(); faulty != nil && strings.Contains(r.URL.Path, "/blobs/") {
			(*faulty)(w, r)
			return
		}
		honest.ServeHTTP(w, r)
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *server) ref(tag string) manifest.Image {
	return manifest.Image(s.Listener.Addr().String() + "/" + tag)
}

func (s *server) push(tag string, content remote.Taggable) manifest.Image {
	s.t.Helper()
	ref, err := name.ParseReference(string(s.ref(tag)))
	must(s.t, err)
	must(s.t, remote.Push(ref, content))
	return s.ref(tag)
}

func TestATagIsFollowedAndOutlivesItsRegistry(t *testing.T) {
	s, c := serve(t), newCache(t)
	ref := s.push("app:1", build(t, layer(t, file("a", "1"))))
	first := c.get(ref)
	s.push("app:1", build(t, layer(t, file("a", "2"))))
	holds(t, c.get(ref), "a=2")
	if notice := c.get(ref).Notice; notice != "" {
		t.Fatal(notice)
	}
	_, err := c.Pinned(t.Context(), s.ref("other").Pinned(first.Digest))
	named(t, err, image.ReasonMissing)
	pulled, err := newCache(t).Pinned(t.Context(), ref.Pinned(first.Digest))
	must(t, err)
	defer pulled.Close()
	holds(t, pulled, "a=1")

	s.Close()
	offline := c.get(ref)
	if holds(t, offline, "a=2"); offline.Notice == "" {
		t.Fatal("there is no notice")
	}
	holds(t, c.get(ref.Pinned(first.Digest)), "a=1")
	newCache(t).refuses(ref, image.ReasonUnreachable)
}

func TestAnIndexGivesThisHostsImage(t *testing.T) {
	s := serve(t)
	variant := func(architecture string) mutate.IndexAddendum {
		return mutate.IndexAddendum{
			Add:        buildFor(t, architecture, layer(t, file("a", architecture))),
			Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: architecture}},
		}
	}
	index := mutate.AppendManifests(empty.Index, variant("s390x"), variant(runtime.GOARCH))
	img := newCache(t).get(s.push("both", index))
	holds(t, img, "a="+runtime.GOARCH)
	if id, _ := index.Digest(); id.Hex != img.Digest.String() {
		t.Fatalf("its digest is %s, and the index's %s", img.Digest, id)
	}
	newCache(t).refuses(s.push("other", mutate.AppendManifests(empty.Index, variant("s390x"))), image.ReasonPlatform)
}

func TestAFaultyRegistry(t *testing.T) {
	s, c := serve(t), newCache(t)
	ref := s.push("app:1", build(t, layer(t, file("a", "1"))))
	c.refuses(s.ref("app:2"), image.ReasonMissing)
	c.refuses(s.ref("App"), image.ReasonBadReference)
	s.blobs.Store(new(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "junk") })))
	c.refuses(ref, image.ReasonCorrupt)
	s.blobs.Store(new(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "99")
		_, _ = io.WriteString(w, "cut")
	})))
	c.refuses(ref, image.ReasonUnreachable)
	s.blobs.Store(new(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) })))
	c.refuses(ref, image.ReasonDenied)
}
