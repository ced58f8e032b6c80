package blob

import (
	"testing"

	"github.com/bailey-runtime/bailey/schemas/digest"
)

// keeps asks a new process, which trusts the seals, for a blob.
func (w world) keeps(seals []Seal, blob []byte) (has, read bool, now []Seal) {
	w.Helper()
	s := w.store()
	writer := s.NewWriter(WriterOptions{})
	writer.Trust(seals)
	has, err := writer.Keep(w.Context(), digest.Of(blob))
	check(w, err)
	check(w, writer.Close(w.Context()))
	return has, len(s.cache.entries) > 0, writer.Seals()
}

func TestASealSparesReadingUntilThePackIsGoneOrDamaged(t *testing.T) {
	t.Parallel()
	w, blobs := newWorld(t), noise(1, 2, 100)
	w.upload(w.store(), blobs...)
	has, read, seals := w.keeps(nil, blobs[0])
	if !has || !read || len(seals) != 1 {
		t.Fatalf("with no seal: has %v, read %v, %d seals", has, read, len(seals))
	}
	if has, read, now := w.keeps(seals, blobs[1]); !has || read || len(now) != 1 {
		t.Errorf("with the seal: has %v, read %v, %d seals", has, read, len(now))
	}
	if has, _, now := newWorld(t).keeps(seals, blobs[0]); has || len(now) != 0 {
		t.Errorf("on another server: has %v, %d seals", has, len(now))
	}

	for nuid := range w.list().chunks {
		check(t, w.bucket.purge(t.Context(), w.bucket.chunkSubject(nuid), 0))
		w.publish(w.bucket.chunkSubject(nuid), []byte(packMagic+"noise"))
	}
	w.wantMissing(w.store(), blobs[0])
	if has, _, now := w.keeps(seals, blobs[1]); has || len(now) != 0 {
		t.Errorf("after a reader found damage: has %v, %d seals", has, len(now))
	}
	w.collect()
	if has, _, _ := w.keeps(seals, blobs[0]); has || len(w.list().objects) != 0 {
		t.Errorf("after a collection: has %v, objects %v", has, w.list().objects)
	}
}

func TestAPackWithOneFalseClaimEarnsNoSeal(t *testing.T) {
	t.Parallel()
	w, blobs := newWorld(t), noise(1, 2, 100)
	var d draft
	d.add(digest.Of(blobs[0]), blobs[0])
	d.add(digest.Of(blobs[1]), blobs[0])
	_, err := w.bucket.store(t.Context(), d)
	check(t, err)
	if has, _, seals := w.keeps(nil, blobs[0]); !has || len(seals) != 0 {
		t.Errorf("has %v, %d seals", has, len(seals))
	}
}

func TestNothingIsKeptByNameDuringACollection(t *testing.T) {
	t.Parallel()
	w, blob := newWorld(t), []byte("perhaps dead")
	w.upload(w.store(), blob)
	_, _, seals := w.keeps(nil, blob)
	collector, err := w.bucket.lock(t.Context(), collectorRole, w.store().lockTTL)
	check(t, err)
	if has, _, _ := w.keeps(seals, blob); has {
		t.Error("a writer relied on a pack that may be about to go")
	}
	check(t, collector.release(t.Context()))
}
