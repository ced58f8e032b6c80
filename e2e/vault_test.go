package e2e

import (
	"crypto/ecdh"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"
)

// keyhole is a site on loopback that remembers the keys that it was sent.
type keyhole struct {
	host string
	mu   sync.Mutex
	keys []string
}

func newKeyhole(t *testing.T) *keyhole {
	k := new(keyhole)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.keys = append(k.keys, r.Header.Get("X-Key"))
	}))
	t.Cleanup(server.Close)
	k.host = strings.Replace(server.Listener.Addr().String(), "127.0.0.1", "api.test", 1)
	return k
}

func (k *keyhole) use() string {
	return `echo "has $KEY"; curl -fsS -H "X-Key: $KEY" http://` + k.host + "/"
}

// got checks the keys that were sent since it was last called.
func (k *keyhole) got(t *testing.T, want ...string) {
	t.Helper()
	k.mu.Lock()
	defer k.mu.Unlock()
	if !slices.Equal(k.keys, want) {
		t.Fatalf("the site got %q, want %q", k.keys, want)
	}
	k.keys = nil
}

// askVault sends a request as a worker would, signed with that worker's key, and returns the answer.
func (f *fleet) askVault(worker, want string) string {
	text, err := os.ReadFile(f.creds(worker) + "/perimeter.key")
	must(f.t, err)
	seed, err := hex.DecodeString(parse[struct{ Seed string }](f.t, string(text)).Seed)
	must(f.t, err)
	reply, err := ecdh.X25519().GenerateKey(rand.Reader)
	must(f.t, err)
	msg, key := nats.NewMsg("bailey.vault.request"), ed25519.NewKeyFromSeed(seed)
	msg.Data = fmt.Appendf(nil, `{"version": 1, %s, "reply_key": %q}`, want, base64.StdEncoding.EncodeToString(reply.PublicKey().Bytes()))
	sum := sha256.Sum256(msg.Data)
	msg.Header.Set("Bailey-Signature", fmt.Sprintf("%x %x", key.Public(), ed25519.Sign(key, append([]byte("bailey.message.v1\x00"+msg.Subject+"\x00"), sum[:]...))))
	answer, err := f.peer(worker).conn.RequestMsg(msg, hang)
	must(f.t, err)
	return string(answer.Data)
}

func (w *world) holderOf(run string) json.RawMessage {
	for _, e := range entries(w.t, w.bailey("audit", "export", run).exits(0).stdout) {
		if e.Event.Type == "bailey.run.placed.v1" {
			return parse[struct{ Holder json.RawMessage }](w.t, string(e.Event.Data)).Holder
		}
	}
	return nil
}

