package blob

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/internal/tree/treetest"
	"github.com/bailey-runtime/bailey/schemas/digest"
)

func keeping(blobs ...[]byte) CollectOptions {
	return CollectOptions{Mark: func(_ context.Context, live *Marker) error {
		for _, blob := range blobs {
			live.Blob(digest.Of(blob))
		}
		return nil
	}}
}

func (w world) collect(live ...[]byte) CollectReport {
	w.Helper()
	report, err := w.store().Collect(w.Context(), keeping(live...))
	check(w, err)
	return report
}

// abandon leaves a lock as a killed process would.
func abandon(l *lock) {
	l.stop()
	<-l.done
}

// impatient is a store to which every lock has expired.
func (w world) impatient() *Store {
	s := w.store()
	s.lockTTL = 20 * time.Millisecond
	return s
}

func TestCollectFreesSpace(t *testing.T) {
	w := newWorld(t)
	dead, sparse, dense := noise(1, 10, 50_000), noise(2, 10, 50_000), noise(3, 10, 50_000)
	for _, blobs := range [][][]byte{dead, sparse, dense} {
		w.upload(w.store(), blobs...)
	}
	reader := w.store()
	w.wantReadable(reader, dense[0])
	live, before := slices.Concat(sparse[4:6], dense[:9]), w.bytesStored()

	opts := keeping(live...)
	opts.DryRun = true
	estimate, err := w.store().Collect(t.Context(), opts)
	check(t, err)
	if w.bytesStored() != before {
		t.Error("a dry run changed the store")
	}
	for _, report := range []CollectReport{estimate, w.collect(live...)} {
		freed := before - w.bytesStored()
		if report.PacksDeleted != 1 || report.PacksRewritten != 1 || report.PacksKept != 1 ||
			freed < 900_000 || report.BytesFreed < freed*99/100 || report.BytesFreed > freed*101/100 {
			t.Errorf("got %+v, and %d bytes went", report, freed)
		}
	}
	w.wantReadable(reader, live...)
	w.wantMissing(w.store(), sparse[0])
	if report := w.collect(live...); report.BytesFreed != 0 || report.PacksKept != 2 {
		t.Errorf("a second collection gave %+v", report)
	}
}

func TestCollectKeepsTreesAndReportsBrokenOnes(t *testing.T) {
	w, want := newWorld(t), treetest.Files{"a/b": string(noise(1, 1, 3<<20)[0])}
	writer := w.store().NewWriter(WriterOptions{})
	summary, err := tree.Scan(t.Context(), treetest.Dir(t, want), writer, tree.ScanOptions{})
	check(t, errors.Join(err, writer.Flush(t.Context()), writer.Close(t.Context())))
	w.upload(w.store(), []byte("no tree"))
	broken := []digest.Digest{digest.Of([]byte("absent")), digest.Of([]byte("no tree"))}

	report, err := w.store().Collect(t.Context(), CollectOptions{Mark: func(ctx context.Context, live *Marker) error {
		return live.Trees(ctx, broken[0], digest.Digest{}, broken[1], summary.ID)
	}})
	if err != nil || !slices.Equal(report.BrokenTrees, broken) {
		t.Fatalf("got %+v, %v", report, err)
	}
	out := t.TempDir()
	check(t, tree.Restore(t.Context(), w.store(), summary.ID, out, tree.RestoreOptions{}))
	treetest.Expect(t, out, want)
}

func TestCollectTakesLeftoversAndSparesForeignObjects(t *testing.T) {
	w := newWorld(t)
	w.publish(w.bucket.chunkSubject("interrupted"), make([]byte, 1000))
	_, err := w.objects.PutString(t.Context(), "pack2.future", "not ours")
	check(t, err)
	if report := w.collect(); report.BytesFreed != 1000 || len(w.list().chunks) != 1 {
		t.Errorf("got %+v and the chunks %v", report, w.list().chunks)
	}
	if got, err := w.objects.GetString(t.Context(), "pack2.future"); got != "not ours" {
		t.Errorf("the foreign object is %q, %v", got, err)
	}
}

func TestFailedMarkDeletesNothing(t *testing.T) {
	w, failure := newWorld(t), errors.New("cannot list the runs")
	w.upload(w.store(), []byte("x"))
	if _, err := w.store().Collect(t.Context(), CollectOptions{}); err == nil {
		t.Error("collected with no Mark")
	}
	if _, err := w.store().Collect(t.Context(), CollectOptions{Mark: func(context.Context, *Marker) error { return failure }}); !errors.Is(err, failure) {
		t.Errorf("got %v", err)
	}
	w.wantReadable(w.store(), []byte("x"))
}

