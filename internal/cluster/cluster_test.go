package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"

	"github.com/bailey-runtime/bailey/internal/member"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// initialized has n nodes on loopback addresses of their own.
func initialized(t *testing.T, n int) *Cluster {
	t.Helper()
	network, texts := fmt.Sprintf("127.%d.%d.", 1+rand.N(254), rand.N(256)), []string{}
	for i := range n {
		texts = append(texts, fmt.Sprint(network, i+1, ":14223:16223"))
	}
	nodes, err := ParseNodes(texts)
	must(t, err)
	dir := t.TempDir()
	must(t, Init(dir, nodes))
	return opened(t, dir)
}

func opened(t *testing.T, dir string) *Cluster {
	t.Helper()
	c, err := Open(dir)
	must(t, err)
	t.Cleanup(c.Close)
	return c
}

// stock moves the first node's directory away, and starts it there as nats-server does.
func stock(t *testing.T, c *Cluster) {
	t.Helper()
	moved := filepath.Join(t.TempDir(), "moved")
	must(t, os.Rename(filepath.Dir(c.NodeConfig(c.state.Nodes[0])), moved))
	t.Chdir(moved)
	options, err := server.ProcessConfigFile("nats.conf")
	must(t, err)
	if options.NoSigs = true; !options.SyncAlways {
		t.Error("the node does not sync each write")
	}
	s, err := server.NewServer(options)
	must(t, err)
	s.Start()
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	if !s.ReadyForConnections(time.Minute) {
		t.Fatal("the server did not start")
	}
}

func TestInitKeepsEachSecretWhereItIsNeeded(t *testing.T) {
	c := initialized(t, 3)
	holders := map[string][]string{}
	must(t, filepath.WalkDir(c.dir, func(path string, entry fs.DirEntry, err error) error {
		if info, _ := os.Stat(path); err == nil && path != c.dir && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %s", path, info.Mode())
		}
		holders[entry.Name()] = append(holders[entry.Name()], filepath.Base(filepath.Dir(path)))
		return err
	}))
	for file, want := range map[string][]string{
		"vault.key": {"keys", "operator", "resolver-1", "resolver-2"}, "operator.key": {"keys", "operator"}, "nats.key": {"keys"},
		"ca-key.pem": {"keys"}, "auditor.key": {"auditor-1", "auditor-2"}, "node.pem": {"n1", "n2", "n3"},
	} {
		if !slices.Equal(holders[file], want) {
			t.Errorf("%s is in %v, and should be in %v", file, holders[file], want)
		}
	}
}

func TestARouteNeedsANodesCertificate(t *testing.T) {
	c, stranger := initialized(t, 3), initialized(t, 1)
	stock(t, c)
	for path, want := range map[string]bool{c.path("nodes", "n2", nodeFile): true, stranger.path("nodes", "n1", nodeFile): false, "": false} {
		if err := greetRoute(c.state.Nodes[0], path); (err == nil) != want {
			t.Errorf("with the certificate %q: %v", path, err)
		}
	}
}

// greetRoute returns nil if the node speaks to the holder of a certificate.
func greetRoute(node Node, certificate string) error {
	config := &tls.Config{InsecureSkipVerify: true} //nolint:gosec // it is the node's check that is tested
	if pair, err := tls.LoadX509KeyPair(certificate, certificate); err == nil {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	}
	conn, err := tls.Dial("tcp", node.at(node.RoutePort), config)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = conn.Read(make([]byte, 1))
	return err
}

