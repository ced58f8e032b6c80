package door

import (
	"context"
	"crypto/rand"
	"io"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/trust"
	"github.com/bailey-runtime/bailey/schemas/visit"
)

const (
	// maxRequests leaves each visit a read, a write and a steer, and a repeat of one.
	maxRequests = 4 * visit.MaxOpen
	// linger is how long clients have to fetch their ends from a box that is gone.
	linger = 3 * time.Second
)

// Streams are a visit's. On the perimeter's side they fail once its context has ended.
type Streams struct {
	// In is nil for no input.
	In       io.Reader
	Out, Err io.Writer
	Steering <-chan visit.Steer
}

// Host is the box behind a door.
type Host interface {
	// Serve carries out one order, of which nothing is checked. ctx ends with a *problem.Problem as its cause.
	Serve(ctx context.Context, order visit.Order, streams Streams) End
	Resize(visit.Window)
}

// Config is one box's door.
type Config struct {
	Bus     *bus.Bus
	Signer  trust.Signer
	Key     event.Key
	Attempt event.Attempt
	Host    Host
}

// Door is safe for concurrent use.
type Door struct {
	config Config
	// open ends when the box has. It is the parent of every visit's context.
	open    context.Context
	shut    context.CancelCauseFunc
	places  chan struct{}
	serving sync.WaitGroup

	mu          sync.Mutex
	porch, hall *nats.Subscription
	hallName    string
	stays       map[id]*stay
}

// Open answers clients until Shut.
func Open(config Config) (d *Door, err error) {
	d = &Door{config: config, places: make(chan struct{}, maxRequests), stays: map[id]*stay{}}
	d.open, d.shut = context.WithCancelCause(context.Background())
	d.porch, err = d.listen(porch)
	return d, err
}

func (d *Door) listen(name string) (*nats.Subscription, error) {
	subject := d.config.Key.DoorSubject(name)
	sub, err := d.config.Bus.Conn.Subscribe(subject, func(m *nats.Msg) {
		// A consumer can be made to deliver a stored message here, under its own subject.
		if m.Subject != subject {
			return
		}
		select {
		case d.places <- struct{}{}:
			go func() {
				defer func() { <-d.places }()
				d.respond(m)
			}()
		default: // Its client asks again.
		}
	})
	if err != nil {
		return nil, err
	}
	return sub, sub.SetPendingLimits(maxRequests, maxRequests*batchSize/2)
}

// Shut ends every visit for this reason, and returns once Host is done with them. It may be called again.
func (d *Door) Shut(why *problem.Problem) {
	d.mu.Lock()
	if d.open.Err() == nil {
		d.shut(why)
		_ = d.porch.Unsubscribe() // It fails only with the connection.
	}
	hall := d.hall
	d.hall = nil
	d.mu.Unlock()
	d.serving.Wait()
	if hall != nil {
		time.AfterFunc(linger, func() { _ = hall.Unsubscribe() })
	}
}

func (d *Door) respond(m *nats.Msg) {
	var body []byte
	switch asked, data, err := decode[request](m.Data); {
	case err != nil || asked.Version != version || len(m.Data)-len(data) > visit.MaxOrder+1<<10 || len(data) > batchSize:
		body = encode(answer{Problem: problem.Invalid(visit.BadOrder, "the request is not of version %d of the door's protocol, or is too large", version).
			Fix("use a client of the same release as the perimeter")})
	case asked.Verb == knock && asked.Order != nil:
		body = encode(d.admit(*asked.Order))
	case asked.Verb == resize && asked.Steer.Window != nil:
		d.config.Host.Resize(*asked.Steer.Window)
		body = encode(answer{})
	default:
		body = d.attend(asked, data)
	}
	reply := nats.NewMsg(m.Reply)
	reply.Data = body
	reply.Header.Set(trust.Header, string(d.config.Signer.Sign(signedFor(m.Subject, m.Data), body)))
	_ = m.RespondMsg(reply) // Its client asks again, or never wanted an answer.
}

func (d *Door) admit(order visit.Order) answer {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.open.Err() != nil {
		return answer{Later: true}
	}
	if len(d.stays) >= visit.MaxOpen {
		return answer{Problem: problem.Refused(visit.TooMany, "the box has %d commands and transfers at once, which is the limit", visit.MaxOpen).
			Fix("wait for one to end")}
	}
	if d.hall == nil {
		name := rand.Text()
		hall, err := d.listen(name)
		if err != nil {
			return answer{Later: true}
		}
		d.hall, d.hallName = hall, name
	}
	name := id("visit-" + rand.Text())
	s := newStay(d.open, order)
	d.stays[name] = s
	go d.watch(name, s)
	return answer{Visit: name, Hall: d.hallName, Attempt: d.config.Attempt}
}

// watch ends a visit whose client has vanished, and frees its place once both sides are done.
func (d *Door) watch(name id, s *stay) {
	key := event.Key{Tenant: d.config.Key.Tenant, Run: name}
	if d.config.Bus.For(key.Tenant).AwaitDeserted(s.attended, key, nil) {
		s.leave(problem.Failed(visit.Abandoned, "its client vanished"))
	}
	<-s.over()
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.stays, name)
}

func (d *Door) attend(asked request, data []byte) []byte {
	d.mu.Lock()
	s := d.stays[asked.Visit]
	if s != nil && asked.Verb == read {
		// Under the lock, so that Shut waits for every visit that starts.
		s.start(&d.serving, d.config.Host)
	}
	d.mu.Unlock()
	switch {
	case s == nil:
		return encode(answer{Problem: problem.Failed(visit.Abandoned, "the perimeter took this client for gone, and ended what it had asked for").
			Fix("check the connection to the bus; `bailey show %s` says how far it got", d.config.Key.Run)})
	case asked.Verb == read:
		return s.read(asked.Batch)
	case asked.Verb == write:
		return encode(answer{Later: !s.write(asked.Offset, data)})
	case asked.Verb == steer:
		s.steer(asked.Steer)
	case asked.Verb == leave:
		s.leave(problem.Failed(visit.Abandoned, "its client left"))
	default:
		return encode(answer{Problem: problem.Invalid(visit.BadOrder, "%.40q is nothing to ask at a door", asked.Verb).Fix("use a client of the same release as the perimeter")})
	}
	return encode(answer{})
}
