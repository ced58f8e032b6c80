package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

type witnessed struct {
	Size     int
	Unsigned int `json:"unsigned_lines"`
	Cosigned string
	Key      string `json:"witness_key"`
}

func (w *world) witness(flags ...string) result {
	w.t.Helper()
	return w.bailey(append([]string{asJSON, "audit", "witness", "--state", "state", "--once"}, flags...)...)
}

func (w *world) witnessed(flags ...string) (got witnessed) {
	w.t.Helper()
	eventually(w.t, "a head covers the log", func() bool {
		got = parse[envelope[witnessed]](w.t, w.witness(flags...).exits(0).stdout).Data
		return got.Unsigned == 0
	})
	return got
}

// alarmed requires an alarm that leaves the state as it was, with the kept note and one of the log's as evidence.
func (w *world) alarmed(reason string, kept witnessed) problem {
	w.t.Helper()
	before := w.read("state")
	why := w.witness().exits(8).fails(refused, reason)
	type head struct{ Checkpoint string }
	evidence := parse[struct{ Kept, Found head }](w.t, w.read(why.Message[strings.LastIndex(why.Message, " ")+1:]))
	if w.read("state") != before || evidence.Kept.Checkpoint == "" || !strings.HasPrefix(kept.Cosigned, evidence.Kept.Checkpoint) || evidence.Found.Checkpoint == "" {
		w.t.Fatalf("%s: the state changed, or the evidence is %+v", reason, evidence)
	}
	return why
}

// onStore runs a script on the stopped daemon's store, which it knows as $store.
func (w *world) onStore(script string) {
	w.t.Helper()
	w.bailey("down").exits(0)
	w.sh("store=" + w.home + "/store; " + script)
}

// erase does what root can: it takes a run out of the store, with a NATS server of its own.
func (w *world) erase(run string) {
	w.t.Helper()
	w.bailey("down").exits(0)
	s, err := server.NewServer(&server.Options{DontListen: true, JetStream: true, StoreDir: w.home + "/store", NoSigs: true})
	must(w.t, err)
	s.Start()
	defer s.WaitForShutdown()
	defer s.Shutdown()
	eventually(w.t, "the NATS server is up", func() bool { return s.ReadyForConnections(hang) })
	p := connect(w.t, "", nats.InProcessServer(s))
	defer p.conn.Close()
	// The stream refuses a deletion, so it is made again without the run.
	stream, err := p.js.Stream(w.t.Context(), "BAILEY_AUDIT")
	must(w.t, err)
	config, all := stream.CachedInfo().Config, p.stored("BAILEY_AUDIT", ">")
	must(w.t, p.js.DeleteStream(w.t.Context(), config.Name))
	config.DenyPurge = false
	stream, err = p.js.CreateStream(w.t.Context(), config)
	must(w.t, err)
	for _, m := range all {
		m.Header.Del(jetstream.ExpectedLastSubjSeqHeader)
		p.publish(m.Subject, string(m.Data), m.Header)
	}
	must(w.t, stream.Purge(w.t.Context(), jetstream.WithPurgeSubject("bailey.audit.local."+run)))
}

func TestTheWitnessCatchesADeletedRun(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.box("true").exits(0)
	gone := w.box("true", asJSON).exits(0).run().RunID
	w.box("true").exits(0)
	kept := w.witnessed()
	w.erase("no-such-run")
	if again := w.witnessed(); again.Size != kept.Size || again.Key != kept.Key {
		t.Fatalf("after a restart %+v became %+v", kept, again)
	}
	w.bailey("audit", "verify", "--all").exits(0).says("3 runs sealed, 0 open")
	w.erase(gone)
	w.box("true").exits(0)
	w.bailey("ps", "--all").exits(0).omits(gone[:8])
	w.alarmed("log_entries_missing", kept)
	w.bailey(asJSON, "audit", "verify", "--all").exits(8).fails(refused, "log_entries_missing")
}