func TestAChangeThatWasCutShortIsFinishedOrForgotten(t *testing.T) {
	c := initialized(t, 1)
	stock(t, c)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	reopen := func() {
		c.Close()
		c = opened(t, c.dir)
	}

	// Before the state is saved: the draft, which would work, is destroyed.
	lost, err := c.issue(Who{worker, "lost"}, "")
	must(t, err)
	reopen()
	for _, path := range []string{c.DirOf(lost), c.path(drafts)} {
		if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s is left", path)
		}
	}

	// After it is saved, with neither the credential handed out nor a server told.
	terms := DefaultTerms("acme")
	c.state.Tenants[terms.Name] = terms
	issued, err := c.issue(terms.who(), terms.Name)
	must(t, errors.Join(err, c.save(), os.Mkdir(c.path(drafts), 0o700), os.Rename(c.DirOf(issued), c.path(drafts, issued.dirName()))))
	reopen()
	change, err := c.AddTenant(ctx, terms, false)
	if must(t, err); change.Changed || change.Dir != c.DirOf(issued) {
		t.Errorf("adding it again gave %+v", change)
	}
	credential, err := member.Load(change.Dir)
	must(t, err)
	b, err := credential.Connect("")
	must(t, err)
	defer b.Close()
	_, err = b.JS.Stream(ctx, event.OutputStream)
	must(t, err)

	// A copy that missed a change of terms must not undo it, unless told to.
	stale := t.TempDir()
	must(t, os.CopyFS(stale, os.DirFS(c.dir)))
	terms.MaxRuns = 1
	_, err = c.SetTenant(ctx, terms)
	must(t, err)
	old := opened(t, stale)
	if _, err := old.Apply(ctx); !problem.Is(err, "cluster_outdated") {
		t.Errorf("a stale copy gave %v", err)
	}
	_, err = old.Overwrite(ctx)
	must(t, err)
	if _, err := c.Apply(ctx); !problem.Is(err, "cluster_outdated") {
		t.Errorf("the copy that was overwritten gave %v", err)
	}

	if soon, now := c.List(time.Now().AddDate(nodeYears, -1, 0)).Warnings, c.List(time.Now()).Warnings; len(now) > 0 || len(soon) != 1 || !strings.Contains(soon[0], "renew") {
		t.Errorf("the warnings are %q now, and %q a month before the certificate expires", now, soon)
	}
}

func TestARevocationIsLaterThanWhatItReplacesWhateverTheClockSays(t *testing.T) {
	c := initialized(t, 1)
	decode := func() *jwt.AccountClaims {
		token, err := c.state.token(c.root, services)
		must(t, err)
		claims, err := jwt.DecodeAccountClaims(token)
		must(t, err)
		return claims
	}
	before, user := decode(), &c.state.Credentials[1]
	user.Revoked = true
	must(t, c.state.date(c.root, time.Now().Add(-time.Hour)))
	after, issued := decode(), time.Now().Add(time.Hour)
	if after.IssuedAt <= before.IssuedAt || after.ID == before.ID || !after.Revocations.IsRevoked(user.User, issued) || before.Revocations.IsRevoked(user.User, issued) {
		t.Errorf("before: %v\nafter: %v", before, after)
	}
}

func TestTheMostTenantsFitInOneMessage(t *testing.T) {
	c := initialized(t, 1)
	for i := range MaxTenants {
		name := event.Tenant(fmt.Sprintf("%032d", i))
		c.state.Tenants[name] = Terms{TenantTerms: event.TenantTerms{Name: name}}
	}
	token, err := c.state.token(c.root, services)
	// The rest is room for revocations.
	if must(t, err); len(token) > server.MAX_PAYLOAD_SIZE*3/4 {
		t.Errorf("the services' account takes %d bytes", len(token))
	}
}

func TestParseNodes(t *testing.T) {
	nodes, err := ParseNodes([]string{"NATS.example.com", "10.0.0.1:1", "[::1]:1:2"})
	must(t, err)
	if want := []Node{{"n1", "nats.example.com", 4222, 6222}, {"n2", "10.0.0.1", 1, 6222}, {"n3", "::1", 1, 2}}; !slices.Equal(nodes, want) {
		t.Errorf("got %v", nodes)
	}
	for _, bad := range []string{"", "a b", "a a a", "a:0", "a:65536", "a:1:1", "a:1:2:3", "0.0.0.0", "::1", "[1:2]", `a"`, "tls://a", "a:1 a:2 b"} {
		if _, err := ParseNodes(strings.Split(bad, " ")); !problem.Is(err, "bad_nodes") {
			t.Errorf("%q gave %v", bad, err)
		}
	}
}

// The fixture's root key is all zeros.
func TestVersion1StillMakesTheSameAccounts(t *testing.T) {
	data, err := os.ReadFile("testdata/cluster.v1.json")
	must(t, err)
	s, err := parseState(data)
	must(t, err)
	before := maps.Clone(s.Accounts)
	must(t, s.date(root{}, time.Now()))
	if live, ever := s.live(Who{worker, "w1"}); len(live) != 1 || ever != 2 || s.Tenants["acme"].MaxRuns != 3 || !maps.Equal(before, s.Accounts) {
		t.Errorf("read %+v", s)
	}
	if _, err := parseState([]byte(`{"version": 2, "nodes": 3}`)); err == nil || !strings.Contains(err.Error(), "version 2") {
		t.Errorf("a later version gave %v", err)
	}
}
