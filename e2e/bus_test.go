package e2e

import (
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"
)

func TestAStockClientRunsAJobAndReadsItsChain(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	daemon := w.start(nil, "serve", "all", "--listen", "127.0.0.1:0")
	daemon.printed(`"ready"`)
	url := regexp.MustCompile(`nats://[0-9.:]+`).FindString(daemon.stderr.String())
	for _, guess := range []nats.Option{nats.Name("anonymous"), nats.UserInfo("local", "")} {
		if conn, err := nats.Connect(url, guess); err == nil {
			conn.Close()
			t.Fatal("a client with no credential got in")
		}
	}
	key, err := nats.NkeyOptionFromSeed(w.home + "/client.nk")
	must(t, err)
	denied := make(chan error, 9)
	p := connect(t, url, key, nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { denied <- err }))

	p.submit("job-1", "echo once", "")
	p.submit("job-1", "echo once", "")
	var accepted []string
	for _, e := range p.chain("job-1") {
		if e.Verdict == "accepted" {
			accepted = append(accepted, e.Event.Type)
		}
	}
	const want = "bailey.run.requested.v1 bailey.run.admitted.v1 bailey.run.placed.v1 bailey.box.starting.v1 bailey.box.exited.v1 bailey.run.ended.v1"
	if got := strings.Join(accepted, " "); got != want {
		t.Fatalf("the chain holds %s", got)
	}
	p.submit("job-1", "echo again", "")
	eventually(t, "the late request is set aside", func() bool { return strings.Contains(w.bailey("audit", "ignored").stdout, "job-1") })
	if got := p.output("job-1"); got != "once\n" {
		t.Fatalf("printed %q", got)
	}

	for _, subject := range []string{"bailey.audit.local.x", "bailey.event.local.x.checker", "$JS.API.STREAM.DELETE.BAILEY_AUDIT", "bailey.daemon.down"} {
		must(t, p.conn.Publish(subject, nil))
		if err := <-denied; !strings.Contains(err.Error(), subject) {
			t.Fatalf("got %v", err)
		}
	}
	// Another user, with the credential and nothing else.
	remote := newWorld(t, "BAILEY_SERVER="+url, "BAILEY_CREDS="+w.home+"/client.nk")
	remote.write("f", "text\n")
	remote.exec(strings.NewReader("in\n"), "bailey", boxed("cat f - | tee g", "--workspace", ".")...).exits(0).prints("text\nin\n").says("unauthenticated")
	auditor := regexp.MustCompile(`auditor key (\w+)`).FindStringSubmatch(w.bailey("doctor").stdout)[1]
	remote.bailey("audit", "verify", "last", "--key", auditor).exits(0).omits("unauthenticated")
	remote.bailey("ps", "--key", strings.Repeat("0", 64)).exits(8)
	remote.bailey("apply", "last").exits(2)
	remote.bailey("apply", "last", ".").exits(0).says("added")
	remote.bailey("exec", remote.detach("sleep 600"), "--", "echo", "inside").exits(0).prints("inside\n")
	w.bailey("serve", "all").exits(8).says("already running")
	daemon.signal(syscall.SIGTERM)
	daemon.wait().exits(0)
}

func TestBadRequestsAreRefusedOnTheRecord(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	for id, bad := range map[string]struct{ old, new, want string }{
		"unknown-field": {`"program"`, `"limit": 1, "program"`, "unknown field"},
		"wrong-id":      {`"id": "`, `"id": "x`, "subject names"},
		"bad-level":     {`"ReadWrite"`, `"Everything"`, "Everything"},
		"too-large":     {`"sh"`, `"` + strings.Repeat("x", 300_000) + `"`, "the limit is"},
		"absent-files":  {`"program"`, `"workspace": {"files": {"workspace": "` + strings.Repeat("ab", 32) + `"}}, "program"`, "abab"},
		"simulated":     {`{"grant"`, `{"rung": "process", "grant"`, "ceiling"},
	} {
		c.publish("bailey.request.local."+id, strings.Replace(request(id, "echo ran", ""), bad.old, bad.new, 1), nil)
		c.chain(id)
		if run := c.show(id); run.Outcome != "Failed" || !strings.Contains(run.Problem.Message, bad.want) || c.published(id, "box.starting") != 0 {
			t.Errorf("%s: got %+v", id, run)
		}
	}
	if _, err := c.js.Publish(context.Background(), "bailey.request.local.huge", make([]byte, 600_000)); err == nil || !strings.Contains(err.Error(), "exceeds") {
		t.Errorf("an oversized message got %v", err)
	}
	c.box("true").exits(0)
}