func TestOpenWriterProtectsWhatItReused(t *testing.T) {
	w, blob := newWorld(t), []byte("dead, then wanted")
	w.upload(w.store(), blob)
	writer := w.store().NewWriter(WriterOptions{})
	w.put(writer, blob)
	check(t, writer.Flush(t.Context()))

	opts := keeping()
	opts.Wait = time.Nanosecond
	_, err := w.store().Collect(t.Context(), opts)
	wantReason(t, err, ReasonBusy)
	w.wantReadable(w.store(), blob)

	check(t, writer.Close(t.Context()))
	w.collect()
	w.wantMissing(w.store(), blob)
}

func TestWriterDuringACollection(t *testing.T) {
	w, blob := newWorld(t), []byte("dead, then wanted")
	s := w.store()
	w.upload(s, blob)
	report, err := w.store().Collect(t.Context(), CollectOptions{Mark: func(ctx context.Context, _ *Marker) error {
		w.upload(s, blob)
		_, err := w.store().Collect(ctx, keeping())
		wantReason(t, err, ReasonBusy)
		return nil
	}})
	if err != nil || report.PacksDeleted != 1 {
		t.Fatalf("got %+v, %v", report, err)
	}
	w.wantReadable(w.store(), blob)
}

func TestSilentWriterIsFenced(t *testing.T) {
	w, blob := newWorld(t), []byte("reused")
	w.upload(w.store(), blob)
	writer := w.store().NewWriter(WriterOptions{})
	w.put(writer, blob)
	abandon(writer.lock)
	if report, err := w.impatient().Collect(t.Context(), keeping()); err != nil || report.PacksDeleted != 1 {
		t.Fatalf("got %+v, %v", report, err)
	}
	wantReason(t, writer.Flush(t.Context()), ReasonLockLost)
}

func TestSilentCollectorIsFenced(t *testing.T) {
	w, blob := newWorld(t), []byte("reused")
	w.upload(w.store(), blob)
	_, err := w.store().Collect(t.Context(), CollectOptions{Mark: func(context.Context, *Marker) error {
		// To this writer even a new lock has expired.
		standing, err := w.bucket.held(t.Context(), w.list().named(string(collectorRole)), time.Now().Add(time.Hour))
		if len(standing) != 0 || w.upload(w.store(), blob) != 0 {
			t.Errorf("the writer did not reuse the pack; locks: %v", standing)
		}
		return err
	}})
	wantReason(t, err, ReasonLockLost)
	w.wantReadable(w.store(), blob)
}

func TestRenewalSurvivesALostAnswer(t *testing.T) {
	w := newWorld(t)
	l, err := w.bucket.lock(t.Context(), writerRole, time.Hour)
	check(t, err)
	known := l.sequence
	check(t, l.renew(t.Context()))
	l.sequence = known
	check(t, l.renew(t.Context()))
	check(t, l.release(t.Context()))
	wantReason(t, l.renew(t.Context()), ReasonLockLost)
}

func TestWritersReadersAndCollectorsTogether(t *testing.T) {
	w, pool := newWorld(t), noise(1, 24, 2000)
	var mu sync.Mutex
	var record [3][][]byte // each worker's live blobs
	mark := func(ctx context.Context, live *Marker) error {
		mu.Lock()
		defer mu.Unlock()
		return keeping(slices.Concat(record[:]...)...).Mark(ctx, live)
	}
	round := func(s *Store, worker int, blobs [][]byte) (err error) {
		writer := s.NewWriter(WriterOptions{})
		for _, blob := range blobs {
			_, _ = writer.Put(t.Context(), blob) // Flush repeats any error
		}
		err = writer.Flush(t.Context())
		mu.Lock()
		record[worker] = blobs
		mu.Unlock()
		err = errors.Join(err, writer.Close(t.Context()))
		for _, blob := range blobs {
			_, getErr := w.store().Get(t.Context(), digest.Of(blob))
			err = errors.Join(err, getErr)
		}
		return err
	}
	var workers errgroup.Group
	for worker := range record {
		workers.Go(func() (err error) {
			for i, s := 0, w.store(); i < 15 && err == nil; i++ {
				start := (i*3 + worker*7) % 20
				err = round(s, worker, pool[start:start+4])
			}
			return err
		})
	}
	done := make(chan error, 1)
	go func() { done <- workers.Wait() }()
	for collector := w.store(); len(done) == 0; {
		if _, err := collector.Collect(t.Context(), CollectOptions{Mark: mark}); err != nil {
			t.Error(err)
			break
		}
	}
	check(t, <-done)
	w.wantReadable(w.store(), slices.Concat(record[:]...)...)
}