func TestTheWitnessCatchesARollbackAndThenAFork(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.box("true").exits(0)
	w.onStore("cp -a $store earlier")
	w.box("true", "--audit-out", "lost").exits(0).omits("WARNING: THE AUDIT")
	kept := w.witnessed()
	w.bailey("audit", "verify", "--all", "--log", "lost").exits(0).says("is part of this log")

	w.onStore("rm -r $store; mv earlier $store")
	w.alarmed("log_rolled_back", kept)
	w.bailey(asJSON, "audit", "verify", "last").exits(8).fails(refused, "log_rolled_back")
	w.bailey("audit", "export", "last").exits(8).says("rolled back")
	w.bailey("show", "last").exits(0).says("WARNING: THE AUDIT LOG CANNOT BE TRUSTED")
	w.bailey("audit", "verify", "last", "--key=").exits(2).says("--key is empty")
	// As large as before, and then larger.
	w.box("true").exits(0).says("WARNING: THE AUDIT LOG CANNOT BE TRUSTED")
	w.alarmed("log_forked", kept)
	w.box("true", asJSON).exits(0).says(`"log_alarm"`)
	why := w.alarmed("log_forked", kept)

	w.witness("--accept", "0123456789ab").exits(8)
	accepted := w.witnessed(strings.Fields(regexp.MustCompile(`--accept \w+`).FindString(why.Hint))...)
	if accepted.Size <= kept.Size || accepted.Key == kept.Key || w.witnessed().Key != accepted.Key {
		t.Fatalf("%+v was followed by %+v", kept, accepted)
	}
	hint := w.bailey(asJSON, "audit", "verify", "last").exits(8).fails(refused, "log_forked").Hint
	must(t, os.Remove(hint[strings.LastIndex(hint, " ")+1:]))
	w.bailey("audit", "verify", "last").exits(0)
	w.bailey(asJSON, "audit", "verify", "--all", "--log", "lost").exits(8).fails(refused, "not_in_log")
}

func TestTheWitnessCatchesAFreshLogUnderTheSameKey(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.box("true").exits(0)
	kept := w.witnessed()
	w.box("true").exits(0) // It keeps the head of the run before.
	w.onStore("rm -r $store")
	w.witness().exits(8).fails(refused, "log_rolled_back")
	w.box("true").exits(0).says("WARNING: THE AUDIT")
	w.alarmed("log_replaced", kept)

	w.write("notes", "{}")
	w.witness("--state", "notes").exits(8).fails(refused, "bad_state")
	w.witness("--state", filepath.Join("absent", "state")).exits(2)
}

func TestAWitnessFollowsAFleetThroughATakeover(t *testing.T) {
	t.Parallel()
	f := fleetOf(t, 1)
	acme := f.addTenant("acme")
	f.bailey("cluster", "add", "reader", "witness").exits(0)
	reader := f.as("reader-witness")
	acme.witness().exits(8).fails(refused, "not_permitted")
	acme.box("true", "--audit-out", "first").exits(0)
	watching := reader.start(nil, "audit", "witness", "--state", "state")
	watching.printed(checkpointOf(t, acme.read("first")))
	reader.witness().exits(8).fails(refused, "state_in_use")

	// The new auditor has a request to chain before it gets to its own key.
	f.stopAll(func(name string) bool { return name == "auditor-1" })
	f.peer("tenant-acme").publish("bailey.request.acme.second", request("second", "true", ""), nil)
	f.bailey("cluster", "add", "auditor", "late").exits(0)
	f.serve("auditor-late")
	acme.bailey("wait", "second").exits(0)
	acme.write("second", acme.bailey("audit", "export", "second").exits(0).stdout)
	watching.printed(checkpointOf(t, acme.read("second")))
	watching.signal(syscall.SIGTERM)
	watching.wait().exits(0).says("— bailey-witness/")
	reader.bailey("audit", "verify", "--all", "--log", "first").exits(0).says("verified", "2 runs sealed, 0 open")
	if held := f.peer("tenant-acme").stored("BAILEY_AUDIT", "bailey.audit._fleet.head"); len(held) > 0 {
		t.Errorf("a tenant has %d heads", len(held))
	}
}

func checkpointOf(t testing.TB, export string) string {
	t.Helper()
	lines := strings.Split(strings.TrimSpace(export), "\n")
	note := parse[struct{ Proof struct{ Checkpoint string } }](t, lines[len(lines)-1]).Proof.Checkpoint
	if note == "" {
		t.Fatal("the seal has no proof")
	}
	return note
}
