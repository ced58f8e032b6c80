package bus

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
)

// One pull is bounded in bytes too, which keeps memory flat behind a slow reader.
const (
	pullMessages = 256
	pullBytes    = 4 << 20
	pullExpiry   = 10 * time.Second
)

// idleConsumer is how long the server keeps a consumer that nobody pulls from.
var idleConsumer = 30 * time.Second

var (
	errExpired     = errors.New("no message came")
	errInterrupted = errors.New("the consumer fell silent, or lost messages")
)

// puller reads one consumer in order, until anything goes wrong. The library's
// iterators cannot be used: they take a stored message with no body and a Status
// header for the server's own, so any publisher could stop them for good.
type puller struct {
	bus          *Bus
	stream, name string
	// pending is how many messages there were to read at first.
	pending uint64
	// synced is a sequence up to which the stream is durable, and reconnects the connection's count at first.
	synced, reconnects uint64
	// heartbeat is how often the server says that it is still there.
	heartbeat time.Duration

	inbox      string
	sub        *nats.Subscription
	arrivals   chan *nats.Msg
	connection chan nats.Status
	// reply is the subject of the pull that is open, and owed what may yet come of it.
	reply            string
	owed             int
	pulls, delivered uint64
}

// consumerConfig is the little that we set. The library's types take a brief command longer to prepare than the call.
type consumerConfig struct {
	Name              string        `json:"name"`
	AckPolicy         string        `json:"ack_policy"`
	Replicas          int           `json:"num_replicas"`
	MemoryStorage     bool          `json:"mem_storage"`
	InactiveThreshold time.Duration `json:"inactive_threshold"`
	HeadersOnly       bool          `json:"headers_only,omitzero"`
	DeliverPolicy     string        `json:"deliver_policy"`
	OptStartSeq       uint64        `json:"opt_start_seq,omitzero"`
	FilterSubject     string        `json:"filter_subject,omitzero"`
	FilterSubjects    []string      `json:"filter_subjects,omitempty"`
}

func (b *Bus) pull(ctx context.Context, q Query) (*puller, error) {
	p := &puller{
		bus: b, stream: q.Stream, name: rand.Text(), reconnects: b.Conn.Stats().Reconnects,
		heartbeat: pullExpiry / 2, inbox: b.Conn.NewInbox(), arrivals: make(chan *nats.Msg, pullMessages+32),
	}
	create, config := p.subject("CREATE"), consumerConfig{
		Name: p.name, AckPolicy: "none", Replicas: 1, MemoryStorage: true, InactiveThreshold: idleConsumer,
		HeadersOnly: q.HeadersOnly, DeliverPolicy: "by_start_sequence", OptStartSeq: q.After + 1,
	}
	// A fleet's permissions are for the form of the request that has its one filter in the subject.
	if config.FilterSubjects = q.Subjects; len(q.Subjects) == 1 {
		create, config.FilterSubject, config.FilterSubjects = create+"."+q.Subjects[0], q.Subjects[0], nil
	}
	if q.LastOnly && q.After == 0 {
		config.DeliverPolicy, config.OptStartSeq = "last_per_subject", 0
	}
	request, err := json.Marshal(config)
	if err != nil {
		return nil, err
	}
	// The answer never comes if the consumer is given to a node that has just failed.
	created, err := call[struct {
		Pending uint64 `json:"num_pending"`
	}](ctx, b, create, fmt.Appendf(nil, `{"stream_name":%q,"config":%s}`, q.Stream, request))
	if err != nil {
		return nil, err
	}
	if p.pending = created.Pending; b.Conn.ConnectedClusterName() != "" {
		p.heartbeat = 2 * time.Second
	}
	if p.sub, err = b.Conn.ChanSubscribe(p.inbox+".*", p.arrivals); err != nil {
		return nil, err
	}
	p.connection = b.Conn.StatusChanged(nats.CONNECTED, nats.CLOSED)
	return p, nil
}

// close deletes the consumer without waiting. If that is lost, the server deletes it when it has been idle.
func (p *puller) close() {
	conn := p.bus.Conn
	conn.RemoveStatusListener(p.connection)
	_ = p.sub.Unsubscribe()
	_ = conn.PublishRequest(p.subject("DELETE"), conn.NewRespInbox(), nil)
}

func (p *puller) subject(verb string) string {
	return p.bus.api + "CONSUMER." + verb + "." + p.stream + "." + p.name
}

// next returns a message, and how many follow it. After errExpired it may be called again.
func (p *puller) next(ctx context.Context) (m Message, pending uint64, err error) {
	for err == nil {
		var msg *nats.Msg
		if msg, err = p.receive(ctx); err != nil {
			break
		}
		// Only a stored message has a subject for its acknowledgement.
		if msg.Reply != "" {
			if m, pending, err = p.stored(msg); err == nil {
				err = p.awaitSync(ctx, m)
			}
			return m, pending, err
		}
		err = p.status(msg)
	}
	return m, 0, err
}

func (p *puller) receive(ctx context.Context) (*nats.Msg, error) {
	if p.owed == 0 {
		p.pulls++
		p.reply, p.owed = fmt.Sprint(p.inbox, ".", p.pulls), pullMessages
		request := fmt.Appendf(nil, `{"batch":%d,"max_bytes":%d,"expires":%d,"idle_heartbeat":%d}`, pullMessages, pullBytes, pullExpiry, p.heartbeat)
		if err := p.bus.Conn.PublishRequest(p.subject("MSG.NEXT"), p.reply, request); err != nil {
			return nil, err
		}
	}
	select {
	case msg := <-p.arrivals:
		return msg, nil
	default:
	}
	select {
	case msg := <-p.arrivals:
		return msg, nil
	case <-p.connection:
		return nil, errInterrupted
	case <-time.After(5 * p.heartbeat / 2):
		return nil, errInterrupted
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (p *puller) stored(msg *nats.Msg) (Message, uint64, error) {
	meta, err := msg.Metadata()
	if err != nil {
		return Message{}, 0, err
	}
	if p.delivered++; meta.Consumer != p.name || meta.Sequence.Consumer != p.delivered {
		return Message{}, 0, errInterrupted
	}
	p.owed--
	return Message{Subject: msg.Subject, Seq: meta.Sequence.Stream, Time: meta.Timestamp.UTC(), Header: msg.Header, Data: msg.Data}, meta.NumPending, nil
}

func (p *puller) status(msg *nats.Msg) error {
	code, description := msg.Header.Get("Status"), msg.Header.Get("Description")
	switch {
	case msg.Subject != p.reply, code == "100":
		return nil
	case code == "408":
		p.owed = 0
		return errExpired
	case code == "409" && (description == "Message Size Exceeds MaxBytes" || description == "Batch Completed"):
		p.owed = 0
		return nil
	}
	return fmt.Errorf("the consumer ended: %s %s", code, description)
}