// foreign signs as docs/events.md says, with a key that no service has.
func foreign(subject, body string) nats.Header {
	key, sum := ed25519.NewKeyFromSeed(make([]byte, 32)), sha256.Sum256([]byte(body))
	signature := ed25519.Sign(key, append([]byte("bailey.message.v1\x00"+subject+"\x00"), sum[:]...))
	return nats.Header{"Bailey-Signature": {fmt.Sprintf("%x %x", key.Public(), signature)}}
}

func TestForgeriesAndJunkChangeNothing(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.submit("earlier", "echo earlier", "")
	c.chain("earlier")
	c.pause("checker")
	c.submit("r", "cat; echo genuine", `, "stdin": "stream"`)

	// Each of another run's genuine messages: moved, unsigned, signed by a stranger, and as junk.
	var forgeries int
	for _, stream := range []string{"BAILEY_RUNS", "BAILEY_AUDIT", "BAILEY_OUTPUT"} {
		for _, msg := range c.stored(stream, ">") {
			if !strings.Contains(msg.Subject, ".earlier") || strings.HasPrefix(msg.Subject, "bailey.request") {
				continue
			}
			subject, body := strings.Replace(msg.Subject, "earlier", "r", 1), string(msg.Data)
			msg.Header.Del("Nats-Expected-Last-Subject-Sequence")
			c.publish(subject, body, msg.Header)
			c.publish(subject, body, nil)
			c.publish(subject, body, foreign(subject, body))
			c.publish(subject, "\xff{", nil)
			c.publish(msg.Subject, body, msg.Header)
			if stream == "BAILEY_RUNS" {
				forgeries += 4
			}
		}
	}
	junked := []string{"bailey.request.local.r", "bailey.input.local.r", "bailey.request.NO!.x", "bailey.event.local.r.nobody", "bailey.request.local.none"}
	for _, subject := range append(junked, "$KV.bailey_hosts.x", "$KV.bailey_state.cursor.auditor", "$KV.bailey_state.keyring.v1", "bailey.aside.auditor") {
		c.publish(subject, "[junk", nil)
	}
	c.restart("supervisor")
	if c.published("r", "run.placed") != 3 || len(c.stored("BAILEY_RUNS", "bailey.event.local.r.resolver")) != 4 {
		t.Fatal("the resolver acted on a forged admission")
	}
	c.resume("checker")
	c.endInput("r")

	if run := c.bailey("wait", "r", asJSON).exits(0).ended("GoalMet", 0); run.Stdout != "genuine\n" {
		t.Fatalf("printed %q", run.Stdout)
	}
	log := c.bailey("audit", "export", "r").exits(0).says("it is not signed", "not a key of the checker", "does not match", "not JSON").stdout
	if got := strings.Count(log, `"verdict":"rejected"`); got != forgeries+1 {
		t.Errorf("%d of %d were chained as rejected", got, forgeries+1)
	}
	for _, subject := range append(junked[1:], "bailey.audit.local.r", "bailey.output.local.r", "bailey.event.local.earlier.checker") {
		eventually(t, subject+" has a note", func() bool { return strings.Contains(c.bailey("audit", "ignored").stdout, subject+": ") })
	}
	c.bailey("logs", "earlier").exits(0).prints("earlier\n")
	c.bailey("audit", "verify", "earlier").exits(0)
	if last := c.show("last").RunID; last != "r" {
		t.Errorf("the last run is %s", last)
	}
}
