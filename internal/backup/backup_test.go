package backup_test

import (
	"flag"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bailey-runtime/bailey/internal/backup"
	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/bustest"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

const fixture = "testdata/v1"

var update = flag.Bool("update", false, "write the fixture, if it is missing")

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// save backs up a stream of these bodies, less the second.
func save(t *testing.T, path string, bodies ...string) []bus.Message {
	b := bustest.Start(t)
	stream, err := b.JS.CreateStream(t.Context(), jetstream.StreamConfig{Name: "S", Subjects: []string{"s"}})
	must(t, err)
	for _, body := range bodies {
		bustest.Publish(t, b, &nats.Msg{Subject: "s", Header: nats.Header{"K": {"v"}}, Data: []byte(body)})
	}
	must(t, stream.DeleteMsg(t.Context(), 2))
	dir, err := backup.Create(path, backup.Index{Fleet: "f"})
	must(t, err)
	if dir.Add(t.Context(), b.Conn, "a", "MISSING") == nil {
		t.Error("a stream that does not exist was copied")
	}
	must(t, dir.Add(t.Context(), b.Conn, "a", "S"))
	if _, err := backup.Open(path); err == nil {
		t.Error("an unfinished backup opens")
	}
	must(t, dir.Finish())
	return bustest.All(t, b, "S", "s")
}

func load(t *testing.T, path string) []bus.Message {
	b := bustest.Start(t)
	dir, err := backup.Open(path)
	must(t, err)
	must(t, dir.Restore(t.Context(), b.Conn, 0))
	if dir.Restore(t.Context(), b.Conn, 0) == nil {
		t.Error("a stream was overwritten")
	}
	for _, began := range []bool{true, false} {
		stream, err := b.JS.Stream(t.Context(), "S")
		must(t, err)
		if config := stream.CachedInfo().Config; dir.Streams[0].Began(config) != began {
			t.Errorf("it should count as unfinished (%v), and has %v", began, config.Metadata)
		}
		must(t, backup.Complete(t.Context(), b.JS, stream.CachedInfo().Config))
	}
	return bustest.All(t, b, "S", "s")
}

func TestSequencesTimesAndHeadersSurvive(t *testing.T) {
	// It does not compress, and so takes several chunks.
	var noise strings.Builder
	for sum := (digest.Digest{}); noise.Len() < 300<<10; noise.Write(sum[:]) {
		sum = digest.Of(sum[:])
	}
	path := filepath.Join(t.TempDir(), "b")
	if before, after := save(t, path, "one", "two", noise.String(), "four"), load(t, path); len(after) != 3 || !reflect.DeepEqual(before, after) {
		t.Errorf("%d messages came back as %d, or changed", len(before), len(after))
	}
}

func TestVersion1StillLoads(t *testing.T) {
	if *update {
		save(t, fixture, "one", "two", "three")
	}
	if got := load(t, fixture); len(got) != 2 || got[1].Seq != 3 || string(got[1].Data) != "three" {
		t.Errorf("it holds %v", got)
	}
}

func TestADamagedBackupIsRefused(t *testing.T) {
	for name, damage := range map[string]struct{ file, from, to string }{
		"changed bytes": {"0.snapshot", "three", "threw"},
		"later version": {"backup.json", `"version": 1`, `"version": 2`},
		"no streams":    {"backup.json", `"streams"`, `"others"`},
	} {
		dir := t.TempDir()
		must(t, os.CopyFS(dir, os.DirFS(fixture)))
		text, err := os.ReadFile(filepath.Join(dir, damage.file))
		must(t, err)
		must(t, os.WriteFile(filepath.Join(dir, damage.file), []byte(strings.Replace(string(text), damage.from, damage.to, 1)), 0o600))
		if _, err := backup.Open(dir); !problem.Is(err, "bad_backup") {
			t.Errorf("%s: %v", name, err)
		}
	}
}
