package auditor

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/bustest"
	"github.com/bailey-runtime/bailey/internal/fleet"
	"github.com/bailey-runtime/bailey/internal/runtest"
	"github.com/bailey-runtime/bailey/internal/service"
	"github.com/bailey-runtime/bailey/internal/trail"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/roster"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

func signerOf(as trust.Service, name string) trust.Signer {
	return trust.NewSigner(as, digest.Of([]byte(name)))
}

func setMember(t *testing.T, b *bus.Bus, as trust.Service, name string, revoked bool) {
	t.Helper()
	member := event.Member{Service: as, Name: name, Key: signerOf(as, name).Public(), Revoked: revoked}
	err := fleet.Watch(t.Context(), b, runtest.Keyring()).Change(t.Context(), runtest.Signer(trust.Operator), func(r roster.Roster) *event.RosterChanged {
		if r.Members[member.Key].Member == member {
			return nil
		}
		return &event.RosterChanged{Member: &member}
	})
	if err != nil {
		t.Fatal(err)
	}
}

// enrol starts an auditor with a key of its own, and returns once it is active or standing by.
func enrol(t *testing.T, b *bus.Bus, name string, period time.Duration) (stop func(), ended chan error) {
	setMember(t, b, trust.Auditor, name, false)
	var ready atomic.Bool
	env := bustest.Env(b, trust.Auditor)
	env.Signer, env.Settled = signerOf(trust.Auditor, name), func(int) { ready.Store(true) }
	ctx, cancel := context.WithCancel(t.Context())
	ended = make(chan error, 1)
	go func() {
		ended <- Run(ctx, env, period)
		close(ended)
	}()
	stop = func() { cancel(); <-ended }
	t.Cleanup(stop)
	bustest.Eventually(t, name+" is ready", ready.Load)
	return stop, ended
}

// record waits for a chain of so many entries, read as a tenant would.
func record(t *testing.T, b *bus.Bus, entries uint64) (r *trail.Record, lines []string, signers []string) {
	t.Helper()
	bustest.Eventually(t, "the chain has grown", func() bool {
		r, lines, signers = trail.NewRecord(fleet.WatchCopies(t.Context(), b, runtest.Keyring()), key), nil, nil
		for _, m := range bustest.All(t, b, event.AuditStream, key.AuditSubject()) {
			if m.Header.Get(event.TypeHeader) == string(event.TypeOf(event.SealProved{})) {
				continue
			}
			line, err := r.Add(m)
			if err != nil || line.Text == nil {
				t.Fatalf("%v: %s", err, m.Data)
			}
			lines, signers = append(lines, string(line.Text)), append(signers, string(m.Signature())[:64])
		}
		return r.Head.Entries == entries
	})
	return r, lines, signers
}

func TestAStandbyWritesNothingUntilTheActiveAuditorGoes(t *testing.T) {
	b := bustest.Start(t)
	stopFirst, _ := enrol(t, b, "first", time.Minute)
	_, secondEnded := enrol(t, b, "second", 40*time.Millisecond)
	bustest.Publish(t, b, bustest.Message(t, key, runtest.Request(manifest.Default())))
	record(t, b, 1)

	stopFirst()
	bustest.Publish(t, b, bustest.Message(t, key, event.RunStop{}))
	record(t, b, 2)

	enrol(t, b, "third", 40*time.Millisecond)
	setMember(t, b, trust.Auditor, "second", true)
	if err := <-secondEnded; !problem.Is(err, service.Revoked) {
		t.Fatal(err)
	}
	bustest.Publish(t, b, bustest.Message(t, key, event.RunStop{Force: true}))
	_, _, signers := record(t, b, 3)
	for i, name := range []string{"first", "second", "third"} {
		if signers[i] != signerOf(trust.Auditor, name).Public().String() {
			t.Errorf("entry %d is not by the %s auditor", i, name)
		}
	}
}

