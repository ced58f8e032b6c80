package e2e

import (
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// prober is a stock client that tries what its credential may and may not do.
type prober struct{ *peer }

func (f *fleet) prober(member string) prober {
	f.t.Helper()
	return prober{f.peer(member, nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))}
}

// violates reports whether the server's answer to what was last sent was a denial that names the subject.
func (p prober) violates(subject string) bool {
	p.tb.Helper()
	must(p.tb, p.conn.Flush())
	err := p.conn.LastError()
	return err != nil && strings.Contains(err.Error(), "Permissions Violation") && strings.Contains(err.Error(), fmt.Sprintf("%q", subject))
}

func (p prober) publishes(want bool, subjects ...string) {
	p.tb.Helper()
	for _, subject := range subjects {
		if must(p.tb, p.conn.Publish(subject, nil)); p.violates(subject) == want {
			p.tb.Errorf("publishing to %s: allowed is %t", subject, !want)
		}
	}
}

func (p prober) subscribes(want bool, subjects ...string) {
	p.tb.Helper()
	for _, subject := range subjects {
		sub, err := p.conn.SubscribeSync(subject)
		if must(p.tb, err); p.violates(subject) == want {
			p.tb.Errorf("subscribing to %s: allowed is %t", subject, !want)
		}
		must(p.tb, sub.Unsubscribe())
	}
}

func (p prober) ask(subject, body string) string {
	p.tb.Helper()
	reply, err := p.conn.Request(subject, []byte(body), 10*time.Second)
	must(p.tb, err)
	return string(reply.Data)
}

// everything is the name of each stream in the account, and all that each holds.
func (p prober) everything() string {
	p.tb.Helper()
	var all strings.Builder
	for name := range p.js.StreamNames(p.tb.Context()).Name() {
		all.WriteString(name + "\n")
		for _, msg := range p.stored(name, ">") {
			fmt.Fprintf(&all, "%s %s\n", msg.Subject, msg.Data)
		}
	}
	return all.String()
}

// steer has the servers send a body of the tenant's choosing to a subject, in each way
// that is known: a direct get's reply, a pull's reply, and a push consumer's delivery.
func (p prober) steer(tenant, to, body string) {
	p.tb.Helper()
	stream, from := "OBJ_bailey-blobs-"+tenant, "$O.bailey-blobs-"+tenant+".C."+strings.TrimPrefix(nats.NewInbox(), "_INBOX.")
	p.publish(from, body, nil)
	// Any replica may answer, and one may be behind.
	eventually(p.tb, "a direct get has the body", func() bool { return p.ask("$JS.API.DIRECT.GET."+stream+"."+from, "") == body })
	must(p.tb, p.conn.PublishRequest("$JS.API.DIRECT.GET."+stream+"."+from, to, nil))
	p.redeliver(stream, from, to)
}

// redeliver has the messages of a subject delivered to another. They keep their own.
func (p prober) redeliver(stream, from, to string) {
	p.tb.Helper()
	config := jetstream.ConsumerConfig{FilterSubject: from, AckPolicy: jetstream.AckNonePolicy, InactiveThreshold: time.Minute}
	consumer, err := p.js.CreateConsumer(p.tb.Context(), stream, config)
	must(p.tb, err)
	must(p.tb, p.conn.PublishRequest("$JS.API.CONSUMER.MSG.NEXT."+stream+"."+consumer.CachedInfo().Name, to, []byte("1")))
	config.DeliverSubject = to
	_, _ = p.js.CreatePushConsumer(p.tb.Context(), stream, config) // some subjects are refused outright
}

func stopEvent(id string) string {
	return fmt.Sprintf(`{"specversion": "1.0", "type": "bailey.run.stop.v1", "source": "e2e", "id": %q, "data": {"force": true}}`, "stop-"+id)
}