func TestAFleetsSecretReachesOnlyItsOwnRuns(t *testing.T) {
	t.Parallel()
	needProgram(t, "curl")
	f, site, key := fleetOf(t, 1, "BAILEY_LOG=debug", "BAILEY_LEASE=1m"), newKeyhole(t), madeUpKey()
	grants := []string{"--grant=secrets", "--grant=host-mappings"}
	acme, other := f.addTenant("acme", grants...), f.addTenant("other", grants...)
	flags := []string{"--secret=KEY", "--add-host=api.test:127.0.0.1", "--env=CANARY=" + canary}
	acme.secret("KEY", key, site.host)
	acme.secret("SPARE", madeUpKey(), site.host)
	acme.bailey("secret", "list").exits(0).says("KEY", "SPARE", site.host).omits(key)

	// With no resolver to answer, a run waits. The worker sleeps through its placement, so that it has yet to ask.
	f.running["worker-w1"].signal(syscall.SIGSTOP)
	f.write("bare.yaml", "grant: {filesystem: None, network: None, exec: Sandboxed}")
	f.write("keyed.yaml", online+fmt.Sprintf("egress: [%q]\nsecrets: [KEY]\nhosts: ['api.test:127.0.0.1']\nbudget: {max_api_calls: 1}", site.host))
	cli, release := acme.held(boxed(site.use()+`
		bailey-guest spawn --manifest bare.yaml -- sh -c 'echo "child has [$KEY]"'
		bailey-guest spawn --manifest keyed.yaml -- sh -c '`+site.use()+`'
		echo done; cat`, append(flags, "--workspace=.")...)...)
	eventually(t, "it is placed", func() bool { return strings.Contains(acme.bailey("ps").stdout, "placed") })
	f.running["resolver-1"].signal(syscall.SIGSTOP)
	f.running["worker-w1"].signal(syscall.SIGCONT)
	f.running["worker-w1"].printed("waiting for a resolver")
	f.serve("resolver-2")
	cli.printed("done")
	site.got(t, key, key)

	id := acme.show("last").RunID
	want := func(tenant, name string) string {
		return fmt.Sprintf(`"tenant": %q, "run": %q, "name": %q, "box": {"attempt": 1, "holder": %s}`, tenant, id, name, acme.holderOf(id))
	}
	f.bailey("cluster", "add", "worker", "idle").exits(0)
	if answer := f.askVault("worker-w1", want("acme", "KEY")); !strings.Contains(answer, `"sealed"`) || holds([]byte(answer), key) {
		t.Errorf("the holder got %s", answer)
	}
	refusedBy := func(worker, want string) {
		t.Helper()
		if answer := f.askVault(worker, want); !strings.Contains(answer, "secret_not_entitled") || strings.Contains(answer, `"sealed"`) {
			t.Errorf("%s asked for %s, and got %s", worker, want, answer)
		}
	}
	refusedBy("worker-idle", want("acme", "KEY"))
	refusedBy("worker-w1", want("acme", "SPARE"))
	release()
	cli.wait().exits(0).says("has bailey-placeholder-KEY-key", "child has []").omits(key)
	refusedBy("worker-w1", want("acme", "KEY"))
	f.running["resolver-1"].signal(syscall.SIGCONT)

	other.env = append(other.env, "KEY="+key, "ANTHROPIC_API_KEY="+key)
	other.bailey("secret", "list").exits(0).omits("KEY")
	other.box(site.use(), append(flags, asJSON)...).exits(8).fails(refused, "secret_missing")
	other.box("true", "--preset=anthropic").exits(8).says("bailey secret set ANTHROPIC_API_KEY")
	// A copy of the sealed value is of no use to another tenant.
	sealed := f.peer("tenant-acme").stored("KV_bailey_secrets", "$KV.bailey_secrets.KEY")[0]
	f.peer("tenant-other").publish(sealed.Subject, string(sealed.Data), nil)
	other.box(site.use(), append(flags, asJSON)...).exits(8).fails(refused, "secret_unreadable")
	site.got(t)

	// A request that no client has checked is refused on the record.
	acme.bailey("secret", "rm", "SPARE").exits(0)
	acme.bailey("secret", "rm", "SPARE").exits(3)
	f.peer("tenant-acme").publish("bailey.request.acme.raw", strings.Replace(request("raw", "true", ""),
		`"network": "None", "exec": "Sandboxed"}`, `"network": "Allowlist", "exec": "Sandboxed"}, "egress": ["api.test"], "secrets": ["SPARE"]`, 1), nil)
	acme.bailey("wait", "raw", asJSON).exits(8).fails(refused, "secret_missing")

	if found := filesWith(t, f.dir, key); found != nil || filesWith(t, f.cluster+"/nodes", canary) == nil {
		t.Errorf("the key is in %q, or the search misses the streams", found)
	}
	for name, p := range f.running {
		if holds([]byte(p.stdout.String()+p.stderr.String()), key) {
			t.Errorf("the key is in the log of %s", name)
		}
	}
	if os.Geteuid() == 0 && memoryHolds(t, f.running["n1"].cmd.Process.Pid, key) {
		t.Error("the key has passed through the NATS server")
	}

	f.bailey("cluster", "revoke", "tenant", "other").exits(0)
	f.running["supervisor-1"].printed("deleted the secrets")
	f.bailey("secret", "list", "--tenant=other", "--creds", f.creds("operator")).exits(0).omits("KEY")

	// The vault key is replaced as docs/secrets.md says.
	f.sh(`printf '{"version": 1, "seed": "%s"}' "$(od -An -N32 -tx1 /dev/urandom | tr -d ' \n')" > "$BAILEY_CLUSTER/keys/vault.key"`)
	f.bailey("cluster", "rotate", "resolver", "1").exits(0)
	f.bailey("cluster", "rotate", "tenant", "acme").exits(0)
	f.stopAll(func(name string) bool { return strings.HasPrefix(name, "resolver") })
	f.serve("resolver-1.2")
	renewed, next := f.as("tenant-acme.2"), madeUpKey()
	renewed.box(site.use(), flags...).exits(8).says("has been replaced", "bailey secret set KEY")
	renewed.secret("KEY", next, site.host)
	renewed.box(site.use(), flags...).exits(0)
	site.got(t, next)
}