func TestAStandbyTakesOverFromASilentAuditor(t *testing.T) {
	b := bustest.Start(t)
	setMember(t, b, trust.Auditor, "dead", false)
	bustest.Publish(t, b, bus.Signed(signerOf(trust.Auditor, "dead"), termSubject, []byte(`{"version":1,"process":"x","period_ms":100}`)))
	enrol(t, b, "standby", 40*time.Millisecond)
	bustest.Publish(t, b, bustest.Message(t, key, runtest.Request(manifest.Default())))
	if r, _, _ := record(t, b, 1); r.Run.Phase != fold.Requested {
		t.Fatalf("the run is %q", r.Run.Phase)
	}
}

// The auditor starts last, and so knows the whole roster before it reads the first event.
func TestAWorkerSpeaksForItsOwnHostWhileItIsOnTheRoster(t *testing.T) {
	b := bustest.Start(t)
	run := fold.Run{Key: key}
	publish := func(signer trust.Signer, data event.Data) {
		msg, err := bus.SignedEvent(signer, key.EventSubject(signer.Service()), event.About{Key: key}, data)
		if err != nil {
			t.Fatal(err)
		}
		bustest.Publish(t, b, msg)
	}
	bustest.Publish(t, b, bustest.Message(t, key, runtest.Request(manifest.Default())))
	request := bustest.All(t, b, event.RunsStream, key.RequestSubject())[0]
	_, e, _ := request.Open(runtest.Keyring())
	run, _ = run.Apply(request.Folding(e))
	for run.Phase != fold.Placed {
		next := runtest.Next(run)
		publish(runtest.Signer(runtest.Writer(next)), next)
		run = runtest.Then(t, run, next)
	}
	own, starting := string(runtest.Holder.Host), runtest.Next(run)
	publish(signerOf(trust.Perimeter, own), starting)
	setMember(t, b, trust.Perimeter, own, false)
	setMember(t, b, trust.Perimeter, "other", false)
	publish(signerOf(trust.Perimeter, "other"), starting)
	publish(signerOf(trust.Perimeter, own), starting)
	setMember(t, b, trust.Perimeter, own, true)
	publish(signerOf(trust.Perimeter, own), runtest.Next(runtest.Then(t, run, starting)))

	enrol(t, b, "late", time.Minute)
	r, lines, _ := record(t, b, 7)
	for i, want := range []string{"added later", "speaks for the host", `"verdict":"accepted"`, "was revoked"} {
		if !strings.Contains(lines[3+i], want) {
			t.Errorf("want %q in %s", want, lines[3+i])
		}
	}
	if r.Run.Phase != fold.Running {
		t.Errorf("the run is %s", r.Run.Phase)
	}
}

func TestOnlyTheOperatorChangesTheRoster(t *testing.T) {
	b := bustest.Start(t)
	intruder := signerOf(trust.Operator, "intruder")
	change := event.RosterChanged{Serial: 7, Member: &event.Member{Service: trust.Auditor, Name: "intruder", Key: intruder.Public()}}
	msg, err := bus.SignedEvent(intruder, event.RosterSubject, event.About{}, change)
	if err != nil {
		t.Fatal(err)
	}
	bustest.Publish(t, b, msg)
	enrol(t, b, "real", time.Minute)
	for _, live := range []*fleet.Live{fleet.Watch(t.Context(), b, runtest.Keyring()), fleet.WatchCopies(t.Context(), b, runtest.Keyring())} {
		want := []trust.PublicKey{runtest.Signer(trust.Auditor).Public(), signerOf(trust.Auditor, "real").Public()}
		if err := live.Refresh(t.Context()); err != nil || !slices.Equal(live.Now().Keys(trust.Auditor), want) {
			t.Errorf("%v: the auditors are %v", err, live.Now().Keys(trust.Auditor))
		}
	}
	if notes := bustest.All(t, b, event.AsideStream, event.AsideSubject(trust.Auditor)); len(notes) != 1 {
		t.Errorf("%d messages were set aside", len(notes))
	}
}
