package e2e

import (
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"
)

// conversation is a run that echoes its stdin, so a test can tell at any time that the whole path works.
type conversation struct {
	*process
	in    *os.File
	lines int
}

func converse(w *world) *conversation {
	reader, writer, err := os.Pipe()
	must(w.t, err)
	defer reader.Close()
	w.t.Cleanup(func() { writer.Close() })
	c := &conversation{process: w.start(reader, boxed("cat")...), in: writer}
	c.echoes()
	return c
}

func (c *conversation) echoes() {
	c.t.Helper()
	c.lines++
	line := fmt.Sprintf("line %d\n", c.lines)
	_, err := io.WriteString(c.in, line)
	must(c.t, err)
	c.printed(line)
}

func (f *fleet) admits(member, url string) bool {
	f.t.Helper()
	conn, err := nats.Connect(url, f.login(member)...)
	if err == nil {
		conn.Close()
	} else if !errors.Is(err, nats.ErrAuthorization) && !errors.Is(err, nats.ErrAuthRevoked) {
		f.t.Fatal(err)
	}
	return err == nil
}

func (f *fleet) change(args ...string) result {
	f.t.Helper()
	return f.bailey(append([]string{"cluster"}, args...)...).exits(0)
}

func TestFleetMembersComeAndGoDuringARun(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	acme := f.addTenant("acme")
	talk := converse(acme)

	// Certificates are renewed in place, and the nodes hear of accounts as before.
	serial := f.certificate(0).SerialNumber
	f.change("renew").says("nodes/n3/node.pem")
	for _, node := range []string{"n1", "n2", "n3"} {
		f.running[node].signal(syscall.SIGHUP)
		f.running[node].printed(`"reloaded"`)
	}
	if f.certificate(0).SerialNumber.Cmp(serial) == 0 {
		t.Error("the node serves its old certificate")
	}

	f.addWorker("w2")
	guest := f.addTenant("guest")
	doomed := converse(guest)
	talk.echoes()
	f.sh(`cp -r "$BAILEY_CLUSTER" stale`)
	f.change("revoke", "tenant", "guest")
	doomed.wait().exits(8).says("does not accept this credential")
	guest.bailey("ps", asJSON).exits(8).fails(refused, "credential_rejected")
	f.as("operator").bailey("wait", "last", "--tenant", "guest", asJSON).ended("Stopped", 0)
	f.bailey("cluster", "apply", "--dir", "stale", asJSON).exits(8).fails(refused, "cluster_outdated")
	f.bailey("cluster", "add", "tenant", "guest", asJSON).exits(8).fails(refused, "tenant_revoked")
	f.change("add", "tenant", "guest", "--restore")
	f.as("tenant-guest.2").bailey("logs", "last").exits(0).prints("line 1\n")
	guest.bailey("ps").exits(8)
	talk.echoes()

	f.change("revoke", "worker", "w2")
	f.running["worker-w2"].wait().exits(8).says("does not accept this credential")
	f.launch("worker-w2").wait().exits(8).says("does not accept this credential")

	// A checker and a tenant change credentials, with both good for a time.
	f.change("rotate", "checker", "1")
	f.serve("checker-1.2")
	f.change("list").says("the checker 1 has two credentials")
	f.change("revoke", "checker", "1", "--old")
	f.running["checker-1"].wait().exits(8)
	f.change("rotate", "tenant", "acme")
	f.as("tenant-acme.2").box("echo checked").exits(0).prints("checked\n")
	revocations := 0
	for _, change := range f.peer("operator").stored("BAILEY_RUNS", "bailey.event._fleet.roster.operator") {
		revocations += strings.Count(string(change.Data), `"revoked":true`)
	}
	if revocations != 3 {
		t.Errorf("a tenant and two keys were revoked, and the roster has %d revocations", revocations)
	}

	talk.echoes()
	talk.in.Close()
	talk.wait().exits(0).prints("line 1\nline 2\nline 3\nline 4\n").says("audit verified").omits("attempt 2")
}

