package e2e

import (
	"context"
	"fmt"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

var serviceNames = []string{"checker", "resolver", "perimeter", "supervisor", "auditor"}

// cluster is the five services as five processes, around a NATS server that is not Bailey's.
type cluster struct {
	*world
	*peer
	nats     *server.Server
	options  server.Options
	services map[string]*process
}

func newCluster(t *testing.T, env ...string) *cluster {
	t.Helper()
	c := &cluster{
		world: newWorld(t, env...), services: map[string]*process{},
		options: server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: t.TempDir(), SyncAlways: true, NoSigs: true},
	}
	c.startNATS()
	c.options.Port = c.nats.Addr().(*net.TCPAddr).Port
	c.env = append(c.env, "BAILEY_SERVER="+c.nats.ClientURL())
	c.peer = connect(t, c.nats.ClientURL())
	t.Cleanup(func() {
		for name, p := range c.services {
			p.signal(syscall.SIGCONT)
			p.signal(syscall.SIGTERM)
			review(t, name, p.wait().stderr)
		}
		c.stopNATS()
	})
	for _, name := range serviceNames {
		c.services[name] = c.spawn(c.command("bailey", "serve", name))
	}
	for _, p := range c.services {
		p.printed(`"ready"`)
	}
	return c
}

func (c *cluster) startNATS() {
	var err error
	c.nats, err = server.NewServer(new(c.options))
	must(c.t, err)
	c.nats.Start()
	eventually(c.t, "the NATS server is up", func() bool { return c.nats.ReadyForConnections(time.Second) })
}

func (c *cluster) stopNATS() {
	c.nats.Shutdown()
	c.nats.WaitForShutdown()
}

// serve starts a service under a name of the test's choosing, and waits for it.
func (c *cluster) serve(name string, args ...string) {
	c.t.Helper()
	c.services[name] = c.spawn(c.command("bailey", append([]string{"serve"}, args...)...))
	c.services[name].printed(`"ready"`)
}

func (c *cluster) restart(name string) {
	c.t.Helper()
	c.services[name].kill()
	c.serve(name, name)
}

// pause returns once every thread of the service has stopped.
func (c *cluster) pause(name string) {
	c.t.Helper()
	c.services[name].signal(syscall.SIGSTOP)
	eventually(c.t, "the "+name+" has stopped", func() bool {
		return c.exec(nil, "sh", "-c", fmt.Sprintf("grep -L '^State:.T' /proc/%d/task/*/status", c.services[name].cmd.Process.Pid)).stdout == ""
	})
}

func (c *cluster) resume(name string) { c.services[name].signal(syscall.SIGCONT) }

// peer is a stock NATS client that knows only what docs/events.md says.
type peer struct {
	tb   testing.TB
	conn *nats.Conn
	js   jetstream.JetStream
}

func connect(t testing.TB, url string, options ...nats.Option) *peer {
	t.Helper()
	conn, err := nats.Connect(url, append(options, nats.MaxReconnects(-1), nats.ReconnectWait(50*time.Millisecond))...)
	must(t, err)
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	must(t, err)
	return &peer{tb: t, conn: conn, js: js}
}

func request(id, script, more string) string {
	return fmt.Sprintf(`{
  "specversion": "1.0", "type": "bailey.run.requested.v1", "source": "e2e", "id": %q,
  "data": {
    "manifest": {"grant": {"filesystem": "ReadWrite", "network": "None", "exec": "Sandboxed"}},
    "program": {"argv": ["sh", "-c", %q]}%s
  }
}`, id, script, more)
}

func (p *peer) publish(subject, body string, header nats.Header) {
	p.tb.Helper()
	_, err := p.js.PublishMsg(context.Background(), &nats.Msg{Subject: subject, Data: []byte(body), Header: header})
	must(p.tb, err)
}

func (p *peer) submit(id, script, more string) {
	p.tb.Helper()
	p.publish("bailey.request.local."+id, request(id, script, more), nil)
}

func (p *peer) endInput(id string) {
	p.tb.Helper()
	p.publish("bailey.input.local."+id, "", nats.Header{"Bailey-Stream": {"stdin"}, "Bailey-Attempt": {"1"}, "Bailey-Offset": {"0"}})
}

// stored returns what a stream holds on a subject.
func (p *peer) stored(name, subject string) (all []*jetstream.RawStreamMsg) {
	p.tb.Helper()
	stream, err := p.js.Stream(context.Background(), name)
	must(p.tb, err)
	for next := uint64(1); ; {
		msg, err := stream.GetMsg(context.Background(), next, jetstream.WithGetMsgSubject(subject))
		if err != nil {
			return all
		}
		all, next = append(all, msg), msg.Sequence+1
	}
}

// published counts a run's events of one type, whatever the auditor makes of them.
func (p *peer) published(id, kind string) (n int) {
	p.tb.Helper()
	for _, msg := range p.stored("BAILEY_RUNS", "bailey.event.local."+id+".*") {
		n += strings.Count(string(msg.Data), `"type":"bailey.`+kind+`.v1"`)
	}
	return n
}

func (p *peer) await(id, kind string) {
	p.tb.Helper()
	eventually(p.tb, id+" has had "+kind, func() bool { return p.published(id, kind) > 0 })
}

func (p *peer) output(id string) (text string) {
	p.tb.Helper()
	for _, msg := range p.stored("BAILEY_OUTPUT", "bailey.output.local."+id) {
		text += string(msg.Data)
	}
	return text
}

func (p *peer) awaitOutput(id, text string) {
	p.tb.Helper()
	eventually(p.tb, id+" has printed "+text, func() bool { return strings.Contains(p.output(id), text) })
}

// chain follows a run's audit subject to the seal.
func (p *peer) chain(id string) (all []entry) {
	p.tb.Helper()
	consumer, err := p.js.OrderedConsumer(context.Background(), "BAILEY_AUDIT", jetstream.OrderedConsumerConfig{FilterSubjects: []string{"bailey.audit.local." + id}})
	must(p.tb, err)
	messages, err := consumer.Messages()
	must(p.tb, err)
	defer messages.Stop()
	for len(all) == 0 || all[len(all)-1].Seal == "" {
		msg, err := messages.Next(jetstream.NextMaxWait(hang))
		must(p.tb, err)
		all = append(all, parse[struct{ Data entry }](p.tb, string(msg.Data())).Data)
	}
	return all
}
