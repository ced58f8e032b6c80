package blob

import (
	"bytes"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/internal/tree/treetest"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

const tenant = "test"

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantReason(t testing.TB, err error, reason problem.Reason) {
	t.Helper()
	if !problem.Is(err, reason) || problem.From(err).Hint == "" {
		t.Fatalf("got %v, want a problem with the reason %s and a hint", err, reason)
	}
}

// world is a server with one tenant. Each store stands for one process.
type world struct {
	testing.TB
	js      jetstream.JetStream
	bucket  *bucket
	objects jetstream.ObjectStore // a stock client
}

func newWorld(t testing.TB) world {
	srv, err := server.NewServer(&server.Options{DontListen: true, NoSigs: true, JetStream: true, SyncAlways: true, StoreDir: t.TempDir()})
	check(t, err)
	srv.Start()
	t.Cleanup(func() { srv.Shutdown(); srv.WaitForShutdown() })
	if !srv.ReadyForConnections(time.Minute) {
		t.Fatal("the server did not start")
	}
	conn, err := nats.Connect("", nats.InProcessServer(srv))
	check(t, err)
	t.Cleanup(conn.Close)
	w := world{TB: t}
	w.js, err = jetstream.New(conn)
	check(t, err)
	check(t, Ensure(t.Context(), w.js, tenant))
	w.bucket, err = openBucket(t.Context(), w.js, tenant, 0)
	check(t, err)
	w.objects, err = w.js.ObjectStore(t.Context(), "bailey-blobs-test")
	check(t, err)
	return w
}

func (w world) store() *Store { return Open(w.js, tenant) }

// noise is n different blobs that do not compress.
func noise(seed byte, n, size int) [][]byte {
	random := rand.NewChaCha8([32]byte{seed})
	blobs := make([][]byte, n)
	for i := range blobs {
		blobs[i] = make([]byte, size)
		_, _ = random.Read(blobs[i]) // never fails
	}
	return blobs
}

func (w world) put(writer *Writer, blobs ...[]byte) {
	w.Helper()
	for _, blob := range blobs {
		_, err := writer.Put(w.Context(), blob)
		check(w, err)
	}
}

// upload returns how many packs it wrote.
func (w world) upload(s *Store, blobs ...[]byte) (packs int) {
	w.Helper()
	writer := s.NewWriter(WriterOptions{Room: func(int64) error { packs++; return nil }})
	w.put(writer, blobs...)
	check(w, writer.Flush(w.Context()))
	check(w, writer.Close(w.Context()))
	return packs
}

func (w world) wantReadable(s *Store, blobs ...[]byte) {
	w.Helper()
	for i, blob := range blobs {
		if got, err := s.Get(w.Context(), digest.Of(blob)); err != nil || !bytes.Equal(got, blob) {
			w.Fatalf("blob %d: got %d bytes, %v", i, len(got), err)
		}
	}
}

func (w world) wantMissing(s *Store, blob []byte) {
	w.Helper()
	_, err := s.Get(w.Context(), digest.Of(blob))
	wantReason(w, err, tree.ReasonMissing)
}

func (w world) list() inventory {
	inv, err := w.bucket.list(w.Context())
	check(w, err)
	return inv
}

func (w world) bytesStored() int64 {
	info, err := w.bucket.stream.Info(w.Context())
	check(w, err)
	return int64(info.State.Bytes)
}

func (w world) publish(subject string, data []byte) {
	_, err := w.js.Publish(w.Context(), subject, data)
	check(w, err)
}

func TestVersion1Fixture(t *testing.T) {
	data, err := os.ReadFile("testdata/pack-v1.json")
	check(t, err)
	var fixture struct {
		Name     string
		Metadata map[string]string
		Data     []byte
	}
	check(t, json.Unmarshal(data, &fixture))
	w := newWorld(t)
	_, err = w.objects.Put(t.Context(), jetstream.ObjectMeta{Name: fixture.Name, Metadata: fixture.Metadata}, bytes.NewReader(fixture.Data))
	check(t, err)
	w.wantReadable(w.store(), []byte("first"), bytes.Repeat([]byte("second "), 1000))
}

func TestNoIOUntilUsed(t *testing.T) {
	writer := Open(nil, tenant).NewWriter(WriterOptions{})
	check(t, writer.Flush(t.Context()))
	check(t, writer.Close(t.Context()))
	if _, err := writer.Put(t.Context(), []byte("late")); !errors.Is(err, errClosed) {
		t.Errorf("a closed writer answered %v", err)
	}
}

func TestTenants(t *testing.T) {
	w := newWorld(t)
	for _, name := range []string{"", "A", "a.b", "*", "-a", strings.Repeat("a", 33)} {
		wantReason(t, Ensure(t.Context(), w.js, name), "tenant_invalid")
	}
	other := strings.Repeat("a", 32)
	_, err := Open(w.js, other).NewWriter(WriterOptions{}).Put(t.Context(), []byte("x"))
	wantReason(t, err, ReasonNoStore)
	for range 2 {
		check(t, Ensure(t.Context(), w.js, other))
	}
	w.upload(w.store(), []byte("mine"))
	w.wantMissing(Open(w.js, other), []byte("mine"))
}

func TestSmallBlobsArePacked(t *testing.T) {
	w, blobs := newWorld(t), append(noise(1, maxPackBlobs+10, 20), nil)
	if packs := w.upload(w.store(), blobs...); packs != 2 {
		t.Errorf("wrote %d packs, want 2", packs)
	}
	w.wantReadable(w.store(), blobs...)
	// A stock client understands the bucket, locks included.
	_, err := w.objects.GetBytes(t.Context(), w.list().named(packPrefix)[0])
	check(t, err)
	writer := w.store().NewWriter(WriterOptions{})
	w.put(writer, blobs[0])
	if objects, err := w.objects.List(t.Context()); err != nil || len(objects) != 3 {
		t.Errorf("a stock client lists %d objects, %v", len(objects), err)
	}
	check(t, writer.Close(t.Context()))
}

func TestBlobSizeLimit(t *testing.T) {
	w, largest := newWorld(t), noise(1, 3, tree.MaxBlobSize)
	w.upload(w.store(), largest...)
	w.wantReadable(w.store(), largest...)
	_, err := w.store().NewWriter(WriterOptions{}).Put(t.Context(), append(largest[0], 0))
	wantReason(t, err, "blob_too_large")
}

func TestUnchangedWorkspaceUploadsNothing(t *testing.T) {
	w := newWorld(t)
	want := treetest.Files{"a/b": strings.Repeat("text ", 500_000), "c": "-> a"}
	dir := treetest.Dir(t, want)
	for round, wantPacks := range []bool{true, false} {
		wrote := false
		writer := w.store().NewWriter(WriterOptions{Room: func(int64) error { wrote = true; return nil }})
		summary, err := tree.Scan(t.Context(), dir, writer, tree.ScanOptions{})
		check(t, errors.Join(err, writer.Flush(t.Context()), writer.Close(t.Context())))
		if wrote != wantPacks || w.bytesStored() > 100_000 {
			t.Errorf("round %d: wrote packs: %v; %d bytes stored", round, wrote, w.bytesStored())
		}
		dir = t.TempDir()
		check(t, tree.Restore(t.Context(), w.store(), summary.ID, dir, tree.RestoreOptions{}))
		treetest.Expect(t, dir, want)
	}
}

func TestRoomRefusalFailsTheWriter(t *testing.T) {
	w, full := newWorld(t), errors.New("below the reserve")
	s := w.store()
	room := int64(fullPackSize + 1000)
	writer := s.NewWriter(WriterOptions{Room: func(bytes int64) error {
		if room -= bytes; room < 0 {
			return full
		}
		return nil
	}})
	w.put(writer, append(noise(1, 3, tree.MaxBlobSize), []byte("x"))...)
	for range 2 {
		if err := writer.Flush(t.Context()); !errors.Is(err, full) {
			t.Fatalf("got %v", err)
		}
	}
	check(t, writer.Close(t.Context()))
	if w.bytesStored() != 0 {
		t.Errorf("%d bytes are stored", w.bytesStored())
	}
	w.upload(s, []byte("x"))
	w.wantReadable(w.store(), []byte("x"))
}

func TestLongLivedStoreSeesOtherProcesses(t *testing.T) {
	w, blob := newWorld(t), []byte("comes and goes")
	s := w.store()
	w.wantMissing(s, blob)
	w.upload(w.store(), blob)
	w.wantReadable(s, blob)
	w.collect()
	if w.upload(s, blob) != 1 {
		t.Error("the store relied on a pack that another process had deleted")
	}
	w.wantReadable(w.store(), blob)
}

func TestCacheIsBounded(t *testing.T) {
	var c cache
	data, first, last := make([]byte, fullPackSize), &pack{}, &pack{}
	c.put(cached{pack: first, data: data})
	for range 2 * cacheBytes / fullPackSize {
		c.put(cached{pack: &pack{}, data: data})
	}
	c.put(cached{pack: last, data: data})
	_, hasFirst := c.get(first)
	if _, hasLast := c.get(last); hasFirst || !hasLast || len(c.entries)*fullPackSize > cacheBytes {
		t.Errorf("%d entries; first: %v, last: %v", len(c.entries), hasFirst, hasLast)
	}
}

func TestBadObjectsPoisonNothing(t *testing.T) {
	blob := []byte("the real thing")
	// forge describes the only pack again, changed, under another name.
	forge := func(w world, change func(*jetstream.ObjectInfo)) {
		info, err := w.bucket.describe(w.Context(), w.list().named(packPrefix)[0])
		check(w, err)
		change(&info)
		data, err := json.Marshal(info)
		check(w, err)
		w.publish(w.bucket.metaSubject(packPrefix+"0"), data)
	}
	for name, spoil := range map[string]func(world){
		"false claim": func(w world) {
			var d draft
			d.add(digest.Of(blob), []byte("something else"))
			_, err := w.bucket.store(w.Context(), d)
			check(w, err)
		},
		"lost chunks": func(w world) {
			w.upload(w.store(), blob)
			for nuid := range w.list().chunks {
				check(w, w.bucket.purge(w.Context(), w.bucket.chunkSubject(nuid), 0))
			}
		},
		"garbled chunks": func(w world) {
			w.upload(w.store(), blob)
			for nuid := range w.list().chunks {
				check(w, w.bucket.purge(w.Context(), w.bucket.chunkSubject(nuid), 0))
				w.publish(w.bucket.chunkSubject(nuid), []byte(packMagic+"noise"))
			}
		},
		"metadata that is not JSON": func(w world) { w.publish(w.bucket.metaSubject(packPrefix+"0"), []byte("{")) },
		"a name that is not base64": func(w world) { w.publish(w.bucket.metaSubject("")+"!", nil) },
		"a wildcard for its chunks": func(w world) {
			w.upload(w.store(), blob)
			forge(w, func(info *jetstream.ObjectInfo) { info.NUID = "*" })
		},
		"another pack's chunks": func(w world) {
			w.upload(w.store(), blob)
			forge(w, func(info *jetstream.ObjectInfo) { info.Size-- })
		},
		"an enormous size": func(w world) {
			w.upload(w.store(), blob)
			forge(w, func(info *jetstream.ObjectInfo) { info.Size = 1 << 50 })
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			spoil(w)
			w.upload(w.store(), blob)
			w.wantReadable(w.store(), blob)
			if report := w.collect(blob); report.PacksKept != 1 || len(w.list().named(packPrefix)) != 1 {
				t.Errorf("the bad pack outlived a collection: %+v", report)
			}
			w.wantReadable(w.store(), blob)
		})
	}
}

func TestUnpackIsBounded(t *testing.T) {
	zstd, err := encoder()
	check(t, err)
	object := zstd.EncodeAll(make([]byte, 1<<20), []byte(packMagic))
	for size, want := range map[int]error{1 << 20: nil, 10: errDamaged, 1<<20 + 1: errDamaged} {
		if _, err := unpack(object, size); !errors.Is(err, want) {
			t.Errorf("as %d bytes: got %v, want %v", size, err, want)
		}
	}
}
