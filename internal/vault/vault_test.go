package vault

import (
	"bytes"
	"context"
	"crypto/ecdh"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/internal/bustest"
	"github.com/bailey-runtime/bailey/internal/runtest"
	"github.com/bailey-runtime/bailey/internal/secrets"
	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

var update = flag.Bool("update", false, "write the fixture")

const madeUp = "made-up-key-0123456789"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func testKey(fill byte) *ecdh.PrivateKey {
	key, _ := ecdh.X25519().NewPrivateKey(bytes.Repeat([]byte{fill}, 32))
	return key
}

func secret(name manifest.SecretName, text string) secrets.Secret {
	value, _ := secrets.ParseValue([]byte(text))
	return secrets.Secret{Name: name, Hosts: []egress.Entry{egress.MustParse("api.example.com"), egress.MustParse("*.example.org:8443")}, Metered: true, Value: value}
}

func TestTheFixtureOpensOnlyAsItWasSealed(t *testing.T) {
	const path = "testdata/v1.json"
	own := label{atRest, "acme", "KEY"}
	if *update {
		s, err := own.seal(testKey(1).PublicKey().Bytes(), secret("KEY", madeUp))
		check(t, err)
		data, _ := json.Marshal(s)
		check(t, os.WriteFile(path, append(data, '\n'), 0o644))
	}
	data, err := os.ReadFile(path)
	check(t, err)
	for name, spoil := range map[string]func(*label, *sealed){
		"":               func(*label, *sealed) {},
		"another tenant": func(l *label, _ *sealed) { l.tenant = "other" },
		"another name":   func(l *label, _ *sealed) { l.name = "OTHER" },
		"as an answer":   func(l *label, _ *sealed) { l.purpose = Request{}.context() },
		"a host more":    func(_ *label, s *sealed) { s.Hosts = append(s.Hosts, egress.MustParse("else.test")) },
		"a host less":    func(_ *label, s *sealed) { s.Hosts = s.Hosts[:1] },
		"not metered":    func(_ *label, s *sealed) { s.Metered = false },
		"a bit flipped":  func(_ *label, s *sealed) { s.Value[40] ^= 1 },
		"cut short":      func(_ *label, s *sealed) { s.Value = s.Value[:8] },
		"another vault":  func(_ *label, s *sealed) { s.To = testKey(2).PublicKey().Bytes() },
		"a later format": func(_ *label, s *sealed) { s.Version++ },
	} {
		l, s := own, sealed{}
		check(t, json.Unmarshal(data, &s))
		spoil(&l, &s)
		got, err := l.open(testKey(1), s)
		if opened := err == nil; opened != (name == "") || opened != (got.Value.Reveal() == madeUp) {
			t.Errorf("%q: got %+v, %v", name, got, err)
		}
	}
}

func TestTheShelfKeepsItsLimitsAndNoValue(t *testing.T) {
	b, ctx := bustest.Start(t), t.Context()
	_, err := b.JS.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: "bailey_secrets", MaxValueSize: 32 << 10, Storage: jetstream.MemoryStorage})
	check(t, err)
	shelf := Shelf{Bus: b, Tenant: "acme", Vault: testKey(1).PublicKey().Bytes()}
	largest := secret("K0", strings.Repeat("v", secrets.MaxValueSize))
	largest.Hosts = nil
	for i := range secrets.MaxHosts {
		largest.Hosts = append(largest.Hosts, egress.MustParse(fmt.Sprintf("h%d.%stest:8443", i, strings.Repeat(strings.Repeat("a", 59)+".", 4))))
	}
	for i := range MaxSecrets {
		check(t, shelf.Set(ctx, secret(manifest.SecretName(fmt.Sprint("K", i)), madeUp)))
	}
	if err := shelf.Set(ctx, secret("MORE", madeUp)); !problem.Is(err, ReasonFull) {
		t.Errorf("one too many gave %v", err)
	}
	check(t, shelf.Set(ctx, largest))
	if got, err := shelf.Open(ctx, testKey(1), "K0"); err != nil || got.Value.Reveal() != largest.Value.Reveal() {
		t.Errorf("the largest secret came back as %v", err)
	}
	if _, err := shelf.Open(ctx, testKey(1), "*"); err == nil {
		t.Error("a wildcard opened a secret")
	}

	stored, err := shelf.last(ctx, "K1")
	check(t, err)
	bustest.Publish(t, b, &nats.Msg{Subject: strings.Replace(stored.Subject, "K1", "K2", 1), Data: stored.Data})
	if _, err := shelf.Open(ctx, testKey(1), "K2"); !problem.Is(err, secrets.ReasonUnreadable) || bytes.Contains(stored.Data, []byte(madeUp)) {
		t.Errorf("a moved secret gave %v", err)
	}
	rotated := Shelf{Bus: b, Tenant: "acme", Vault: testKey(2).PublicKey().Bytes()}
	if _, err := rotated.Binding(ctx, "K1"); err == nil || !strings.Contains(err.Error(), "replaced") {
		t.Errorf("after a rotation: %v", err)
	}

	check(t, shelf.Clear(ctx, func() (bool, error) { return false, nil }))
	if found, err := shelf.Remove(ctx, "K1"); !found || err != nil {
		t.Errorf("removing gave %t, %v", found, err)
	}
	if _, err := shelf.Binding(ctx, "K1"); !problem.Is(err, secrets.ReasonMissing) {
		t.Errorf("a removed secret gave %v", err)
	}
	check(t, shelf.Clear(ctx, func() (bool, error) { return true, shelf.Set(ctx, secret("NEW", madeUp)) }))
	if list, err := shelf.List(ctx); err != nil || len(list) != 1 || list[0].Name != "NEW" || list[0].Value.Reveal() != "" {
		t.Errorf("left %v, %v", list, err)
	}
}

