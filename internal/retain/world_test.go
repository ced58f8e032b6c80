package retain

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/bailey-runtime/bailey/internal/blob"
	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/bustest"
	"github.com/bailey-runtime/bailey/internal/runtest"
	"github.com/bailey-runtime/bailey/internal/tree/treetest"
	"github.com/bailey-runtime/bailey/internal/workspace"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/trust"
	"github.com/bailey-runtime/bailey/services/auditor"
)

const tenant = event.LocalTenant

// One server has one clock.
func init() { clockSkew = 0 }

type world struct {
	testing.TB
	bus *bus.Bus
}

func newWorld(t testing.TB) world {
	w := world{t, bustest.Start(t)}
	w.must(blob.Ensure(t.Context(), w.bus.JS, string(tenant)))
	return w
}

func (w world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w world) startAuditor() (stop func()) {
	ctx, cancel := context.WithCancel(w.Context())
	var running sync.WaitGroup
	running.Go(func() { _ = auditor.Run(ctx, bustest.Env(w.bus, trust.Auditor), time.Second) })
	stop = func() { cancel(); running.Wait() }
	w.Cleanup(stop)
	return stop
}

func (w world) pass(olderThan time.Duration) Pass {
	return Pass{Bus: w.bus, Keys: runtest.Keyring(), Tenant: tenant, OlderThan: olderThan}
}

func (w world) collect(olderThan time.Duration) Report {
	w.Helper()
	report, err := w.pass(olderThan).Run(w.Context())
	w.must(err)
	return report
}

func (w world) store() *blob.Store { return blob.Open(w.bus.JS, string(tenant)) }

// upload stores a tree of one file, in a pack of its own.
func (w world) upload(content string) digest.Digest {
	writer := w.store().NewWriter(blob.WriterOptions{})
	defer writer.Close(w.Context())
	report, err := workspace.Upload(w.Context(), treetest.Dir(w, treetest.Files{"file": content}), writer, workspace.UploadOptions{})
	w.must(err)
	w.must(writer.Flush(w.Context()))
	return report.ID
}

func (w world) then(run fold.Run, data event.Data) fold.Run {
	w.Helper()
	msg := bustest.Message(w, run.Key, data)
	bustest.Publish(w, w.bus, msg)
	input := runtest.Input(data)
	input.SHA256 = digest.Of(msg.Data)
	run, err := run.Apply(input)
	w.must(err)
	return run
}

func (w world) until(run fold.Run, phase fold.Phase) fold.Run {
	for run.Phase != phase {
		run = w.then(run, runtest.Next(run))
	}
	return run
}

func (w world) print(key event.Key) {
	bustest.Publish(w, w.bus, bus.ChunkMessage(key.OutputSubject(), event.Chunk{Attempt: 1, Stream: event.StreamStdout, Data: []byte("out")}))
}

func (w world) feed(key event.Key) {
	bustest.Publish(w, w.bus, bus.ChunkMessage(key.InputSubject(), event.Chunk{Attempt: 1, Stream: event.StreamStdin, Data: []byte("in")}))
}

// run makes a run with files, output and input of its own.
func (w world) run(id event.RunID, phase fold.Phase) fold.Run {
	m := manifest.Default()
	m.Grant.Filesystem = grant.FilesystemReadWrite
	request := runtest.Request(m)
	request.Workspace.Files.Workspace = w.upload("of " + string(id))
	run := w.then(fold.Run{Key: event.Key{Tenant: tenant, Run: id}}, request)
	w.print(run.Key)
	w.feed(run.Key)
	return w.until(run, phase)
}

func (w world) checkpoint(run fold.Run, content string, trigger event.Trigger) fold.Run {
	return w.then(run, event.CheckpointSaved{Step: event.Step{Box: run.Box(), Number: run.Step + 1}, Files: event.Files{Workspace: w.upload(content)}, Trigger: trigger})
}

func (w world) holds(stream, subject string) bool {
	return len(bustest.All(w, w.bus, stream, subject)) > 0
}

// has lists what is left of a run.
func (w world) has(run fold.Run, want string) {
	w.Helper()
	got := ""
	if _, err := w.store().Get(w.Context(), run.Files.Workspace); err == nil {
		got += "files "
	}
	if w.holds(event.OutputStream, run.Key.OutputSubject()) {
		got += "output "
	}
	if w.holds(event.InputStream, run.Key.InputSubject()) {
		got += "input "
	}
	if got != want {
		w.Errorf("run %s has %q, want %q", run.Key.Run, got, want)
	}
}

const all = "files output input "

func (w world) catchUp() event.MarkReached {
	reached, err := w.pass(0).catchUp(w.Context())
	w.must(err)
	return reached
}