func (f *fleet) certificate(node int) *x509.Certificate {
	f.t.Helper()
	state, err := connect(f.t, f.urls[node], f.login("operator")...).conn.TLSConnectionState()
	must(f.t, err)
	return state.PeerCertificates[0]
}

func TestFleetChangesWhileANodeIsDown(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	talk := converse(f.addTenant("acme"))
	f.change("add", "worker", "stolen")
	if !f.admits("worker-stolen", f.urls[0]) {
		t.Fatal("a good credential is refused")
	}
	f.running["n1"].kill()
	f.change("revoke", "worker", "stolen").says("Only 2 of 3 nodes")
	talk.echoes()
	f.change("list").says("down: ")
	if f.admits("worker-stolen", f.urls[1]) || f.admits("worker-stolen", f.urls[2]) {
		t.Error("a node that is up admits a revoked credential")
	}
	f.startNode("n1")
	eventually(t, "the node that was down has heard", func() bool { return !f.admits("worker-stolen", f.urls[0]) && f.admits("tenant-acme", f.urls[0]) })
	talk.echoes()
	talk.in.Close()
	talk.wait().exits(0).prints("line 1\nline 2\nline 3\n").says("audit verified")
}

func TestFleetServicesWaitForTheServers(t *testing.T) {
	t.Parallel()
	f := initFleet(t, 1)
	checker := f.launch("checker-1")
	checker.printed("waiting for a NATS server")
	f.bailey("cluster", "add", "worker", "w1", "--wait", "50ms").exits(1).says("nothing was changed")
	f.change("list").omits("w1")
	f.startNode("n1", "--store", "else where")
	checker.printed("waiting to be on the roster")
	f.running["n1"].signal(syscall.SIGHUP)
	f.running["n1"].printed(`"reloaded"`)
	f.change("apply")
	checker.printed(`"ready"`)
	f.sh(`ls -d "else where/accounts" "else where/jetstream" >&2; ls "$BAILEY_CLUSTER/nodes/n1"`).prints("ca.pem\nnats.conf\nnode.pem\n")
	f.bailey("serve", "nats", "--config", "x", "--monitor", "0.0.0.0:8222", asJSON).exits(2).fails(invalid, "bad_address")

	for reason, args := range map[string][]string{
		"bad_role":      {"add", "pilot", "x"},
		"bad_name":      {"add", "worker", "../x"},
		"bad_tenant":    {"add", "tenant", "A.b"},
		"bad_usage":     {"add", "reader", "r", "--tenant", ""},
		"bad_privilege": {"add", "tenant", "t", "--grant", "all"},
		"bad_terms":     {"add", "tenant", "t", "--storage", "1K"},
		"bad_ceiling":   {"add", "tenant", "t", "--ceiling", "none.yaml"},
		"bad_nodes":     {"init", "other", "--node", "a", "--node", "b"},
	} {
		f.bailey(append([]string{"cluster", asJSON}, args...)...).exits(2).fails(invalid, reason)
	}
	f.bailey("cluster", "revoke", "worker", "nobody", asJSON).exits(3).fails("NOT_FOUND", "unknown_member")
	f.bailey("cluster", "init", f.cluster, "--node", "a", asJSON).exits(8).fails(refused, "cluster_exists")
}

func TestFleetTenantThatFillsItsStorageHarmsOnlyItself(t *testing.T) {
	t.Parallel()
	f := fleetOf(t, 1)
	hog, other := f.addTenant("hog", "--storage", "64M"), f.addTenant("other")
	hog.sh("mkdir big; head -c 50M /dev/urandom > big/file")
	hog.box("true", "--workspace", "big").exits(8).says("storage", "gc")
	other.box("echo ran").exits(0).prints("ran\n")
	hog.bailey("gc").exits(0)
	hog.box("echo ran").exits(0).prints("ran\n")
	f.change("set", "tenant", "hog", "--storage", "1G")
	if info := f.prober("tenant-hog").ask("$JS.API.STREAM.INFO.OBJ_bailey-blobs-hog", ""); !strings.Contains(info, `"max_bytes":805306365`) {
		t.Errorf("the files of a tenant with 1G are %s", info)
	}
}