func TestAWorkerTakesOnlyAResolversAnswerToItsOwnRequest(t *testing.T) {
	b, resolver := bustest.Start(t), runtest.Signer(trust.Resolver)
	worker := Worker{Bus: b, Signer: runtest.Signer(trust.Perimeter), Keys: runtest.Keyring()}
	want := Want{Key: event.Key{Tenant: "acme", Run: "r"}, Box: event.Box{Attempt: 1, Holder: runtest.Holder}, Name: "KEY"}
	earlier, err := newQuestion(worker.Signer, want)
	check(t, err)
	missing, asked := problem.Refused(secrets.ReasonMissing, "none"), 0
	_, err = b.Conn.Subscribe(Subject, func(msg *nats.Msg) {
		send := func(answer *nats.Msg, err error) {
			if err != nil || bytes.Contains(answer.Data, []byte(madeUp)) || msg.RespondMsg(answer) != nil {
				t.Errorf("answering: %v", err)
			}
		}
		request, err := ReadRequest(msg)
		if err != nil || request.Want != want || request.Signer != worker.Signer.Public() {
			t.Errorf("read %+v, %v", request, err)
		}
		if asked++; asked > 1 {
			send(request.Grant(resolver, secret("KEY", madeUp)))
			return
		}
		send(request.Grant(worker.Signer, secret("KEY", "not-a-resolvers")))
		send(request.Refuse(worker.Signer, missing))
		send(earlier.Grant(resolver, secret("KEY", "an-earlier-value")))
		send(earlier.Refuse(resolver, missing))
		send(request.Refuse(resolver, problem.Refused(ReasonNotEntitled, "not yet")))
	})
	check(t, err)
	if got, err := worker.Fetch(t.Context(), want); err != nil || got.Value.Reveal() != madeUp || len(got.Hosts) != 2 || !got.Metered {
		t.Errorf("got %+v, %v", got, err)
	}

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := worker.Fetch(ctx, want); err == nil {
		t.Error("a halted worker got a secret")
	}
	altered := bus.Signed(worker.Signer, Subject, earlier.msg.Data)
	altered.Data = bytes.Replace(altered.Data, []byte(`"KEY"`), []byte(`"KEX"`), 1)
	if _, err := ReadRequest(altered); err == nil {
		t.Error("an altered request was read")
	}
}
